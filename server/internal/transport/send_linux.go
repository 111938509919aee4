package transport

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// send never blocks, so it does not tell Go's scheduler, which would hand the processor to
// another thread during a slow call. more lets a header share a packet with its records.
func send(fd int, p []byte, more bool) (int, error) {
	flags := unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
	if more {
		flags |= unix.MSG_MORE
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), uintptr(flags), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
