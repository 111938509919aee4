// Package snapshot stores the state of a cluster in dev mode, and puts it back.
//
// A snapshot is a zip file with the metadata image and one copy of each partition's
// batches. A restore writes those batches to every replica, in a folder beside the
// present logs, and commits by writing the image that the cluster is to be formed
// with anew. Only then are the logs exchanged, in steps that can be repeated.
//
// Each data folder has a folder klamm.dev, with:
//
//	created   the mark that it was made in dev mode
//	lock      held for as long as dev mode uses it
//	incoming  the logs of a restore; arriving, once the old ones have left for trash
//
// That of the first data folder also holds:
//
//	snapshot-NAME  with '!' before each capital letter, for file systems that ignore case
//	seeded         the snapshot that a reset returns to, for this run, if it has records
//	founding       the image of a restore that is committed and not yet complete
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
	"sync"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	devFolder      = "klamm.dev"
	createdFile    = "created"
	lockFile       = "lock"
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
	foreign  string               // a folder that was made outside dev mode
	unmarked []string             // new folders, until Claim
	locks    map[string]io.Closer // of the folders that are marked
	bareSeed *metadata.Image      // stands in for the file seeded, if that would have no records
	emptying sync.WaitGroup
}

// Open must precede the start of the nodes, and Close must follow even if it fails. It
// undoes or completes a restore that was cut short. In the second case it returns the
// image to form the cluster with, and Founded must follow the start.
func Open(fsys disk.FS, nodes []*config.Node, logger *slog.Logger) (f *Folders, founding *metadata.Image, err error) {
	f = &Folders{fs: fsys, nodes: nodes, paths: pathsOf(nodes), logger: logger, foreign: Foreign(fsys, nodes), locks: map[string]io.Closer{}}
	if f.foreign != "" {
		return f, nil, CheckReleased(fsys, nodes)
	}
	for i, path := range f.paths {
		marked := isMarked(fsys, path)
		if marked {
			err = f.hold(path)
		} else {
			f.unmarked = append(f.unmarked, path)
		}
		if err == nil && (i > 0 || !marked) {
			err = checkNoRestore(fsys, path)
		}
		if err != nil {
			return f, nil, err
		}
	}
	if f.isNew = len(f.locks) == 0; !f.isNew {
		founding, err = f.recover()
	}
	return f, founding, err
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

// IsNew reports whether no node had used any of the folders before Open.
func (f *Folders) IsNew() bool { return f.isNew }

// Close waits until the trash is gone.
func (f *Folders) Close() error {
	f.emptying.Wait()
	var errs []error
	for _, held := range f.locks {
		errs = append(errs, held.Close())
	}
	return errors.Join(errs...)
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
