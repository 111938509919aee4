package servertest_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

// A client retries without delay.
type client struct {
	*kgo.Client
	admin *kadm.Client
	b     *bench
}

func (b *bench) client(options ...kgo.Opt) *client {
	b.t.Helper()
	c, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.addrs...), kgo.WithContext(b.ctx), kgo.DisableClientMetrics(), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(50 * time.Millisecond), kgo.HeartbeatInterval(50 * time.Millisecond),
		kgo.ProducerLinger(0), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
		kgo.RequestRetries(6000), kgo.UnknownTopicRetries(-1), // The usual numbers would be used up in a moment.
	}, options...)...)
	must.OK(b.t, err)
	b.t.Cleanup(c.Close)
	return &client{c, kadm.NewClient(c), b}
}

// write writes a record for each word, to partition 0.
func (c *client) write(topic, words string) {
	c.b.t.Helper()
	for word := range strings.FieldsSeq(words) {
		must.OK(c.b.t, c.ProduceSync(c.b.ctx, &kgo.Record{Topic: topic, Value: []byte(word)}).FirstErr())
	}
}

// transact writes to the topic t in one transaction.
func (c *client) transact(words string, end kgo.TransactionEndTry) {
	c.b.t.Helper()
	must.OK(c.b.t, c.BeginTransaction())
	c.write("t", words)
	must.OK(c.b.t, c.EndTransaction(c.b.ctx, end))
}

// read returns at least n records, and fails at any error.
func (c *client) read(n int) (records []*kgo.Record) {
	c.b.t.Helper()
	for len(records) < n {
		fetches := c.PollFetches(c.b.ctx)
		must.OK(c.b.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// next returns the next record's value. It passes over the notices that a client gives after a restore.
func (c *client) next() string {
	c.b.t.Helper()
	for {
		fetches := c.PollRecords(c.b.ctx, 1)
		for _, e := range fetches.Errors() {
			if !errors.As(e.Err, new(*kgo.ErrDataLoss)) && !errors.As(e.Err, new(*kgo.ErrGroupSession)) && !errors.Is(e.Err, kerr.UnknownTopicID) {
				c.b.t.Fatal(e.Err)
			}
		}
		if records := fetches.Records(); len(records) > 0 {
			return string(records[0].Value)
		}
	}
}

func (c *client) expect(words string) {
	c.b.t.Helper()
	for want := range strings.FieldsSeq(words) {
		if got := c.next(); got != want {
			c.b.t.Fatalf("read %q in place of %q, of %q", got, want, words)
		}
	}
}

func (c *client) partition(topic string) kadm.PartitionDetail {
	c.b.t.Helper()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	resp, err := request.RequestWith(c.b.ctx, c)
	must.OK(c.b.t, err)
	p := resp.Topics[0].Partitions[0]
	return kadm.PartitionDetail{Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR}
}

var groupKinds = []string{"classic", "consumer", "share"}

// A groupMember is a client in a group. Its client id is its name.
type groupMember struct {
	*client
	beats  chan struct{} // one for each answer to a classic heartbeat, if somebody waits
	mu     sync.Mutex
	conns  []net.Conn
	killed bool
}

func (b *bench) join(kind, group, name string, opts ...kgo.Opt) *groupMember {
	b.t.Helper()
	m := &groupMember{beats: make(chan struct{})}
	all := []kgo.Opt{kgo.ClientID(name), kgo.ConsumeTopics("t"), kgo.Dialer(m.dial), kgo.WithHooks(beatHook(m.beats))}
	if kind == "share" {
		all = append(all, kgo.ShareGroup(group))
	} else {
		all = append(all, kgo.ConsumerGroup(group), kgo.DisableAutoCommit(), kgo.SessionTimeout(10*time.Minute))
	}
	if kind == "consumer" {
		all = append(all, kgo.ServerSideBalancer())
	}
	m.client = b.client(append(all, opts...)...)
	return m
}

type beatHook chan struct{}

func (h beatHook) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Heartbeat.Int16() {
		select {
		case h <- struct{}{}:
		default:
		}
	}
}

// awaitBeats returns when the broker knows how often a classic member calls.
func (b *bench) awaitBeats(m *groupMember) {
	b.t.Helper()
	for range 3 {
		select {
		case <-m.beats:
		case <-b.ctx.Done():
			b.t.Fatal("the member sends no heartbeats")
		}
	}
}

func (m *groupMember) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.killed {
		return nil, errors.New("the process is dead")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err == nil {
		m.conns = append(m.conns, conn)
	}
	return conn, err
}

// kill does to the member's connections what the end of its process would.
func (m *groupMember) kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.killed = true
	for _, conn := range m.conns {
		conn.Close()
	}
}

// assignments returns the partitions of each member of group g, and the members' ids, by client id.
func (b *bench) assignments(kind string) (partitions map[string][]int32, ids map[string]string) {
	b.t.Helper()
	partitions, ids = map[string][]int32{}, map[string]string{}
	switch conn := b.raw(b.addrs[0]); kind {
	case "classic":
		for _, m := range conn.call(&kmsg.DescribeGroupsRequest{Groups: []string{"g"}}).(*kmsg.DescribeGroupsResponse).Groups[0].Members {
			var assigned kmsg.ConsumerMemberAssignment
			must.OK(b.t, assigned.ReadFrom(m.MemberAssignment))
			for _, t := range assigned.Topics {
				partitions[m.ClientID], ids[m.ClientID] = t.Partitions, m.MemberID
			}
		}
	case "consumer":
		for _, m := range conn.call(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}).(*kmsg.ConsumerGroupDescribeResponse).Groups[0].Members {
			for _, t := range m.Assignment.TopicPartitions {
				partitions[m.ClientID], ids[m.ClientID] = t.Partitions, m.MemberID
			}
		}
	default:
		for _, m := range conn.call(&kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{"g"}}).(*kmsg.ShareGroupDescribeResponse).Groups[0].Members {
			for _, t := range m.Assignment.TopicPartitions {
				partitions[m.ClientID], ids[m.ClientID] = t.Partitions, m.MemberID
			}
		}
	}
	return partitions, ids
}

// rawConn sends requests as they are, and several at once.
type rawConn struct {
	net.Conn
	b *bench
}

func (b *bench) raw(addr string) rawConn {
	b.t.Helper()
	conn, err := net.Dial("tcp", addr)
	must.OK(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	must.OK(b.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return rawConn{conn, b}
}

func (c rawConn) send(requests ...kmsg.Request) {
	c.b.t.Helper()
	var frames []byte
	for _, req := range requests {
		frames = append(frames, kmsg.NewRequestFormatter(kmsg.FormatterClientID("raw")).AppendRequest(nil, req, 0)...)
	}
	_, err := c.Write(frames)
	must.OK(c.b.t, err)
}

func (c rawConn) receive(req kmsg.Request) (kmsg.Response, error) {
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, fmt.Errorf("%s v%d: %w", kmsg.NameForKey(req.Key()), req.GetVersion(), err)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	resp, header := req.ResponseKind(), 4
	if resp.IsFlexible() && req.Key() != kmsg.ApiVersions.Int16() {
		header++
	}
	return resp, resp.ReadFrom(frame[header:])
}

func (c rawConn) call(req kmsg.Request) kmsg.Response {
	c.b.t.Helper()
	c.send(req)
	resp, err := c.receive(req)
	must.OK(c.b.t, err)
	return resp
}
