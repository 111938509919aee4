//go:build linux || darwin

package transport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// blindWait is how long a send waits for room if it has no descriptor to be told by.
const blindWait = 50 * time.Millisecond

// A loan is a second descriptor of a socket, for one send that may block. It enters Go's
// poller, which would wake for every request too, only when it has to wait.
type loan struct {
	socket *socket
	taken  bool
	fd     int
	file   *os.File // owns fd once it is in Go's poller
}

func (l *loan) take() bool {
	if !l.taken && l.socket.loans.TryAcquire(1) {
		var err error
		if l.fd, err = l.socket.duplicate(); err != nil {
			l.socket.loans.Release(1)
		}
		l.taken = err == nil
	}
	return l.taken
}

func (l *loan) repay() {
	switch {
	case !l.taken:
		return
	case l.file != nil:
		_ = l.file.Close()
	default:
		_ = unix.Close(l.fd)
	}
	l.socket.loans.Release(1)
}

// retryable returns nil if a send that gave err can be tried again, waiting for room if need be.
func (l *loan) retryable(err error) error {
	switch {
	case err == nil || errors.Is(err, unix.EINTR):
		return nil
	case !errors.Is(err, unix.EAGAIN):
		return err
	case !l.take():
		time.Sleep(blindWait)
		return nil
	case l.file == nil:
		l.file = os.NewFile(uintptr(l.fd), "socket")
	}
	raw, err := l.file.SyscallConn()
	if err != nil {
		return err
	}
	// Go's poller is edge-triggered and forgets earlier events here, so ask before waiting.
	return raw.Write(func(fd uintptr) bool {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0)
		return ready > 0 || err != nil
	})
}

func (s *socket) Write(p []byte, more bool) error {
	l := loan{socket: s}
	defer l.repay()
	for len(p) > 0 {
		n, err := s.send(p, more)
		p = p[max(n, 0):]
		if err = l.retryable(err); err != nil {
			return err
		}
	}
	return nil
}

// SendFile needs a loan even if the socket has room, since it may wait for the disk.
func (s *socket) SendFile(f *os.File, offset, length int64) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	l := loan{socket: s}
	defer l.repay()
	if !l.take() {
		return errors.ErrUnsupported
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { sendErr = l.sendFile(int(fd), offset, offset+length) })
	return cmp.Or(err, sendErr)
}

func (l *loan) sendFile(fd int, start, end int64) error {
	for offset := start; offset < end; {
		at := offset // Linux advances it and macOS does not
		n, err := unix.Sendfile(l.fd, fd, &at, int(end-offset))
		offset += int64(max(n, 0))
		switch {
		case n == 0 && err == nil:
			return fmt.Errorf("the file was cut short: %w", io.ErrUnexpectedEOF)
		case errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported):
			if offset == start {
				return errors.ErrUnsupported // by this file system
			}
			return errors.New("sendfile gave up part way")
		}
		if err = l.retryable(err); err != nil {
			return err
		}
	}
	return nil
}
