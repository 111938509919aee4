//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

func openFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, fileMode) }

func (osFS) Rename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }

func (osFS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (osFS) Usage(path string) (Usage, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return Usage{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	bytes := func(blocks uint64) int64 { return int64(min(blocks*uint64(stat.Bsize), math.MaxInt64)) }
	return Usage{TotalBytes: bytes(stat.Blocks), UsableBytes: bytes(stat.Bavail)}, nil
}

// IsFull reports whether err says that a volume or a quota has no room left.
func IsFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}

// IsExhausted reports whether err says that the process or the system ran out
// of file descriptors or memory, which is no fault of the disk.
func IsExhausted(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)
}

// MaxOpenFiles is how many files the process may have open.
func MaxOpenFiles() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 256 // The lowest default among Unix systems.
	}
	return int(min(limit.Cur, math.MaxInt32))
}
