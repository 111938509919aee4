// Package disk is the file-system interface through which all of Klamm's data
// is stored, so that tests can put in one that fails and loses unsynced data.
//
// Nothing is durable until it is synced: a file's bytes and size by File.Sync,
// and its name (made, renamed or removed) by FS.SyncDir on its folder.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrLocked is what FS.Lock wraps when someone else holds the lock.
var ErrLocked = errors.New("locked by another process")

// FS is a file system. A missing path is reported as fs.ErrNotExist. An open
// file stays usable after it is removed, renamed or renamed over.
type FS interface {
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// OpenRead opens an existing file for reading only.
	OpenRead(path string) (File, error)
	// Create opens a file for reading and writing, making or emptying it.
	Create(path string) (File, error)
	// MkdirAll makes a folder and its parents; MakeDir does so durably.
	MkdirAll(path string) error
	// MkdirPrivate is MkdirAll for secrets: other users cannot open what it makes.
	MkdirPrivate(path string) error
	// ReadDir lists a folder in the order of its names.
	ReadDir(path string) ([]Entry, error)
	// Stat describes one file or folder.
	Stat(path string) (Info, error)
	// Rename replaces the file at newPath, if there is one, atomically.
	Rename(oldPath, newPath string) error
	Remove(path string) error
	// RemoveAll removes a tree. A missing one is no error.
	RemoveAll(path string) error
	// SyncDir makes the names in a folder durable.
	SyncDir(path string) error
	// Lock takes an exclusive lock on a file, making it if need be. It lasts
	// until Close or the end of the process.
	Lock(path string) (io.Closer, error)
	// Usage measures the volume that holds path.
	Usage(path string) (Usage, error)
}

// File is an open file. Its methods are safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync makes the file's bytes and size durable. After a failure the
	// unsynced bytes may be gone even though a later Sync succeeds.
	Sync() error
	Truncate(size int64) error
	Size() (int64, error)
	// OSFile is the file to give to sendfile, or nil if there is none.
	OSFile() *os.File
}

// Entry is a name in a folder.
type Entry struct {
	Name  string
	IsDir bool
}

// Info describes a file or folder.
type Info struct {
	Size  int64
	IsDir bool
}

// Usage is the size of a volume and the room left on it for this process.
type Usage struct {
	TotalBytes, UsableBytes int64
}

// TempSuffix ends the name of the file that WriteAtomic renames into place. A
// crash can leave one behind.
const TempSuffix = ".tmp"

// ReadFile returns a whole file.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.OpenRead(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if n, err := f.ReadAt(data, 0); n < len(data) {
		return nil, err
	}
	return data, nil
}

// WriteFile writes a file, and syncs nothing.
func WriteFile(fsys FS, path string, data []byte) error {
	f, err := fsys.Create(path)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	return errors.Join(err, f.Close())
}

// WriteAtomic durably replaces a file, at the cost of two syncs. After a crash
// the file holds either its old or its new bytes.
func WriteAtomic(fsys FS, path string, data []byte) error {
	temp := path + TempSuffix
	err := WriteSynced(fsys, temp, data)
	if err == nil {
		err = fsys.Rename(temp, path)
	}
	if err != nil {
		_ = fsys.Remove(temp) // Only frees room: the next write replaces it.
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// WriteSynced writes a file and syncs its bytes, but not its name.
func WriteSynced(fsys FS, path string, data []byte) error {
	f, err := fsys.Create(path)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// MakeDir durably makes a folder and its missing parents, at the cost of one
// sync for each that it makes.
func MakeDir(fsys FS, path string) error {
	var parents []string
	for p := filepath.Clean(path); p != filepath.Dir(p); p = filepath.Dir(p) {
		if _, err := fsys.Stat(p); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(p))
	}
	if err := fsys.MkdirAll(path); err != nil {
		return err
	}
	for _, parent := range parents {
		if err := fsys.SyncDir(parent); err != nil {
			return err
		}
	}
	return nil
}
