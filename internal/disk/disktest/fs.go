// Package disktest is an in-memory disk.FS that fails on demand, fills up, and
// on a crash keeps a seeded random part of what was not synced.
//
// To cut power at every write, run a workload once and read Changes; then, for
// each n up to that count, run it on a new FS after CutPowerAt(n), and recover
// from the FS that Crash returns.
//
// One mutex guards an FS and its files. A Fault is called without it.
package disktest

import (
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/klamm-broker/klamm/internal/disk"
)

// FS implements disk.FS. All paths start at one root, relative ones too.
type FS struct {
	mu        sync.Mutex
	root      *node
	locked    map[*node]bool
	fault     Fault
	stats     Stats
	failAt    int
	failWith  error
	powerCut  int
	capacity  int64
	fileLimit int
}

const unlimitedCapacity = 1 << 40

// New returns an empty FS.
func New() *FS { return newFS(newDir()) }

func newFS(root *node) *FS {
	return &FS{root: root, locked: map[*node]bool{}, capacity: unlimitedCapacity}
}

func split(path string) []string {
	path = filepath.Clean(path)
	return strings.FieldsFunc(filepath.ToSlash(path[len(filepath.VolumeName(path)):]), func(r rune) bool { return r == '/' })
}

func (m *FS) walk(names []string) (*node, error) {
	n := m.root
	for _, name := range names {
		if !n.isDir() {
			return nil, syscall.ENOTDIR
		}
		if n = n.entries[name]; n == nil {
			return nil, fs.ErrNotExist
		}
	}
	return n, nil
}

// parent finds the folder that holds path, and path's name in it.
func (m *FS) parent(path string) (*node, string, error) {
	names := split(path)
	if len(names) == 0 {
		return nil, "", fs.ErrInvalid
	}
	dir, err := m.walk(names[:len(names)-1])
	if err == nil && !dir.isDir() {
		err = syscall.ENOTDIR
	}
	return dir, names[len(names)-1], err
}

// Open implements disk.FS.
func (m *FS) Open(path string) (disk.File, error) { return m.open(OpOpen, path, true) }

// OpenRead implements disk.FS.
func (m *FS) OpenRead(path string) (disk.File, error) { return m.open(OpOpen, path, false) }

// Create implements disk.FS.
func (m *FS) Create(path string) (disk.File, error) { return m.open(OpCreate, path, true) }

func (m *FS) open(op Op, path string, writable bool) (f disk.File, err error) {
	err = m.do(op, path, func() error {
		if m.fileLimit > 0 && m.stats.OpenFiles >= m.fileLimit {
			return syscall.EMFILE
		}
		n, err := m.findFile(path, op == OpCreate)
		if err != nil {
			return err
		}
		if op == OpCreate {
			n.truncate(0)
		}
		m.stats.OpenFiles++
		f = &file{fs: m, node: n, path: path, writable: writable}
		return nil
	})
	return f, err
}

func (m *FS) findFile(path string, create bool) (*node, error) {
	dir, name, err := m.parent(path)
	if err != nil {
		return nil, err
	}
	n := dir.entries[name]
	switch {
	case n == nil && !create:
		return nil, fs.ErrNotExist
	case n == nil:
		n = &node{}
		relink(link{dir, name, n})
	case n.isDir():
		return nil, syscall.EISDIR
	}
	return n, nil
}

// MkdirAll implements disk.FS.
func (m *FS) MkdirAll(path string) error {
	return m.do(OpMkdir, path, func() error {
		dir := m.root
		for _, name := range split(path) {
			if dir.entries[name] == nil {
				relink(link{dir, name, newDir()})
			}
			if dir = dir.entries[name]; !dir.isDir() {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// MkdirPrivate implements disk.FS, which here has only one user.
func (m *FS) MkdirPrivate(path string) error { return m.MkdirAll(path) }

// ReadDir implements disk.FS.
func (m *FS) ReadDir(path string) (entries []disk.Entry, err error) {
	err = m.do(OpList, path, func() error {
		dir, err := m.walk(split(path))
		if err != nil {
			return err
		}
		if !dir.isDir() {
			return syscall.ENOTDIR
		}
		for _, name := range slices.Sorted(maps.Keys(dir.entries)) {
			entries = append(entries, disk.Entry{Name: name, IsDir: dir.entries[name].isDir()})
		}
		return nil
	})
	return entries, err
}

// Stat implements disk.FS.
func (m *FS) Stat(path string) (info disk.Info, err error) {
	err = m.do(OpList, path, func() error {
		n, err := m.walk(split(path))
		if err == nil {
			info = disk.Info{Size: int64(len(n.data)), IsDir: n.isDir()}
		}
		return err
	})
	return info, err
}

// Rename implements disk.FS.
func (m *FS) Rename(oldPath, newPath string) error {
	return m.do(OpRename, newPath, func() error {
		from, oldName, err := m.parent(oldPath)
		if err != nil {
			return err
		}
		to, newName, err := m.parent(newPath)
		if err != nil {
			return err
		}
		n, target := from.entries[oldName], to.entries[newName]
		switch {
		case n == nil:
			return fs.ErrNotExist
		case target != nil && (target.isDir() || n.isDir()):
			return fs.ErrExist
		}
		relink(link{from, oldName, nil}, link{to, newName, n})
		return nil
	})
}

// Remove implements disk.FS.
func (m *FS) Remove(path string) error {
	return m.do(OpRemove, path, func() error {
		dir, name, err := m.parent(path)
		switch {
		case err != nil:
			return err
		case dir.entries[name] == nil:
			return fs.ErrNotExist
		case len(dir.entries[name].entries) > 0:
			return syscall.ENOTEMPTY
		}
		relink(link{dir, name, nil})
		return nil
	})
}

// RemoveAll implements disk.FS. Like the real one it works name by name, so a
// crash can keep any part of the tree.
func (m *FS) RemoveAll(path string) error {
	return m.do(OpRemove, path, func() error {
		if dir, name, err := m.parent(path); err == nil && dir.entries[name] != nil {
			removeTree(dir, name)
		}
		return nil
	})
}

func removeTree(dir *node, name string) {
	n := dir.entries[name]
	for _, child := range slices.Sorted(maps.Keys(n.entries)) {
		removeTree(n, child)
	}
	relink(link{dir, name, nil})
}

// SyncDir implements disk.FS.
func (m *FS) SyncDir(path string) error {
	return m.do(OpSyncDir, path, func() error {
		dir, err := m.walk(split(path))
		if err == nil {
			m.stats.Syncs++
			dir.syncEntries()
		}
		return err
	})
}

// Lock implements disk.FS. The FS that Crash or Kill returns has no locks.
func (m *FS) Lock(path string) (lock io.Closer, err error) {
	err = m.do(OpOpen, path, func() error {
		n, err := m.findFile(path, true)
		if err != nil {
			return err
		}
		if m.locked[n] {
			return disk.ErrLocked
		}
		m.locked[n] = true
		lock = &fileLock{m, n}
		return nil
	})
	return lock, err
}

type fileLock struct {
	fs   *FS
	node *node
}

func (l *fileLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	delete(l.fs.locked, l.node)
	l.node = nil
	return nil
}

// Usage implements disk.FS.
func (m *FS) Usage(path string) (usage disk.Usage, err error) {
	err = m.do(OpList, path, func() error {
		usage = disk.Usage{TotalBytes: m.capacity, UsableBytes: max(0, m.capacity-m.root.treeSize())}
		_, err := m.walk(split(path))
		return err
	})
	return usage, err
}
