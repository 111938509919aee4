package workload

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	memberPause      = 250 * time.Millisecond
	rebalanceTimeout = 3 * time.Second
	leavingEpoch     = -1
)

// churnMember speaks the protocol itself: a client would hide its epochs, and stop committing
// once it doubted its place.
type churnMember struct {
	*churn
	client   *kgo.Client
	id       string
	epoch    int32
	assigned []int32
	held     map[int32]*holding
}

type holding struct {
	tenure   *history.Tenure
	position int64 // NoOffset until the committed offset is known
}

// live runs a member until it has left or is no longer one.
func (w *churn) live(ctx context.Context, id string, leaves bool) error {
	client, err := kgo.NewClient(append(slices.Clone(w.options), kgo.WithContext(ctx), kgo.RetryTimeout(requestTimeout))...)
	if err != nil {
		return err
	}
	defer client.Close()
	m := &churnMember{churn: w, client: client, id: id, held: map[int32]*holding{}}
	until := time.Now().Add(2*time.Second + rand.N(10*time.Second))
	for sleep(ctx, memberPause) {
		over := time.Now().After(until) && m.reading() && !w.calm.Load()
		if over && leaves {
			m.epoch, m.held = leavingEpoch, nil
			if err = m.heartbeat(ctx); err == nil {
				w.left.Add(1)
			}
			return err
		}
		// A silent member goes on committing, for as long as it is let.
		if !over {
			// kgo looks for a coordinator that has moved when a commit or an offset fetch fails, but
			// not a heartbeat. A member with no partitions sends neither, and would ask the old one for ever.
			if err := m.heartbeat(ctx); errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.FencedMemberEpoch) || err != nil && len(m.held) == 0 {
				return err
			}
		}
		m.consume(ctx)
		if err := m.commit(ctx); errors.Is(err, kerr.UnknownMemberID) || over && errors.Is(err, kerr.StaleMemberEpoch) {
			if over {
				w.fenced.Add(1)
			}
			return err
		}
		if !over {
			m.giveUp()
		}
	}
	return ctx.Err()
}

// reading reports whether the member has anything to commit.
func (m *churnMember) reading() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m.held)), func(h *holding) bool { return h.position != history.NoOffset })
}

// heartbeat repeats every field, so that each answer has the whole assignment.
func (m *churnMember) heartbeat(ctx context.Context) error {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group, req.MemberID, req.MemberEpoch = churnGroup, m.id, m.epoch
	req.RebalanceTimeoutMillis, req.SubscribedTopicNames = int32(rebalanceTimeout.Milliseconds()), []string{m.stream.topic}
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	if len(m.held) > 0 {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: m.stream.id, Partitions: slices.Sorted(maps.Keys(m.held))})
	}
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil || m.epoch == leavingEpoch || resp.Assignment == nil {
		return err
	}
	m.epoch, m.assigned = resp.MemberEpoch, nil
	for _, topic := range resp.Assignment.Topics {
		m.assigned = append(m.assigned, topic.Partitions...)
	}
	for _, p := range m.assigned {
		if h := m.held[p]; h != nil {
			h.tenure.Kept(m.epoch)
		} else {
			m.held[p] = &holding{tenure: m.owners[p].Granted(m.id, m.epoch), position: history.NoOffset}
			m.granted.Add(1)
		}
	}
	return nil
}

// giveUp dawdles, so that a coordinator which does not wait for it is caught.
func (m *churnMember) giveUp() {
	for p := range m.held {
		if !slices.Contains(m.assigned, p) && rand.IntN(3) == 0 {
			m.client.RemoveConsumePartitions(map[string][]int32{m.stream.topic: {p}})
			delete(m.held, p)
			m.revoked.Add(1)
		}
	}
}

func (m *churnMember) consume(ctx context.Context) {
	m.resume(ctx)
	ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	fetches := m.client.PollFetches(ctx)
	if errors.Is(fetches.Err0(), context.DeadlineExceeded) {
		return
	}
	m.readers.got(fetches)
	for r := range fetches.RecordsAll() {
		if h := m.held[r.Partition]; h != nil {
			h.position = r.Offset + 1
		}
	}
}

// resume starts reading new partitions at their committed offsets.
func (m *churnMember) resume(ctx context.Context) {
	topic := kmsg.OffsetFetchRequestGroupTopic{Topic: m.stream.topic, TopicID: m.stream.id}
	for p, h := range m.held {
		if h.position == history.NoOffset {
			topic.Partitions = append(topic.Partitions, p)
		}
	}
	if topic.Partitions == nil {
		return
	}
	req := kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: churnGroup, MemberID: &m.id, MemberEpoch: m.epoch, Topics: []kmsg.OffsetFetchRequestGroupTopic{topic}}}}
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil || len(resp.Groups) != 1 || resp.Groups[0].ErrorCode != 0 {
		return
	}
	for _, t := range resp.Groups[0].Topics {
		for _, p := range t.Partitions {
			if h := m.held[p.Partition]; h != nil && p.ErrorCode == 0 {
				h.position = max(0, p.Offset)
				m.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{m.stream.topic: {p.Partition: kgo.NewOffset().At(h.position)}})
			}
		}
	}
}

func (m *churnMember) commit(ctx context.Context) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = churnGroup, m.id, m.epoch
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: m.stream.topic, TopicID: m.stream.id}}
	accepted := map[int32]func(){}
	for p, h := range m.held {
		if h.position != history.NoOffset {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Offset: h.position, LeaderEpoch: -1})
			accepted[p] = h.tenure.Commit()
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				err = kerr.ErrorForCode(p.ErrorCode)
				continue
			}
			accepted[p.Partition]()
			m.committed.Add(1)
		}
	}
	return err
}
