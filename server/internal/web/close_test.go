package web_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

// After refusing a request that it has not read whole, net/http keeps the connection's goroutine for a while.
func TestCloseWaitsForALingeringConnection(t *testing.T) {
	s := withoutBrokers(t, nil)
	address, err := url.Parse(s.URL())
	must.OK(t, err)
	conn, err := net.Dial("tcp", address.Host)
	must.OK(t, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "GET /open HTTP/1.1\r\nHost: %s\r\nLong: %s\r\n\r\n", address.Host, strings.Repeat("x", 40<<10))
	must.OK(t, err)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must.OK(t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Fatalf("the answer is %s", answer.Status)
	}

	s.Close()
	var stacks strings.Builder
	must.OK(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
	if strings.Contains(stacks.String(), "closeWriteAndWait") {
		t.Errorf("a connection outlives Close:\n%s", &stacks)
	}
}
