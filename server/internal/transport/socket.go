//go:build linux || darwin

package transport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// socket is a session's own descriptor for a connection that the loop reads. The loop may
// close its descriptor at any time, and the number may then be another client's; this
// one lives until the worker is done with it.
//
// It stays out of Go's poller, which would wake for every request too, until it first
// has to wait.
type socket struct {
	fd int

	mu     sync.Mutex
	file   *os.File // owns fd once it is in Go's poller
	closed bool
}

func newSocket(tcp *net.TCPConn) (*socket, error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := new(socket)
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return s, cmp.Or(err, dupErr)
}

// polled returns the socket as a file in Go's poller. s.mu is held. After Close it may
// be nil, whose methods fail.
func (s *socket) polled() *os.File {
	if s.file == nil && !s.closed {
		s.file = os.NewFile(uintptr(s.fd), "socket")
	}
	return s.file
}

func (s *socket) lockedPolled() *os.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.polled()
}

// duplicate returns another handle on the connection, for the loop to take.
func (s *socket) duplicate() (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, net.ErrClosed
	}
	return net.FileConn(s.polled())
}

// Read serves a connection that the loop could not take.
func (s *socket) Read(p []byte) (int, error) { return s.lockedPolled().Read(p) }

func (s *socket) Write(p []byte, more bool) error {
	for len(p) > 0 {
		n, err := send(s.fd, p, more)
		p = p[max(n, 0):]
		if err = s.retryable(err); err != nil {
			return err
		}
	}
	return nil
}

func (s *socket) SendFile(f *os.File, offset, length int64) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) { sendErr = s.sendFile(int(fd), offset, offset+length) })
	return cmp.Or(err, sendErr)
}

func (s *socket) sendFile(fd int, start, end int64) error {
	for offset := start; offset < end; {
		at := offset // Linux advances it and macOS does not
		n, err := unix.Sendfile(s.fd, fd, &at, int(end-offset))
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
		if err = s.retryable(err); err != nil {
			return err
		}
	}
	return nil
}

// retryable returns nil if a send that gave err can be tried again, waiting for room if need be.
func (s *socket) retryable(err error) error {
	if err == nil || errors.Is(err, unix.EINTR) {
		return nil
	}
	if !errors.Is(err, unix.EAGAIN) {
		return err
	}
	raw, err := s.lockedPolled().SyscallConn()
	if err != nil {
		return err
	}
	// Go's poller is edge-triggered and forgets earlier events here, so ask before waiting.
	return raw.Write(func(fd uintptr) bool {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0)
		return ready > 0 || err != nil
	})
}

// Interrupt acts on the connection, not the descriptor, so the loop sees it too.
func (s *socket) Interrupt() { _ = unix.Shutdown(s.fd, unix.SHUT_RDWR) }

func (s *socket) Close() {
	s.Interrupt()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.file != nil {
		_ = s.file.Close()
	} else {
		_ = unix.Close(s.fd)
	}
}
