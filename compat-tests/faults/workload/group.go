package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	// OffsetsPartitions is the offsets.topic.num.partitions that the cluster must have.
	OffsetsPartitions = 3

	offsetsTopic = "__consumer_offsets"
	groupMembers = 2
	commitPause  = 200 * time.Millisecond
)

// group is a consumer group whose members commit what they have read, while
// a watcher for each node reads the committed offsets back.
type group struct {
	stream *stream
	name   string
	// options choose the kind of group.
	options []kgo.Opt

	readers            *readers
	commits            [streamPartitions]*history.Commits
	committed, fetched *history.Counter
	// coordinator is the node that last answered a watcher.
	coordinator atomic.Int32
}

func (w *group) Start(ctx context.Context, env *Env) error {
	if err := retry(ctx, func() error {
		_, err := w.stream.admin.FetchOffsets(ctx, w.name) // which creates the offsets topic
		return err
	}); err != nil {
		return err
	}
	name := "the group " + w.name
	w.readers = w.stream.readers(name, true)
	w.committed = env.History.Counter("offsets committed by "+name, 1)
	w.fetched = env.History.Counter("offsets fetched of "+name, 1)
	for p := range w.commits {
		w.commits[p] = env.History.Commits(fmt.Sprintf("the offset of %s in %s", name, w.stream.partitionName(p)))
	}
	for range groupMembers {
		if err := w.startMember(env); err != nil {
			return err
		}
	}
	nodes, err := env.Direct()
	for id, node := range nodes {
		env.Every(2*pollPause, func(ctx context.Context) { w.watch(ctx, id, node) })
	}
	return err
}

// epochAt returns the leader epoch in which a node believes it coordinates the group.
func (w *group) epochAt(ctx context.Context, id int32, node *kgo.Broker) (epoch int32, coordinates bool) {
	var hash int32 // Java's, of an ASCII name
	for _, c := range w.name {
		hash = 31*hash + c
	}
	epoch, coordinates = ledBy(ctx, id, node, offsetsTopic)[max(hash, -hash)&math.MaxInt32%OffsetsPartitions]
	return epoch, coordinates
}

func (w *group) watch(ctx context.Context, id int32, node *kgo.Broker) {
	epoch, coordinates := w.epochAt(ctx, id, node)
	if !coordinates {
		return
	}
	topic := kmsg.OffsetFetchRequestGroupTopic{Topic: w.stream.topic, TopicID: w.stream.id}
	var answered [streamPartitions]func(int32, int64)
	for p, commits := range w.commits {
		topic.Partitions, answered[p] = append(topic.Partitions, int32(p)), commits.Fetch()
	}
	req := kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: w.name, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{topic}}}}
	resp, err := req.RequestWith(ctx, node)
	if err != nil || len(resp.Groups) != 1 || resp.Groups[0].ErrorCode != 0 {
		return
	}
	w.coordinator.Store(id)
	for _, t := range resp.Groups[0].Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 {
				answered[p.Partition](epoch, p.Offset)
				w.fetched.Add(1)
			}
		}
	}
}

func (w *group) Drain(context.Context) error { return nil }

func (w *group) Check(ctx context.Context) error {
	w.readers.settle(ctx)
	if err := retry(ctx, func() error { return w.committedAll(ctx) }); err != nil {
		w.stream.env.History.Violatef(history.Live, "the group %s: %v", w.name, err)
	}
	return nil
}

func (w *group) committedAll(ctx context.Context) error {
	offsets, err := w.stream.admin.FetchOffsets(ctx, w.name)
	if err := errors.Join(err, offsets.Error()); err != nil {
		return err
	}
	for p, end := range w.stream.ends {
		if offset, _ := offsets.Lookup(w.stream.topic, int32(p)); offset.At != end {
			return fmt.Errorf("it has committed offset %d of %d in %s", offset.At, end, w.stream.partitionName(p))
		}
	}
	return nil
}

// member sends its commits itself: the client would repeat one, and hide that a copy may still land.
type member struct {
	*group
	client *kgo.Client
	nodes  map[int32]*kgo.Broker

	mu        sync.Mutex
	positions map[int32]int64 // in the partitions that it holds and has read from
}

func (w *group) startMember(env *Env) (err error) {
	m := &member{group: w, positions: map[int32]int64{}}
	if m.nodes, err = env.Direct(); err != nil {
		return err
	}
	m.client, err = env.Client(append([]kgo.Opt{
		kgo.ConsumerGroup(w.name), kgo.ConsumeTopics(w.stream.topic), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		// Shorter than the longest faults, so that some end in a rebalance.
		kgo.SessionTimeout(3 * time.Second), kgo.RebalanceTimeout(3 * time.Second), kgo.HeartbeatInterval(300 * time.Millisecond),
		kgo.OnPartitionsRevoked(m.forget), kgo.OnPartitionsLost(m.forget),
	}, w.options...)...)
	if err != nil {
		return err
	}
	env.Every(pollPause, m.poll)
	env.Every(commitPause, m.commit)
	return nil
}

func (m *member) forget(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range partitions[m.stream.topic] {
		delete(m.positions, p)
	}
}

func (m *member) poll(ctx context.Context) {
	defer m.client.AllowRebalance()
	fetches := m.client.PollFetches(ctx)
	m.readers.got(fetches)
	m.mu.Lock()
	defer m.mu.Unlock()
	for r := range fetches.RecordsAll() {
		m.positions[r.Partition] = r.Offset + 1
	}
}

func (m *member) commit(ctx context.Context) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Topics = m.name, []kmsg.OffsetCommitRequestTopic{{Topic: m.stream.topic, TopicID: m.stream.id}}
	req.MemberID, req.Generation = m.client.GroupMetadata()
	m.mu.Lock()
	positions := maps.Clone(m.positions)
	m.mu.Unlock()
	id := m.coordinator.Load()
	if id == 0 || len(positions) == 0 {
		return
	}
	acknowledged := map[int32]func(int32){}
	for p, offset := range positions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: offset, LeaderEpoch: -1})
		acknowledged[p] = m.commits[p].Commit(offset)
	}
	resp, err := req.RequestWith(ctx, m.nodes[id])
	if err != nil {
		return
	}
	epoch, coordinates := m.epochAt(ctx, id, m.nodes[id])
	if !coordinates {
		epoch = history.UnknownEpoch
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 {
				acknowledged[p.Partition](epoch)
				m.committed.Add(1)
			}
		}
	}
}
