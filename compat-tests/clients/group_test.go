package clients

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	partitions       = 4
	keys             = 40
	messagesPerRound = 400
)

func TestProduceAndConsumeInGroupsAcrossRestart(t *testing.T) {
	clients := append(allClients(t), consumerProtocolClients(t)...)
	onOneAndThree(t, func(t *testing.T, cluster *broker.Cluster) {
		// The clients run side by side, and share one restart, which comes when all wait for it.
		var busy, running sync.WaitGroup
		busy.Add(len(clients))
		restart := sync.OnceValue(func() error {
			busy.Wait()
			return cluster.Node(1).Restart(t.Context())
		})
		for _, c := range clients {
			running.Go(func() {
				ready := sync.OnceFunc(busy.Done)
				defer ready()
				t.Run(c.name, func(t *testing.T) {
					s := &scenario{t: t, client: c, admin: newAdmin(t, cluster), topic: createTopic(t, cluster, c.name, partitions)}
					s.run(func() {
						ready()
						must.OK(t, restart())
					})
				})
			})
		}
		running.Wait()
	})
}

// A scenario is one client's use of one topic. Members come and go only when their group has
// committed everything, so that a record which is delivered twice is a fault.
// Rounds that only feed the members come from franz-go, which takes no time to start.
type scenario struct {
	t      *testing.T
	client namedClient
	admin  *kadm.Client
	topic  topic

	sent   []message
	codecs []codec // of each message in sent
}

func (s *scenario) run(restartBroker func()) {
	// The members of one group change, and the only member of the other stays through the restart.
	changing, staying := s.topic.name+"-changing", s.topic.name+"-staying"
	stayer, first := s.join(staying), s.join(changing)
	for codec := range s.client.codecs {
		s.produce(s.client, codec)
	}
	s.awaitCommits(changing)

	second := s.join(changing)
	s.awaitMembers(changing, 2)
	s.produce(franz{}, uncompressed)
	s.awaitCommits(changing)
	shared := endOffsets(s.t, s.admin, s.topic)

	first.leave()
	s.awaitMembers(changing, 1)
	s.produce(franz{}, uncompressed)
	s.awaitCommits(changing)
	second.leave()
	s.checkTakeover(second, shared)

	s.produce(franz{}, uncompressed)
	s.awaitCommits(staying)
	restartBroker()
	committed := endOffsets(s.t, s.admin, s.topic) // Also waits: Kafka answers a moment before it leads.

	third := s.join(changing)
	s.produce(s.client, uncompressed)
	s.awaitCommits(changing)
	s.awaitCommits(staying)
	third.leave()
	stayer.leave()
	stayer.forgetRepeats(committed)

	log := s.checkStored()
	s.checkReceived(log, changing, first, second, third)
	s.checkReceived(log, staying, stayer)
}

func (s *scenario) produce(p producer, codec codec) {
	s.t.Helper()
	start := len(s.sent)
	for i := start; i < start+messagesPerRound; i++ {
		// Clients skip compression that gains nothing, so even a single value must shrink.
		value := strings.Repeat(fmt.Sprintf("%d in %s, grüß dich. ", i, codec), 30)
		// Producers differ in where they put a key, so each round has keys of its own.
		s.sent = append(s.sent, message{fmt.Sprint("key-", start+i%keys), value})
		s.codecs = append(s.codecs, codec)
	}
	must.OK(s.t, p.produce(expect.Within(s.t, patience), s.topic, codec, slices.Values(s.sent[start:])))
}

// A member's records may be read once it has left.
type member struct {
	records []record
	leave   func()
}

// forgetRepeats drops the second delivery of records from the given offsets on. A member may read on
// after a restart before it finds its coordinator's connection gone, and then resume at its last commit.
func (m *member) forgetRepeats(from map[int32]int64) {
	seen := map[record]bool{}
	m.records = slices.DeleteFunc(m.records, func(r record) bool {
		repeated := seen[r]
		seen[r] = r.offset >= from[r.partition]
		return repeated
	})
}

func (s *scenario) join(group string) *member {
	m := &member{}
	m.leave = join(s.t, s.client, s.topic, group, func(r record) { m.records = append(m.records, r) })
	return m
}

func (s *scenario) awaitCommits(group string) {
	s.t.Helper()
	awaitCommits(s.t, s.admin, s.topic, group)
}

// awaitMembers waits until the group has count members, with equal shares of the partitions.
func (s *scenario) awaitMembers(group string, count int) {
	s.t.Helper()
	want := slices.Repeat([]int{partitions / count}, count)
	expect.Eventually(s.t, patience, func(ctx context.Context) error {
		state, shares, err := s.client.protocol.describe(ctx, s.admin, group)
		if err != nil {
			return err
		}
		if state != "Stable" || !slices.Equal(shares, want) {
			return fmt.Errorf("%s is %s with shares of %v partitions, want %v", group, state, shares, want)
		}
		return nil
	})
}

// checkTakeover checks that m read half of the partitions up to the given ends, and all of them after.
func (s *scenario) checkTakeover(m *member, ends map[int32]int64) {
	s.t.Helper()
	before, after := map[int32]bool{}, map[int32]bool{}
	for _, r := range m.records {
		if r.offset < ends[r.partition] {
			before[r.partition] = true
		} else {
			after[r.partition] = true
		}
	}
	if len(before) != partitions/2 || len(after) != partitions {
		s.t.Errorf("the second member read %d partitions beside the first and %d alone, want %d and %d",
			len(before), len(after), partitions/2, partitions)
	}
}

// checkStored checks that the topic holds just what was sent, in each key's order and in the codec
// that was asked for, and returns its records.
func (s *scenario) checkStored() []record {
	s.t.Helper()
	total := int64(0)
	for _, end := range endOffsets(s.t, s.admin, s.topic) {
		total += end
	}
	if total != int64(len(s.sent)) {
		s.t.Fatalf("the topic holds %d records, and %d were sent", total, len(s.sent))
	}
	due := map[string][]int{}
	for i, m := range s.sent {
		due[m.key] = append(due[m.key], i)
	}
	var log []record
	for r, codec := range stored(s.t, s.topic, len(s.sent)) {
		if len(due[r.key]) == 0 {
			s.t.Fatalf("partition %d has a record too many for %q, at %d", r.partition, r.key, r.offset)
		}
		if i := due[r.key][0]; r.message != s.sent[i] || codec != s.codecs[i] {
			s.t.Fatalf("partition %d has %.40q in a batch of codec %s at %d, want %.40q and %s",
				r.partition, r.value, codec, r.offset, s.sent[i].value, s.codecs[i])
		}
		due[r.key] = due[r.key][1:]
		log = append(log, r)
	}
	return log
}

// checkReceived checks that the members, one after the other, got each partition whole, once and in order.
func (s *scenario) checkReceived(log []record, group string, members ...*member) {
	s.t.Helper()
	var received []record
	for _, m := range members {
		received = append(received, m.records...)
	}
	if diff := cmp.Diff(byPartition(log), byPartition(received), cmp.AllowUnexported(record{}, message{})); diff != "" {
		s.t.Errorf("%s did not get what is stored (-stored +received):\n%.3000s", group, diff)
	}
}

func byPartition(records []record) map[int32][]record {
	split := map[int32][]record{}
	for _, r := range records {
		split[r.partition] = append(split[r.partition], r)
	}
	return split
}
