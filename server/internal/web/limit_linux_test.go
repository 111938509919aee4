package web_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/must"
)

// Linux gives loopback all of 127.0.0.0/8, so a test can be several hosts.

// connect comes from 127.0.0.host.
func (s *site) connect(host byte) net.Conn {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, host)}}
	conn, err := dialer.DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.URL(), "http://"))
	must.OK(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	must.OK(s.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

// ask sends a GET on a connection of its own.
func (s *site) ask(host byte, path, connection string) net.Conn {
	conn := s.connect(host)
	_, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: %s\r\n\r\n", path, connection)
	must.OK(s.t, err)
	return conn
}

func (s *site) awaitOK(conn net.Conn) {
	status, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil || !strings.Contains(status, " 200 ") {
		s.t.Fatalf("the answer is %q: %v", status, err)
	}
}

// hold serves /hold, whose requests each report that they have entered, and wait for their release.
func (s *site) hold(requests int) (entered, release chan struct{}) {
	entered, release = make(chan struct{}, requests), make(chan struct{})
	s.HandleOpen("GET /hold", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		entered <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}))
	return entered, release
}

func TestIdleConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	s := withoutBrokers(t, nil)
	for range 300 {
		s.awaitOK(s.ask(1, "/open", "keep-alive"))
	}
}

func TestConnectionsOverTheLimitWaitTheirTurn(t *testing.T) {
	t.Parallel()
	const limit, more = 256, 8
	s := withoutBrokers(t, nil)
	entered, release := s.hold(limit + more)
	var conns []net.Conn
	for i := range limit + more {
		conns = append(conns, s.ask(byte(1+i%2), "/hold", "close"))
	}
	for range limit {
		<-entered
	}
	for range more {
		if len(entered) > 0 {
			t.Fatalf("more than %d connections are served at once", limit)
		}
		release <- struct{}{}
		<-entered
	}
	close(release)
	for _, conn := range conns {
		s.awaitOK(conn)
	}
}

func TestOneHostCannotTakeEveryConnection(t *testing.T) {
	t.Parallel()
	const limit, more = 224, 64
	s := withoutBrokers(t, nil)
	entered, release := s.hold(limit)
	var held []net.Conn
	for range limit {
		held = append(held, s.ask(1, "/hold", "close"))
		<-entered
	}
	for range more {
		conn := s.connect(1)
		_, _ = io.WriteString(conn, "GET /open HTTP/1.0\r\n\r\n") // It may be closed already.
		if n, err := conn.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("a connection over the host's limit is not closed: %v", err)
		}
	}
	s.awaitOK(s.ask(2, "/open", "close"))

	close(release)
	for _, conn := range held {
		_, err := io.Copy(io.Discard, conn)
		must.OK(t, err)
	}
	s.awaitOK(s.ask(1, "/open", "close"))
}
