//go:build linux || darwin

package transport

import (
	"cmp"
	"net"
	"os"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

// socket is a session's hold on a connection that the loop reads. It costs no descriptor:
// it borrows the loop's, and has one of its own only while it is out of the loop. The loop
// may close its descriptor at any time, and the number may then be another client's, so
// every use is under mu and none blocks.
type socket struct {
	loans *semaphore.Weighted // the descriptors that all sockets may have for sends that block

	mu       sync.Mutex
	fd       int // -1 once there is none
	borrowed bool
	file     *os.File // owns fd if the loop could not take the connection
}

func dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func newSocket(tcp *net.TCPConn, loans *semaphore.Weighted) (*socket, error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &socket{loans: loans}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = dup(int(fd)) })
	return s, cmp.Or(err, dupErr)
}

// borrow trades the socket's own descriptor for the loop's.
func (s *socket) borrow(fd int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd >= 0 {
		_ = unix.Close(s.fd)
		s.fd, s.borrowed = fd, true
	}
}

// giveBack must come before the loop closes its descriptor. If the process has no other,
// that ends the connection.
func (s *socket) giveBack() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.borrowed {
		s.fd, _ = dup(s.fd)
		s.borrowed = false
	}
}

// duplicate returns a descriptor that the caller owns.
func (s *socket) duplicate() (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return dup(s.fd)
}

// conn returns another handle on the connection, for the loop to take.
func (s *socket) conn() (net.Conn, error) {
	fd, err := s.duplicate()
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// Read serves a connection that the loop could not take, and that never goes back to it.
func (s *socket) Read(p []byte) (int, error) {
	s.mu.Lock()
	if s.file == nil {
		s.file = os.NewFile(uintptr(s.fd), "socket") // without a descriptor nil, whose Read fails
	}
	file := s.file
	s.mu.Unlock()
	return file.Read(p)
}

func (s *socket) send(p []byte, more bool) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd < 0 {
		return 0, unix.EPIPE
	}
	return send(s.fd, p, more)
}

// Interrupt acts on the connection, not the descriptor, so the loop sees it too.
func (s *socket) Interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
}

func (s *socket) Close() {
	s.Interrupt()
	s.release()
}

// Reset shuts only the input, which wakes the loop and sends nothing, and lets the
// descriptor go. The reset goes out when the loop closes its own.
func (s *socket) Reset() {
	s.mu.Lock()
	_ = unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	_ = unix.Shutdown(s.fd, unix.SHUT_RD)
	s.mu.Unlock()
	s.release()
}

func (s *socket) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		_ = s.file.Close()
	} else if !s.borrowed {
		_ = unix.Close(s.fd)
	}
	s.fd, s.borrowed = -1, false
}
