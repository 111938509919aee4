package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// openFile goes through os.Root, which, unlike os.OpenFile, lets the file be
// removed or renamed while it is open.
func openFile(path string, flag int) (*os.File, error) {
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(filepath.Base(path), flag, fileMode)
}

// Rename goes through os.Root where it can, which replaces an open file.
func (osFS) Rename(oldPath, newPath string) error {
	dir := filepath.Dir(oldPath)
	if dir != filepath.Dir(newPath) {
		return os.Rename(oldPath, newPath)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Rename(filepath.Base(oldPath), filepath.Base(newPath))
}

// SyncDir only checks that the folder is there: Windows cannot sync one.
func (osFS) SyncDir(path string) error {
	_, err := os.Stat(path)
	return err
}

func (osFS) Usage(path string) (Usage, error) {
	var usable, total, free uint64
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &usable, &total, &free)
	}
	if err != nil {
		return Usage{}, &fs.PathError{Op: "measure", Path: path, Err: err}
	}
	return Usage{TotalBytes: int64(total), UsableBytes: int64(usable)}, nil
}

// IsFull reports whether err says that a volume or a quota has no room left.
func IsFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, syscall.ENOSPC)
}

// IsExhausted reports whether err says that the process or the system ran out
// of handles or memory, which is no fault of the disk.
func IsExhausted(err error) bool {
	return errors.Is(err, windows.ERROR_TOO_MANY_OPEN_FILES) || errors.Is(err, windows.ERROR_NO_SYSTEM_RESOURCES) ||
		errors.Is(err, syscall.EMFILE)
}

// MaxOpenFiles is how many files the process may have open.
func MaxOpenFiles() int { return 1 << 24 }
