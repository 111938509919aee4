package broker

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Classpath returns the Java classpath of Kafka's broker, client and tools.
func Classpath(ctx context.Context) (string, error) { return classpathOf(ctx, "kafka", "pom.xml") }

// Java2Classpath returns the classpath of an old Java client.
func Java2Classpath(ctx context.Context) (string, error) {
	return classpathOf(ctx, "java2", "java2/pom.xml")
}

// ConnectClasspath returns the classpath of Connect, MirrorMaker 2 and ZooKeeper.
func ConnectClasspath(ctx context.Context) (string, error) {
	return classpathOf(ctx, "connect", "connect/pom.xml")
}

func classpathOf(ctx context.Context, name, pom string) (string, error) {
	jars, err := fetched(ctx, name, pom, func(pom, dir string) error {
		mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom, "dependency:copy-dependencies", "-DoutputDirectory="+dir)
		mvn.Dir = dir
		_, err := output(mvn)
		return err
	})
	return filepath.Join(jars, "*"), err
}

// NodeModules returns a folder for NODE_PATH that has the packages of kafka/package.json.
func NodeModules(ctx context.Context) (string, error) {
	dir, err := fetched(ctx, "node", "package.json", func(manifest, dir string) error {
		if err := os.Symlink(manifest, filepath.Join(dir, "package.json")); err != nil {
			return err
		}
		npm := exec.CommandContext(ctx, "npm", "install", "--no-save", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund")
		npm.Dir = dir
		_, err := output(npm)
		return err
	})
	return filepath.Join(dir, "node_modules"), err
}

// Python returns the path of an interpreter that has the packages of kafka/requirements.txt.
func Python(ctx context.Context) (string, error) {
	const python = "bin/python"
	env, err := fetched(ctx, "python", "requirements.txt", func(requirements, env string) error {
		_, err := output(exec.CommandContext(ctx, "python3", "-m", "venv", env))
		if err == nil {
			_, err = output(exec.CommandContext(ctx, filepath.Join(env, python), "-m", "pip", "install", "--only-binary=:all:", "-r", requirements))
		}
		return err
	})
	return filepath.Join(env, python), err
}

// fetched returns the cache's folder for a manifest in the folder kafka. The first call on a
// machine has fetch fill it.
func fetched(ctx context.Context, name, manifest string, fetch func(manifest, dir string) error) (string, error) {
	module, err := moduleDir(ctx)
	if err != nil {
		return "", err
	}
	manifest = filepath.Join(module, "kafka", manifest)
	content, err := os.ReadFile(manifest)
	if err != nil {
		return "", err
	}
	entry, unlock, err := lockCacheEntry(name, content)
	if err != nil {
		return "", err
	}
	defer unlock()

	// A Python environment cannot be renamed, so a file tells a whole folder from an interrupted one.
	dir, whole := filepath.Join(entry, "fetched"), filepath.Join(entry, "whole")
	if _, err := os.Stat(whole); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o750); err != nil {
		return "", err
	}
	if err := fetch(manifest, dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(whole, nil, 0o600)
}

// ArchiveClasses runs a Java program once, and stores the classes that it loads in a new file.
// The flag that it returns halves the start of later programs with the same classpath, which must be all jars.
func ArchiveClasses(ctx context.Context, file string, input io.Reader, args ...string) (flag string, err error) {
	cmd := exec.CommandContext(ctx, "java", slices.Concat(QuickJVM(), []string{"-XX:ArchiveClassesAtExit=" + file}, args)...)
	cmd.Stdin = input
	_, err = output(cmd)
	return "-XX:SharedArchiveFile=" + file, err
}
