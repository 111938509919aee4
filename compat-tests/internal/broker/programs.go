package broker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const modulePath = "github.com/klamm-broker/klamm/compat-tests"

// Classpath returns the Java classpath of Kafka's broker, client and tools.
// The first call on a machine fetches the jars with Maven.
func Classpath(ctx context.Context) (string, error) {
	module, err := moduleDir(ctx)
	if err != nil {
		return "", err
	}
	pom := filepath.Join(module, "kafka", "pom.xml")
	content, err := os.ReadFile(pom)
	if err != nil {
		return "", err
	}
	entry, unlock, err := lockCacheEntry("kafka", content)
	if err != nil {
		return "", err
	}
	defer unlock()

	jars := filepath.Join(entry, "jars")
	if _, err := os.Stat(jars); err != nil {
		if err := fetchJars(ctx, pom, jars); err != nil {
			return "", fmt.Errorf("fetching Kafka: %w", err)
		}
	}
	return filepath.Join(jars, "*"), nil
}

// fetchJars fills a folder beside jars and renames it, so that an interrupted fetch is not trusted.
func fetchJars(ctx context.Context, pom, jars string) error {
	partial := jars + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom,
		"dependency:copy-dependencies", "-DoutputDirectory="+partial)
	mvn.Dir = filepath.Dir(jars)
	if _, err := output(mvn); err != nil {
		return err
	}
	return os.Rename(partial, jars)
}

// Python returns the path of an interpreter that has the packages of kafka/requirements.txt.
// The first call on a machine makes a virtual environment and fetches them with pip.
func Python(ctx context.Context) (string, error) {
	module, err := moduleDir(ctx)
	if err != nil {
		return "", err
	}
	requirements := filepath.Join(module, "kafka", "requirements.txt")
	content, err := os.ReadFile(requirements)
	if err != nil {
		return "", err
	}
	entry, unlock, err := lockCacheEntry("python", content)
	if err != nil {
		return "", err
	}
	defer unlock()

	// An environment cannot be renamed, so a file tells a whole one from an interrupted one.
	env := filepath.Join(entry, "env")
	python, whole := filepath.Join(env, "bin", "python"), filepath.Join(env, "whole")
	if _, err := os.Stat(whole); err == nil {
		return python, nil
	}
	if _, err := output(exec.CommandContext(ctx, "python3", "-m", "venv", "--clear", env)); err != nil {
		return "", err
	}
	if _, err := output(exec.CommandContext(ctx, python, "-m", "pip", "install", "--only-binary=:all:", "-r", requirements)); err != nil {
		return "", err
	}
	return python, os.WriteFile(whole, nil, 0o600)
}

// KlammBinary returns the path of the klamm program: KLAMM_BINARY, or else a build of this checkout.
func KlammBinary(ctx context.Context) (string, error) {
	if prebuilt := os.Getenv("KLAMM_BINARY"); prebuilt != "" {
		return filepath.Abs(prebuilt)
	}
	module, err := moduleDir(ctx)
	if err != nil {
		return "", err
	}
	root := filepath.Dir(module)
	entry, unlock, err := lockCacheEntry("build", []byte(root))
	if err != nil {
		return "", err
	}
	defer unlock()

	binary := filepath.Join(entry, "klamm")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary, "./cmd/klamm")
	build.Dir = root
	// Linking on the same file system lets go replace the binary by a rename while others run it.
	build.Env = append(os.Environ(), "GOTMPDIR="+entry)
	if _, err := output(build); err != nil {
		return "", fmt.Errorf("building klamm: %w", err)
	}
	return binary, nil
}

func moduleDir(ctx context.Context) (string, error) {
	dir, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", modulePath))
	if err != nil {
		return "", fmt.Errorf("finding compat-tests from the working folder: %w", err)
	}
	return dir, nil
}

// lockCacheEntry returns the cache folder for key, locked against other processes and goroutines.
func lockCacheEntry(name string, key []byte) (dir string, unlock func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	sum := sha256.Sum256(key)
	dir = filepath.Join(cache, "klamm", fmt.Sprintf("%s-%x", name, sum[:8]))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", nil, err
	}
	return dir, func() { _ = lock.Unlock() }, nil
}

// output runs cmd and returns what it printed; a failure quotes both of its streams.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	exited, err := StartChild(cmd)
	if err == nil {
		err = <-exited
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}
