package transport

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func TestMain(m *testing.M) {
	// Importing gnet starts a worker pool, which the transport does not use.
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent(),
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).purgeStaleWorkers"),
		goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*poolCommon).ticktock"))
}

// patience is how long a test waits for something that must happen.
const patience = 20 * time.Second

// The test protocol's API keys.
const (
	keyPlain   = 3
	keyAhead   = 0
	keyCapped  = 12 // at most 100 bytes
	keyRefused = 99
)

type handler func(context.Context, *session.Request) session.Reply

func (h handler) Admit(key, _ int16) (session.Policy, error) {
	switch key {
	case keyRefused:
		return session.Policy{}, errors.New("no such API")
	case keyCapped:
		return session.Policy{MaxBytes: 100}, nil
	}
	return session.Policy{RunsAhead: key == keyAhead}, nil
}

func (h handler) Serve(ctx context.Context, r *session.Request) session.Reply { return h(ctx, r) }

// rawResponse is a response whose body is the given bytes.
type rawResponse struct {
	kmsg.HeartbeatResponse
	body []byte
}

func (r *rawResponse) AppendTo(dst []byte) []byte { return append(dst, r.body...) }

func answer(r *session.Request, body []byte) *wire.Response {
	return wire.EncodeResponse(r.Header.CorrelationID, &rawResponse{body: body})
}

func echo(_ context.Context, r *session.Request) session.Reply {
	return session.Reply{Response: answer(r, r.Body)}
}

func request(key int16, id int, body []byte) []byte {
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 14+len(body)), uint32(10+len(body)))
	frame = binary.BigEndian.AppendUint16(frame, uint16(key))
	frame = binary.BigEndian.AppendUint32(append(frame, 0, 0), uint32(id))
	return append(append(frame, 0, 0), body...)
}

// pattern returns size bytes that differ with the seed and do not repeat at a power of two.
func pattern(seed, size int) []byte {
	unit := make([]byte, 251)
	for i := range unit {
		unit[i] = byte(seed>>(8*(i%3)) + i*7)
	}
	return bytes.Repeat(unit, size/len(unit)+1)[:size]
}

type logBuffer struct {
	mu    sync.Mutex
	lines []string
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, string(p))
	return len(p), nil
}

// fixture is a transport with one listener on loopback.
type fixture struct {
	t         testing.TB
	portable  bool
	settings  config.Broker
	wrap      func(net.Listener) net.Listener
	greeter   Greeter
	log       logBuffer // above Debug
	transport *Transport
	listener  *Listener
	addr      string
}

func newFixture(t testing.TB, portable bool) *fixture {
	return &fixture{t: t, portable: portable, settings: config.Broker{
		SocketRequestMaxBytes: 100 << 20, SocketSendBufferBytes: -1, SocketReceiveBufferBytes: -1,
		ConnectionsMaxIdle: 10 * time.Minute, RequestTimeout: 30 * time.Second, QueuedMaxRequestBytes: -1,
		Limits: config.Limits{Connections: config.ConnectionLimits{Open: unlimited, PerSecond: unlimited}, PerAddress: unlimited},
	}}
}

func onBothDrivers(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("loop", func(t *testing.T) { test(t, newFixture(t, false)) })
	t.Run("portable", func(t *testing.T) { test(t, newFixture(t, true)) })
}

func (f *fixture) serve(h handler) {
	f.t.Helper()
	var err error
	f.transport, err = New(Options{
		Settings: func() *config.Broker { return &f.settings },
		Quotas:   func() *metadata.QuotaSet { return nil }, NodeListeners: []string{"NODES"},
		Logger: slog.New(slog.NewTextHandler(&f.log, nil)), Portable: f.portable,
	})
	must.OK(f.t, err)
	f.t.Cleanup(f.transport.Close)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(f.t, err)
	if f.addr = l.Addr().String(); f.wrap != nil {
		l = f.wrap(l)
	}
	f.listener = f.transport.Serve(l, "TEST", f.greeter, h)
}

// wantLog closes the transport and checks that it logged one line for each text.
func (f *fixture) wantLog(texts ...string) {
	f.t.Helper()
	f.transport.Close()
	if len(f.log.lines) != len(texts) {
		f.t.Fatalf("logged %q, want lines with %q", f.log.lines, texts)
	}
	for i, text := range texts {
		if !strings.Contains(f.log.lines[i], text) {
			f.t.Errorf("logged %q, want %q in it", f.log.lines[i], text)
		}
	}
}

// client's methods report failures with Errorf, so any goroutine may call them.
type client struct {
	*net.TCPConn
	t      testing.TB
	reader *bufio.Reader
}

func (f *fixture) dial() *client {
	f.t.Helper()
	nc, err := net.Dial("tcp", f.addr)
	must.OK(f.t, err)
	f.t.Cleanup(func() { _ = nc.Close() })
	must.OK(f.t, nc.SetDeadline(time.Now().Add(patience)))
	return &client{nc.(*net.TCPConn), f.t, bufio.NewReader(nc)}
}

func (c *client) send(frames ...[]byte) {
	c.t.Helper()
	if _, err := c.Write(bytes.Join(frames, nil)); err != nil {
		c.t.Errorf("send: %v", err)
	}
}

// receive returns the body of the next answer, which must have the given correlation id.
func (c *client) receive(id int) []byte {
	c.t.Helper()
	var head [8]byte
	if _, err := io.ReadFull(c.reader, head[:]); err != nil {
		c.t.Errorf("answer %d: %v", id, err)
		return nil
	}
	if got := int(binary.BigEndian.Uint32(head[4:])); got != id {
		c.t.Errorf("got answer %d, want %d", got, id)
		return nil
	}
	body := make([]byte, binary.BigEndian.Uint32(head[:])-4)
	if _, err := io.ReadFull(c.reader, body); err != nil {
		c.t.Errorf("body of answer %d: %v", id, err)
	}
	return body
}

func (c *client) expect(id int, want []byte) {
	c.t.Helper()
	if got := c.receive(id); !bytes.Equal(got, want) {
		c.t.Errorf("answer %d has the wrong content (%d bytes, want %d)", id, len(got), len(want))
	}
}

func (c *client) roundTrip(id int) {
	c.t.Helper()
	c.send(request(keyPlain, id, pattern(id, 20)))
	c.expect(id, pattern(id, 20))
}

func (c *client) expectClosed() {
	c.t.Helper()
	if _, err := c.reader.ReadByte(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Errorf("want a closed connection, got error %v", err)
	}
}

func await[T any](t testing.TB, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(patience):
		t.Fatal("the event did not happen")
		panic("unreachable")
	}
}

// segment is a file of records that counts the ranges still held.
type segment struct {
	*os.File
	content  []byte
	copyOnly bool
	held     atomic.Int64
}

func newSegment(t testing.TB, size int) *segment {
	s, path := &segment{content: pattern(1, size)}, filepath.Join(t.TempDir(), "segment")
	must.OK(t, os.WriteFile(path, s.content, 0o600))
	var err error
	s.File, err = os.Open(path)
	must.OK(t, err)
	t.Cleanup(func() {
		_ = s.Close()
		if n := s.held.Load(); n != 0 {
			t.Errorf("%d file ranges were not released", n)
		}
	})
	return s
}

func (s *segment) Release() { s.held.Add(-1) }

func (s *segment) OSFile() *os.File {
	if s.copyOnly {
		return nil
	}
	return s.File
}

// fetch answers with one partition for each size, whose records start at its index.
func (s *segment) fetch(r *session.Request, sizes ...int) *wire.Response {
	var topic wire.FetchTopic
	for i, size := range sizes {
		s.held.Add(1)
		topic.Partitions = append(topic.Partitions, wire.FetchPartition{Records: wire.FileRange{File: s, Offset: int64(i), Length: int64(size)}})
	}
	return wire.EncodeFetchResponse(r.Header.CorrelationID, &wire.FetchResponse{Version: 11, Topics: []wire.FetchTopic{topic}})
}

func (c *client) expectFetch(id int, s *segment, sizes ...int) {
	c.t.Helper()
	response := kmsg.FetchResponse{Version: 11}
	if err := response.ReadFrom(c.receive(id)); err != nil {
		c.t.Errorf("answer %d: %v", id, err)
		return
	}
	for i, size := range sizes {
		if !bytes.Equal(response.Topics[0].Partitions[i].RecordBatches, s.content[i:i+size]) {
			c.t.Errorf("partition %d of answer %d has the wrong records", i, id)
		}
	}
}
