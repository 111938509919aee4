package servertest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// quickSettings make members call often, and never time out.
func quickSettings(more map[string]string) map[string]string {
	settings := map[string]string{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "share.coordinator.state.topic.num.partitions": "1",
	}
	for _, kind := range []string{"group.consumer.", "group.share."} {
		settings[kind+"min.heartbeat.interval.ms"], settings[kind+"heartbeat.interval.ms"], settings[kind+"assignment.interval.ms"] = "50", "50", "0"
		settings[kind+"max.session.timeout.ms"], settings[kind+"session.timeout.ms"] = "600000", "600000"
	}
	maps.Copy(settings, more)
	return settings
}

// A bench is a cluster with an admin client.
type bench struct {
	*Cluster
	t     *testing.T
	ctx   context.Context
	addrs []string
	admin *kadm.Client
}

func newBench(t *testing.T, brokers int, settings map[string]string) *bench {
	t.Helper()
	c := Start(t, Brokers(brokers), Settings(quickSettings(settings)))
	b := benchAt(t, c.Addrs())
	b.Cluster = c
	return b
}

func benchAt(t *testing.T, addrs []string) *bench {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	b := &bench{t: t, ctx: ctx, addrs: addrs}
	b.admin = kadm.NewClient(b.client(kgo.ClientID("admin")))
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) client(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	cl, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(b.addrs...), kgo.WithContext(b.ctx), kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.RequestRetries(6000), kgo.UnknownTopicRetries(-1), // The usual numbers would be used up in a moment.
	}, opts...)...)
	b.must(err)
	b.t.Cleanup(cl.Close)
	return cl
}

// create makes a topic with a replica on each broker. configs are names and values in turn.
func (b *bench) create(topic string, partitions int32, configs ...string) {
	b.t.Helper()
	given := map[string]*string{}
	for i := 0; i < len(configs); i += 2 {
		given[configs[i]] = &configs[i+1]
	}
	_, err := b.admin.CreateTopic(b.ctx, partitions, int16(len(b.addrs)), given, topic)
	b.must(err)
}

func (b *bench) write(cl *kgo.Client, topic string, values ...string) {
	b.t.Helper()
	for _, value := range values {
		b.must(cl.ProduceSync(b.ctx, &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
	}
}

func (b *bench) read(cl *kgo.Client, n int) (records []*kgo.Record) {
	b.t.Helper()
	for len(records) < n {
		fetches := cl.PollFetches(b.ctx)
		b.must(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func (b *bench) end(topic string) int64 {
	b.t.Helper()
	offsets, err := b.admin.ListEndOffsets(b.ctx, topic)
	b.must(errors.Join(err, offsets.Error()))
	return offsets[topic][0].Offset
}

func (b *bench) expectEnd(topic string, want int64) {
	b.t.Helper()
	if got := b.end(topic); got != want {
		b.t.Errorf("%s ends at %d, want %d", topic, got, want)
	}
}

// stuck checks that a wait does not end, and what it says at its deadline. A slow
// machine may need a later deadline to get as far as that.
func (b *bench) stuck(want string, wait func(context.Context) error) {
	b.t.Helper()
	for patience := 5 * time.Millisecond; ; patience *= 2 {
		ctx, cancel := context.WithTimeout(b.ctx, patience)
		err := wait(ctx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), want) {
			return
		}
		if !errors.Is(err, context.DeadlineExceeded) || b.ctx.Err() != nil {
			b.t.Fatalf("the wait gave %v, want it stuck on %q", err, want)
		}
	}
}

func (b *bench) lags(group, want string) {
	b.t.Helper()
	b.stuck(want, func(ctx context.Context) error { return b.controls.WaitNoLag(ctx, group) })
}

var groupKinds = []string{"classic", "consumer", "share"}

// A groupMember is a client in a group. Its client id is its name.
type groupMember struct {
	*kgo.Client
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
		all = append(all, kgo.ConsumerGroup(group), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(50*time.Millisecond), kgo.SessionTimeout(10*time.Minute))
	}
	if kind == "consumer" {
		all = append(all, kgo.ServerSideBalancer())
	}
	m.Client = b.client(append(all, opts...)...)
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

// rawConn sends requests as they are, and several at once.
type rawConn struct {
	net.Conn
	b *bench
}

func (b *bench) raw(addr string) rawConn {
	b.t.Helper()
	conn, err := net.Dial("tcp", addr)
	b.must(err)
	b.t.Cleanup(func() { conn.Close() })
	b.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	return rawConn{conn, b}
}

func (c rawConn) send(requests ...kmsg.Request) {
	c.b.t.Helper()
	var frames []byte
	for _, req := range requests {
		frames = append(frames, kmsg.NewRequestFormatter(kmsg.FormatterClientID("raw")).AppendRequest(nil, req, 0)...)
	}
	_, err := c.Write(frames)
	c.b.must(err)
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
	c.b.must(err)
	return resp
}
