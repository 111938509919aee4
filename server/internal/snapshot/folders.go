// Package snapshot stores the state of a cluster in dev mode, and puts it back.
//
// A snapshot is a zip file with the metadata image and one copy of each partition's
// batches. A restore writes those batches to every replica, in a folder beside the
// present logs, and commits by writing the image that the cluster is to be formed
// with anew. Only then are the logs exchanged, in steps that can be repeated.
//
// The first data folder holds, in klamm.dev:
//
//	created        the mark that the folders were made in dev mode, and the lock
//	snapshot-NAME  with '!' before each capital letter, for file systems that ignore case
//	seeded         the snapshot that a reset returns to, for this run, if it has records
//	founding       the image of a restore that is committed and not yet complete
//
// Each data folder's klamm.dev may hold incoming, arriving (the same, once the old
// logs have left) and trash.
//
// Calls on one Folders must not overlap.
package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/datadir"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	devFolder      = "klamm.dev"
	createdFile    = "created"
	seededFile     = "seeded"
	foundingFile   = "founding"
	draftFile      = "draft"
	incomingFolder = "incoming"
	arrivingFolder = "arriving"
	trashFolder    = "trash"
)

// Folders are the data folders of all nodes in the process.
type Folders struct {
	fs     disk.FS
	nodes  []*config.Node
	paths  []string
	logger *slog.Logger

	isNew    bool
	lock     io.Closer       // nil unless the folders were made in dev mode
	bareSeed *metadata.Image // stands in for the file seeded, if that would have no records
	emptying sync.WaitGroup
}

// Open must precede the start of the nodes, and Close must follow even if it fails. It
// undoes or completes a restore that was cut short. In the second case it returns the
// image to form the cluster with, and Founded must follow the start.
func Open(fsys disk.FS, nodes []*config.Node, logger *slog.Logger) (f *Folders, founding *metadata.Image, err error) {
	f = &Folders{fs: fsys, nodes: nodes, logger: logger}
	for _, n := range nodes {
		f.paths = append(f.paths, n.LogDirs...)
		if !slices.Contains(n.LogDirs, n.MetadataDir) {
			f.paths = append(f.paths, n.MetadataDir)
		}
	}
	f.isNew = !slices.ContainsFunc(f.paths, func(path string) bool { return !datadir.IsNew(fsys, path) })
	if !exists(fsys, f.file(createdFile)) {
		return f, nil, nil
	}
	if f.lock, err = lock(fsys, f.paths[0]); err == nil {
		founding, err = f.recover()
	}
	return f, founding, err
}

// lock lasts while nodes are down, when their own locks do not.
func lock(fsys disk.FS, path string) (io.Closer, error) {
	held, err := fsys.Lock(filepath.Join(path, devFolder, createdFile))
	if errors.Is(err, disk.ErrLocked) {
		err = fmt.Errorf("data folder %q is %w; is another Klamm running on it?", path, disk.ErrLocked)
	}
	return held, err
}

func (f *Folders) recover() (*metadata.Image, error) {
	if err := errors.Join(f.fs.RemoveAll(f.file(seededFile)), f.fs.RemoveAll(f.file(draftFile)), f.removeEverywhere(trashFolder)); err != nil {
		return nil, err
	}
	stored, err := disk.ReadFile(f.fs, f.file(foundingFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.removeEverywhere(incomingFolder)
	} else if err != nil {
		return nil, err
	}
	founding, err := metadata.FromSnapshot(1, stored)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.file(foundingFile), err)
	}
	f.logger.Warn("completing a reset or restore that was cut short")
	return founding, f.Exchange()
}

// CheckReleased refuses folders that dev mode is using, or has yet to make whole again.
func CheckReleased(fsys disk.FS, node *config.Node) error {
	path := node.LogDirs[0]
	if !exists(fsys, filepath.Join(path, devFolder, createdFile)) {
		return nil
	}
	held, err := lock(fsys, path)
	if err != nil {
		return err
	}
	defer held.Close()
	if exists(fsys, filepath.Join(path, devFolder, foundingFile)) {
		return fmt.Errorf("a reset or restore of data folder %q was cut short; start once with --dev to complete it", path)
	}
	return nil
}

// IsNew reports whether no node had used any of the folders before Open.
func (f *Folders) IsNew() bool { return f.isNew }

// Claim marks new folders as made in dev mode, once the nodes have accepted them. It
// leaves others as they are.
func (f *Folders) Claim() (err error) {
	if f.lock != nil || !f.isNew {
		return nil
	}
	if err := f.fs.MkdirPrivate(f.file("")); err != nil { // Snapshots hold credentials.
		return err
	}
	if f.lock, err = lock(f.fs, f.paths[0]); err != nil {
		return err
	}
	return errors.Join(f.fs.SyncDir(f.file("")), f.fs.SyncDir(f.paths[0]))
}

// Claimed reports whether the folders were made in dev mode. Nothing else may be
// done with those that were not.
func (f *Folders) Claimed() bool { return f.lock != nil }

// Close waits until the trash is gone.
func (f *Folders) Close() error {
	f.emptying.Wait()
	if f.lock == nil {
		return nil
	}
	return f.lock.Close()
}

func (f *Folders) file(name string) string { return filepath.Join(f.paths[0], devFolder, name) }

func (f *Folders) removeEverywhere(name string) error {
	var errs []error
	for _, path := range f.paths {
		errs = append(errs, f.fs.RemoveAll(filepath.Join(path, devFolder, name)))
	}
	return errors.Join(errs...)
}

func exists(fsys disk.FS, path string) bool {
	_, err := fsys.Stat(path)
	return err == nil
}
