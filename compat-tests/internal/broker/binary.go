package broker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
)

const modulePath = "github.com/klamm-broker/klamm/compat-tests"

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
