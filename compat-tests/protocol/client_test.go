package protocol

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	clientID = "protocol-test"
	nodeID   = 1

	// patience bounds every wait for something that must happen.
	patience = 30 * time.Second
	// forever, in milliseconds, is a broker-side wait that outlasts patience.
	// An answer to a request that carries it was therefore not caused by the timeout.
	forever = 120_000
	// shortTimeout, in milliseconds, is for a timer that must run out, but not while a busy machine stalls.
	shortTimeout = 10_000
	// quiet is how long a test watches for something that must not happen.
	quiet = 300 * time.Millisecond
)

// client is a test with one raw connection. It sends each request at the version set in it.
type client struct {
	*testing.T
	cluster       *broker.Cluster
	conn          *net.TCPConn
	clientID      string
	correlationID int32
}

func dial(t *testing.T, cluster *broker.Cluster) *client {
	t.Helper()
	return dialAt(t, cluster, cluster.Addrs()[0])
}

func dialAt(t *testing.T, cluster *broker.Cluster, addr string) *client {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &client{T: t, cluster: cluster, conn: conn.(*net.TCPConn), clientID: clientID}
}

// another opens a second connection for the same test, under the same client id.
func (c *client) another() *client {
	c.Helper()
	other := dial(c.T, c.cluster)
	other.clientID = c.clientID
	return other
}

// subtest runs test with a connection of its own.
func (c *client) subtest(name string, test func(c *client)) {
	c.Helper()
	c.Run(name, func(t *testing.T) { test(dial(t, c.cluster)) })
}

// request is a kmsg request whose answer has type R.
type request[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

// call sends req and returns its answer.
func call[R kmsg.Response](c *client, req request[R]) R {
	c.Helper()
	return send(c, req)()
}

// send sends req now, and returns a function that reads its answer.
func send[R kmsg.Response](c *client, req request[R]) func() R {
	c.Helper()
	c.write(c.frame(req))
	id, resp := c.correlationID, req.ResponseKind()
	return func() R {
		c.Helper()
		c.receive(id, resp)
		return resp.(R)
	}
}

// frame encodes req under the next correlation id.
func (c *client) frame(req kmsg.Request) []byte {
	c.correlationID++
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.clientID)).AppendRequest(nil, req, c.correlationID)
}

// patched returns a copy of data with other bytes at one place.
func patched(data []byte, at int, with ...byte) []byte {
	return slices.Concat(data[:at], with, data[at+len(with):])
}

// resized corrects the size prefix of an edited frame.
func resized(frame []byte) []byte {
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func (c *client) write(data []byte) {
	c.Helper()
	c.must(c.conn.SetWriteDeadline(time.Now().Add(patience)))
	_, err := c.conn.Write(data)
	c.must(err)
}

// receive reads the next answer into resp, and checks that it holds no more than its version has.
func (c *client) receive(correlationID int32, resp kmsg.Response) {
	c.Helper()
	name := kmsg.NameForKey(resp.Key())
	c.must(c.conn.SetReadDeadline(time.Now().Add(patience)))
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(c.conn, binary.BigEndian, &header); err != nil {
		c.Fatalf("no answer to %s v%d: %v", name, resp.GetVersion(), err)
	}
	if header.CorrelationID != correlationID {
		c.Fatalf("answer to request %d came in place of %d (%s)", header.CorrelationID, correlationID, name)
	}
	body := make([]byte, header.Size-4)
	_, err := io.ReadFull(c.conn, body)
	c.must(err)
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		var noTags bool
		if body, noTags = bytes.CutPrefix(body, []byte{0}); !noTags {
			c.Fatalf("the header of the %s answer does not end in an empty tag section", name)
		}
	}
	if err := resp.ReadFrom(body); err != nil {
		c.Fatalf("decoding %s v%d: %v", name, resp.GetVersion(), err)
	}
	if again := resp.AppendTo(nil); !bytes.Equal(again, body) {
		c.Errorf("%s v%d is not encoded canonically:\n got %.300x\nwant %.300x", name, resp.GetVersion(), body, again)
	}
}

func (c *client) readByteWithin(limit time.Duration) error {
	c.Helper()
	c.must(c.conn.SetReadDeadline(time.Now().Add(limit)))
	_, err := c.conn.Read(make([]byte, 1))
	return err
}

// wantClosed checks that the broker closes the connection without a further answer.
func (c *client) wantClosed() {
	c.Helper()
	if err := c.readByteWithin(patience); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		c.Errorf("want the connection closed with no answer; reading from it gave error %v", err)
	}
}

// wantNoAnswerYet checks that the broker holds back the answer to what was sent.
func (c *client) wantNoAnswerYet() {
	c.Helper()
	if err := c.readByteWithin(quiet); !errors.Is(err, os.ErrDeadlineExceeded) {
		c.Fatalf("want an open connection with no answer yet; reading from it gave error %v", err)
	}
}
