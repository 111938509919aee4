package disktest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

type file struct {
	fs       *FS
	node     *node
	path     string
	writable bool
	closed   bool
}

func (f *file) do(op Op, run func() error) error {
	return f.fs.do(op, f.path, func() error {
		switch {
		case f.closed:
			return fs.ErrClosed
		case !f.writable && (op == OpWrite || op == OpTruncate):
			return syscall.EBADF
		}
		return run()
	})
}

func (f *file) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do(OpRead, func() error {
		if off < 0 {
			return fs.ErrInvalid
		}
		n = copy(p, f.node.data[min(off, int64(len(f.node.data))):])
		f.fs.stats.Reads++
		f.fs.stats.BytesRead += int64(n)
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, off int64) (n int, err error) {
	err = f.do(OpWrite, func() error {
		n = len(p)
		if f.fs.capacity != unlimitedCapacity {
			largest := int64(len(f.node.data)) + max(0, f.fs.capacity-f.fs.root.treeSize())
			n = int(min(int64(n), max(0, largest-off)))
		}
		f.node.write(p[:n], off)
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.do(OpTruncate, func() error {
		f.node.truncate(size)
		return nil
	})
}

// Sync, when it fails, forgets that the file had unsynced bytes, as Linux does:
// they can still be read, but no later Sync saves them from a crash.
func (f *file) Sync() error {
	err := f.do(OpSync, func() error {
		f.fs.stats.Syncs++
		f.node.syncData()
		return nil
	})
	if err != nil && !errors.Is(err, ErrPowerCut) {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		f.node.dropUnsynced()
	}
	return err
}

func (f *file) Size() (size int64, err error) {
	err = f.do(OpList, func() error {
		size = int64(len(f.node.data))
		return nil
	})
	return size, err
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return &fs.PathError{Op: "close", Path: f.path, Err: fs.ErrClosed}
	}
	f.closed = true
	f.fs.stats.OpenFiles--
	return nil
}

func (*file) OSFile() *os.File { return nil }
