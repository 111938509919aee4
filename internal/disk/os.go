package disk

import (
	"io"
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

const (
	fileMode       = 0o644
	dirMode        = 0o755
	privateDirMode = 0o700
)

// OS returns the operating system's file system.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Open(path string) (File, error)     { return open(path, os.O_RDWR) }
func (osFS) OpenRead(path string) (File, error) { return open(path, os.O_RDONLY) }
func (osFS) Create(path string) (File, error)   { return open(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }
func (osFS) MkdirAll(path string) error         { return os.MkdirAll(path, dirMode) }
func (osFS) MkdirPrivate(path string) error     { return os.MkdirAll(path, privateDirMode) }
func (osFS) Remove(path string) error           { return os.Remove(path) }
func (osFS) RemoveAll(path string) error        { return os.RemoveAll(path) }

func open(path string, flag int) (File, error) {
	f, err := openFile(path, flag)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (osFS) ReadDir(path string) ([]Entry, error) {
	found, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = Entry{Name: e.Name(), IsDir: e.IsDir()}
	}
	return entries, nil
}

func (osFS) Stat(path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return Info{Size: info.Size(), IsDir: info.IsDir()}, nil
}

func (osFS) Lock(path string) (io.Closer, error) {
	lock := flock.New(path, flock.SetPermissions(fileMode))
	held, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !held {
		return nil, &fs.PathError{Op: "lock", Path: path, Err: ErrLocked}
	}
	return lock, nil
}

type osFile struct{ *os.File }

func (f osFile) OSFile() *os.File { return f.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
