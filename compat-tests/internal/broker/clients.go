package broker

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Java2Classpath returns the classpath of the Java client in kafka/java2/pom.xml.
// The first call on a machine fetches the jars with Maven.
func Java2Classpath(ctx context.Context) (string, error) {
	jars, err := fetched(ctx, "java2", "java2/pom.xml", func(pom, dir string) error {
		return fetchJars(ctx, pom, dir)
	})
	return filepath.Join(jars, "*"), err
}

// NodeModules returns a folder for NODE_PATH that has the packages of kafka/package.json.
// The first call on a machine fetches them with npm.
func NodeModules(ctx context.Context) (string, error) {
	return fetched(ctx, "node", "package.json", func(manifest, dir string) error {
		partial := dir + ".partial"
		if err := os.RemoveAll(partial); err != nil {
			return err
		}
		if err := os.Mkdir(partial, 0o750); err != nil {
			return err
		}
		if err := os.Symlink(manifest, filepath.Join(partial, "package.json")); err != nil {
			return err
		}
		npm := exec.CommandContext(ctx, "npm", "install", "--no-save", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund")
		npm.Dir = partial
		if _, err := output(npm); err != nil {
			return err
		}
		return os.Rename(filepath.Join(partial, "node_modules"), dir)
	})
}

// fetched returns the cache's folder for a manifest in the folder kafka. If it is missing, fetch
// must create it, in one step.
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

	dir := filepath.Join(entry, "packages")
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	return dir, fetch(manifest, dir)
}

// ArchiveClasses runs a Java program once, and stores the classes that it loads in a new file.
// The flag that it returns halves the start of later programs with the same classpath, which must be all jars.
func ArchiveClasses(ctx context.Context, file string, input io.Reader, args ...string) (flag string, err error) {
	cmd := exec.CommandContext(ctx, "java", slices.Concat(QuickJVM(), []string{"-XX:ArchiveClassesAtExit=" + file}, args)...)
	cmd.Stdin = input
	_, err = output(cmd)
	return "-XX:SharedArchiveFile=" + file, err
}
