package fabric

import (
	"errors"
	"sync"

	"github.com/klamm-broker/klamm/internal/disk"
)

var errFrozen = errors.New("the node has crashed")

// Disk is a file system as one run of a node sees it.
type Disk struct {
	disk.FS
	skipSyncs bool

	mu     sync.RWMutex // read-locked during each change
	frozen bool
}

// NewDisk returns the operating system's file system. Without syncs, its data
// survives a crash of the process, but not a power cut.
func NewDisk(skipSyncs bool) *Disk { return &Disk{FS: disk.OS(), skipSyncs: skipSyncs} }

// Freeze returns once no more can be changed, so that the files stay as kill -9 would leave them.
func (d *Disk) Freeze() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.frozen = true
}

func (d *Disk) change(do func() error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.frozen {
		return errFrozen
	}
	return do()
}

func (d *Disk) sync(do func() error) error {
	return d.change(func() error {
		if d.skipSyncs {
			return nil
		}
		return do()
	})
}

func (d *Disk) open(how func(string) (disk.File, error), path string) (opened disk.File, err error) {
	if err := d.change(func() error { opened, err = how(path); return err }); err != nil {
		return nil, err
	}
	return file{opened, d}, nil
}

func (d *Disk) Open(path string) (disk.File, error)     { return d.open(d.FS.Open, path) }
func (d *Disk) OpenRead(path string) (disk.File, error) { return d.open(d.FS.OpenRead, path) }
func (d *Disk) Create(path string) (disk.File, error)   { return d.open(d.FS.Create, path) }

func (d *Disk) MkdirAll(path string) error {
	return d.change(func() error { return d.FS.MkdirAll(path) })
}

func (d *Disk) MkdirPrivate(path string) error {
	return d.change(func() error { return d.FS.MkdirPrivate(path) })
}

func (d *Disk) Rename(oldPath, newPath string) error {
	return d.change(func() error { return d.FS.Rename(oldPath, newPath) })
}

func (d *Disk) Remove(path string) error {
	return d.change(func() error { return d.FS.Remove(path) })
}

func (d *Disk) RemoveAll(path string) error {
	return d.change(func() error { return d.FS.RemoveAll(path) })
}

func (d *Disk) SyncDir(path string) error {
	return d.sync(func() error { return d.FS.SyncDir(path) })
}

type file struct {
	disk.File
	disk *Disk
}

func (f file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.change(func() error { n, err = f.File.WriteAt(p, offset); return err })
	return n, err
}

func (f file) Truncate(size int64) error {
	return f.disk.change(func() error { return f.File.Truncate(size) })
}

func (f file) Sync() error { return f.disk.sync(f.File.Sync) }
