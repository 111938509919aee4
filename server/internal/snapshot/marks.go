package snapshot

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/datadir"
	"github.com/klamm-broker/klamm/internal/disk"
)

func pathsOf(nodes []*config.Node) (paths []string) {
	for _, n := range nodes {
		for _, path := range append(slices.Clone(n.LogDirs), n.MetadataDir) {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// markOf names the folder's id, so that a mark does not pass to data that is copied over it.
func markOf(fsys disk.FS, path string) (mark []byte, found bool) {
	id, found := datadir.StoredID(fsys, path)
	return fmt.Appendf(nil, "%x\n", id), found
}

func isMarked(fsys disk.FS, path string) bool {
	stored, err := disk.ReadFile(fsys, filepath.Join(path, devFolder, createdFile))
	if err != nil {
		return false
	}
	mark, found := markOf(fsys, path)
	return found && slices.Equal(stored, mark)
}

// Foreign returns a folder of the nodes that was made outside dev mode, or "".
func Foreign(fsys disk.FS, nodes []*config.Node) string {
	for _, path := range pathsOf(nodes) {
		if !datadir.IsNew(fsys, path) && !isMarked(fsys, path) {
			return path
		}
	}
	return ""
}

// lock lasts while nodes are down, when their own locks do not.
func lock(fsys disk.FS, path string) (io.Closer, error) {
	held, err := fsys.Lock(filepath.Join(path, devFolder, lockFile))
	if errors.Is(err, disk.ErrLocked) {
		err = fmt.Errorf("data folder %q is %w; is another Klamm running on it?", path, disk.ErrLocked)
	}
	return held, err
}

// CheckReleased refuses folders that dev mode is using, or has yet to make whole again.
func CheckReleased(fsys disk.FS, nodes []*config.Node) error {
	for _, path := range pathsOf(nodes) {
		if !isMarked(fsys, path) {
			continue
		}
		held, err := lock(fsys, path)
		if err != nil {
			return err
		}
		if err := errors.Join(checkNoRestore(fsys, path), held.Close()); err != nil {
			return err
		}
	}
	return nil
}

func checkNoRestore(fsys disk.FS, path string) error {
	if exists(fsys, filepath.Join(path, devFolder, foundingFile)) {
		return fmt.Errorf("a reset or restore of data folder %q was cut short; start once with --dev, on the same folders in the same order, to complete it", path)
	}
	return nil
}

// Claim marks the folders that were new as made in dev mode, once the nodes have
// accepted them. It does nothing if one of the others is foreign.
func (f *Folders) Claim() error {
	for ; len(f.unmarked) > 0; f.unmarked = f.unmarked[1:] {
		path := f.unmarked[0]
		mark, found := markOf(f.fs, path)
		if !found { // Its node could not make it, and goes on without it.
			continue
		}
		dev := filepath.Join(path, devFolder)
		if err := f.fs.MkdirPrivate(dev); err != nil { // Snapshots hold credentials.
			return err
		}
		if err := errors.Join(disk.WriteSynced(f.fs, filepath.Join(dev, createdFile), mark), f.fs.SyncDir(dev), f.fs.SyncDir(path)); err != nil {
			return err
		}
		if err := f.hold(path); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folders) hold(path string) error {
	held, err := lock(f.fs, path)
	if err == nil {
		f.locks[path] = held
	}
	return err
}

// Unclaimed returns a folder that is not marked as made in dev mode, or "". While there
// is one, nothing else may be done with any.
func (f *Folders) Unclaimed() string {
	if f.foreign != "" {
		return f.foreign
	}
	if i := slices.IndexFunc(f.paths, func(path string) bool { return f.locks[path] == nil }); i >= 0 {
		return f.paths[i]
	}
	return ""
}
