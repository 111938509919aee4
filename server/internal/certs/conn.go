package certs

import (
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	recordBytes = 16 << 10
	// batchBytes is how much is encrypted for one system call.
	batchBytes = 16 * recordBytes
	// goodbyeTime bounds a Close whose peer does not read.
	goodbyeTime = 50 * time.Millisecond
)

// A batch has room for the records' headers and tags too.
type batch [batchBytes + recordBytes/4]byte

var batches = sync.Pool{New: func() any { return new(batch) }}

// Conn is a TLS connection that moves many records in one system call, where
// crypto/tls would make one for each. Only one goroutine may write at a time.
type Conn struct {
	*tls.Conn
	socket *socket
}

func newConn(raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *Conn {
	s := &socket{Conn: raw}
	return &Conn{side(s, config), s}
}

func (c *Conn) Write(p []byte) (written int, err error) {
	if len(p) <= recordBytes {
		return c.Conn.Write(p)
	}
	buffer := batches.Get().(*batch)
	defer batches.Put(buffer)
	for piece := range slices.Chunk(p, batchBytes) {
		c.socket.gather(buffer[:0])
		_, err := c.Conn.Write(piece)
		if flushErr := c.socket.flush(); err == nil {
			err = flushErr
		}
		if err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// Close does not wait the five seconds that crypto/tls gives its last message.
func (c *Conn) Close() error {
	defer time.AfterFunc(goodbyeTime, func() { c.socket.Close() }).Stop()
	return c.Conn.Close()
}

// socket is what crypto/tls reads and writes. It holds a buffer only while data flows.
type socket struct {
	net.Conn

	// Reading is serialised by crypto/tls.
	busy   bool // the last read left data waiting, by the look of it
	buffer *batch
	unread []byte

	mu       sync.Mutex // a read, too, may have to write
	gathered []byte     // nil unless gathering
}

func (s *socket) Read(p []byte) (int, error) {
	if s.buffer == nil && (!s.busy || len(p) < recordBytes/4) {
		n, err := s.Conn.Read(p)
		s.busy = n == len(p)
		return n, err
	}
	var err error
	if s.buffer == nil {
		var n int
		s.buffer = batches.Get().(*batch)
		n, err = s.Conn.Read(s.buffer[:])
		s.unread, s.busy = s.buffer[:n], n == len(s.buffer)
	}
	n := copy(p, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) > 0 {
		return n, nil // An error comes again with the next read.
	}
	batches.Put(s.buffer)
	s.buffer, s.unread = nil, nil
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gathered == nil {
		return s.Conn.Write(p)
	}
	s.gathered = append(s.gathered, p...)
	return len(p), nil
}

func (s *socket) gather(buffer []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gathered = buffer
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.Conn.Write(s.gathered)
	s.gathered = nil
	return err
}
