//go:build linux

package limits

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	mib      = 1 << 20
	patience = time.Minute
)

// site is a test with a broker.
type site struct {
	*testing.T
	node *broker.Node
}

// start runs Klamm after a shell command, such as ulimit.
func start(t *testing.T, first string, settings map[string]string) site {
	t.Helper()
	launcher := []string{"sh", "-c", first + ` && exec "$@"`, "sh"}
	return site{t, broker.StartForTest(t, broker.Config{Kind: broker.Klamm, Launcher: launcher, Settings: settings}).Node(1)}
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) client(opts ...kgo.Opt) *kgo.Client {
	s.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.node.Addr()),
		kgo.DisableIdempotentWrite(), // or a produce to a dead broker could not be cancelled
		kgo.MetadataMinAge(50*time.Millisecond))...)
	s.must(err)
	s.Cleanup(client.Close)
	return client
}

// createTopic returns once the broker serves the topic.
func (s site) createTopic(name string, partitions int32, configs ...kmsg.CreateTopicsRequestTopicConfig) {
	s.Helper()
	conn := s.dial()
	defer conn.Close()
	s.createOn(conn, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, Configs: configs})
}

// catchUp returns once the broker has acted on every earlier change, which it takes in order.
// It needs no new connection, since the change may limit those.
func (s site) catchUp(conn net.Conn) {
	s.Helper()
	s.createOn(conn, kmsg.CreateTopicsRequestTopic{Topic: rand.Text(), NumPartitions: 1})
}

func (s site) createOn(conn net.Conn, topic kmsg.CreateTopicsRequestTopic) {
	s.Helper()
	topic.ReplicationFactor = 1
	req := &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	var resp kmsg.CreateTopicsResponse
	s.call(conn, req, &resp)
	s.must(kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	s.awaitTopic(conn, topic.Topic)
}

// awaitTopic is needed because the controller waits only briefly for a busy broker before it answers.
func (s site) awaitTopic(conn net.Conn, name string) {
	s.Helper()
	s.eventually("the topic "+name, func() bool {
		var resp kmsg.MetadataResponse
		s.call(conn, &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}, &resp)
		return resp.Topics[0].ErrorCode == 0
	})
}

// roundTrips returns a normal client's work: to write a compressed record and a large one
// to a new topic named normal, and to read them back.
func (s site) roundTrips() func() {
	s.Helper()
	const topic = "normal"
	s.createTopic(topic, 1)
	client := s.client(kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	return func() {
		s.Helper()
		ctx, cancel := context.WithTimeout(s.Context(), patience)
		defer cancel()
		for _, value := range [][]byte{make([]byte, 1000), noise(500_000)} {
			s.must(client.ProduceSync(ctx, kgo.SliceRecord(value)).FirstErr())
			fetches := client.PollRecords(ctx, 1)
			if s.must(fetches.Err()); !bytes.Equal(fetches.Records()[0].Value, value) {
				s.Fatal("read back another value")
			}
		}
	}
}

func (s site) dial() *net.TCPConn {
	s.Helper()
	conn, err := new(net.Dialer).DialContext(s.Context(), "tcp", s.node.Addr())
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	s.must(conn.SetDeadline(time.Now().Add(patience)))
	return conn.(*net.TCPConn)
}

// crowd runs act on that many connections at once. The function returned waits for them all.
// The end of the test closes the connections.
func (s site) crowd(count int, act func(conn *net.TCPConn)) (wait func()) {
	s.Helper()
	var acting sync.WaitGroup
	s.Cleanup(acting.Wait)
	for range count {
		conn := s.dial()
		acting.Go(func() { act(conn) })
	}
	return acting.Wait
}

// wantLogged waits for a line that names a limit.
func (s site) wantLogged(text string) {
	s.Helper()
	s.eventually("a log line with "+text, func() bool { return s.logged(text) })
}

func (s site) logged(text string) bool {
	s.Helper()
	log, err := os.ReadFile(s.node.LogFile)
	s.must(err)
	return bytes.Contains(log, []byte(text))
}

func (s site) eventually(what string, reached func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !reached(); time.Sleep(20 * time.Millisecond) {
		if over := time.Now().After(deadline) || !s.node.Running(); over && !reached() {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func frame(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1) }

// exchange sends a frame and returns the answer's body, after its correlation id.
func exchange(conn net.Conn, frame []byte) ([]byte, error) {
	if _, err := conn.Write(frame); err != nil {
		return nil, err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body := make([]byte, header.Size-4)
	_, err := io.ReadFull(conn, body)
	return body, err
}

// call makes a request, of a version without tagged fields, that must be answered.
func (s site) call(conn net.Conn, req kmsg.Request, resp kmsg.Response) {
	s.Helper()
	s.must(conn.SetDeadline(time.Now().Add(patience)))
	body, err := exchange(conn, frame(req))
	s.must(err)
	resp.SetVersion(req.GetVersion())
	s.must(resp.ReadFrom(body))
}

// served reports whether the broker answers on conn. It must either do so or close it.
func (s site) served(conn net.Conn) bool {
	s.Helper()
	_, err := exchange(conn, frame(&kmsg.ApiVersionsRequest{}))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.Fatal("a connection is neither served nor refused")
	}
	return err == nil
}
