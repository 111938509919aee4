package disktest

import (
	"fmt"
	"io/fs"
	"syscall"
)

// ErrPowerCut is the error of every operation once the power is cut.
var ErrPowerCut = fmt.Errorf("the power is cut: %w", syscall.EIO)

// Op is a kind of operation.
type Op string

// The operations that only read.
const (
	OpOpen Op = "open" // Open, OpenRead and Lock
	OpRead Op = "read"
	OpList Op = "list" // ReadDir, Stat, Size and Usage
)

// The operations that change the disk.
const (
	OpCreate   Op = "create"
	OpMkdir    Op = "mkdir"
	OpWrite    Op = "write"
	OpTruncate Op = "truncate"
	OpSync     Op = "sync"
	OpSyncDir  Op = "syncdir"
	OpRename   Op = "rename" // The path is the new one.
	OpRemove   Op = "remove"
)

// Changes reports whether op changes the disk.
func (op Op) Changes() bool { return op != OpOpen && op != OpRead && op != OpList }

// Fault is asked before each operation, which fails with the error it returns.
// It may block, to hold an operation back.
type Fault func(op Op, path string) error

// Stats counts what an FS has done.
type Stats struct {
	Changes   int // operations that change the disk, failed ones too
	Syncs     int // of files and folders
	Reads     int
	BytesRead int64
	OpenFiles int // now
}

// Stats returns the counts so far.
func (m *FS) Stats() Stats {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats
}

// Changes is how many operations have tried to change the disk.
func (m *FS) Changes() int { return m.Stats().Changes }

// SetFault installs a Fault; nil removes it.
func (m *FS) SetFault(fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

// FailAt makes only the nth change from now fail, counting from 1.
func (m *FS) FailAt(n int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failAt, m.failWith = m.stats.Changes+n, err
}

// CutPowerAt makes the nth change from now fail, counting from 1, and every
// operation after it.
func (m *FS) CutPowerAt(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.powerCut = m.stats.Changes + n
}

// PowerIsCut reports whether the change chosen by CutPowerAt has been reached.
func (m *FS) PowerIsCut() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.powerIsCut()
}

func (m *FS) powerIsCut() bool { return m.powerCut > 0 && m.stats.Changes >= m.powerCut }

// SetCapacity bounds the bytes of all files together; a negative number lifts
// the bound. A write that does not fit stores what does, and fails with ENOSPC.
func (m *FS) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
	if bytes < 0 {
		m.capacity = unlimitedCapacity
	}
}

// Used is the size of all files together.
func (m *FS) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.root.treeSize()
}

// SetFileLimit makes opening fail with EMFILE while n files are open; 0 lifts
// the limit.
func (m *FS) SetFileLimit(n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fileLimit = n
}

// do runs one operation under the lock, unless it is to fail.
func (m *FS) do(op Op, path string, run func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	if fault := m.fault; fault != nil {
		m.mu.Unlock()
		err = fault(op, path)
		m.mu.Lock()
	}
	if op.Changes() {
		if m.stats.Changes++; m.stats.Changes == m.failAt {
			err = m.failWith
		}
	}
	if m.powerIsCut() {
		err = ErrPowerCut
	}
	if err == nil {
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}
