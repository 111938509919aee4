package server_test

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server"
)

const (
	shareStates = "__share_group_state"

	accept, release int8 = 1, 2
)

// worker is a member of the share group "workers", on partition 0 of "jobs".
type worker struct {
	*testing.T
	client  *kgo.Client
	adm     *kadm.Client
	topicID [16]byte
	name    string
	conn    *peer.Client
	epoch   int32
	patient bool // its fetches outwait the test
}

// newWorker makes the topic, with that many records, and starts the group at the first.
func newWorker(t *testing.T, addrs []string, replicas int16, records int) *worker {
	client := connect(t, addrs, kgo.MetadataMinAge(10*time.Millisecond))
	w := &worker{T: t, client: client, adm: kadm.NewClient(client), name: "first", conn: direct(t, addrs[0])}
	w.topicID = must.Get(w.adm.CreateTopic(bounded(t), 1, replicas, nil, "jobs"))(t).ID
	produce(t, client, "jobs", numbered(0, records))
	w.rewind()
	return w
}

func (w *worker) rewind() {
	moved := must.Get((&kmsg.AlterShareGroupOffsetsRequest{GroupID: "workers", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: "jobs", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{}},
	}}}).RequestWith(bounded(w.T), w.client))(w.T)
	must.OK(w.T, kerr.ErrorForCode(moved.ErrorCode))
	must.OK(w.T, kerr.ErrorForCode(moved.Topics[0].Partitions[0].ErrorCode))
}

func (w *worker) try(records int32) *kmsg.ShareFetchResponse {
	w.Helper()
	w.epoch++
	var wait int32 = 20
	if w.patient {
		wait = 600_000
	}
	return must.Get(w.conn.Call(bounded(w.T), &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new("workers"), MemberID: &w.name, ShareSessionEpoch: w.epoch - 1,
		MinBytes: 1, MaxBytes: 1 << 20, MaxWaitMillis: wait, MaxRecords: records, ShareAcquireMode: 1,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}))(w.T).(*kmsg.ShareFetchResponse)
}

// expect follows leader hints until records come, and checks their offsets and counts.
func (w *worker) expect(want ...[2]int64) {
	w.Helper()
	var got [][2]int64
	for ctx := bounded(w.T); len(got) == 0; must.OK(w.T, ctx.Err()) {
		resp := w.try(int32(len(want)))
		must.OK(w.T, kerr.ErrorForCode(resp.ErrorCode))
		for _, at := range resp.NodeEndpoints {
			w.conn, w.epoch = direct(w.T, at.Host+":"+strconv.Itoa(int(at.Port))), 0
		}
		for _, t := range resp.Topics {
			for _, a := range t.Partitions[0].AcquiredRecords {
				for offset := a.FirstOffset; offset <= a.LastOffset; offset++ {
					got = append(got, [2]int64{offset, int64(a.DeliveryCount)})
				}
			}
		}
	}
	if !slices.Equal(got, want) {
		w.Fatalf("acquired the offsets and counts %v, want %v", got, want)
	}
}

func (w *worker) ack(offset int64, kind int8) error {
	w.Helper()
	w.epoch++
	resp := must.Get(w.conn.Call(bounded(w.T), &kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: new("workers"), MemberID: &w.name, ShareSessionEpoch: w.epoch - 1,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{TopicID: w.topicID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{
			AcknowledgementBatches: []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
				{FirstOffset: offset, LastOffset: offset, AcknowledgeTypes: []int8{kind}},
			},
		}}}},
	}))(w.T).(*kmsg.ShareAcknowledgeResponse)
	must.OK(w.T, kerr.ErrorForCode(resp.ErrorCode))
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (w *worker) leader(topic string) int32 {
	return must.Get(w.adm.Metadata(bounded(w.T), topic))(w.T).Topics[topic].Partitions[0].Leader
}

// separateBrokers starts brokers 2 to 4, which can stop one by one.
func separateBrokers(t *testing.T, writeTimeout string) (brokers map[int32]*server.Server, addrs []string) {
	broker, brokers := startController(t, nil), map[int32]*server.Server{}
	for id := int32(2); id <= 4; id++ {
		brokers[id] = start(t, broker(id, map[string]string{
			"offsets.topic.num.partitions":                 "1",
			"share.coordinator.state.topic.num.partitions": "1",
			"share.coordinator.write.timeout.ms":           writeTimeout,
		}))
		addrs = append(addrs, brokers[id].Addrs()...)
	}
	return brokers, addrs
}

func TestShareOutcomesSurviveTheLossOfTheirLeaderAndCoordinator(t *testing.T) {
	t.Parallel()
	brokers, addrs := separateBrokers(t, "5000")
	w := newWorker(t, addrs, 3, 4)
	w.expect([2]int64{0, 1}, [2]int64{1, 1}, [2]int64{2, 1}, [2]int64{3, 1})

	// Locks are not the coordinator's, so they outlast its moves.
	rotateLeader(t, w.adm, shareStates)
	must.OK(t, w.ack(1, accept))
	rotateLeader(t, w.adm, shareStates)
	must.OK(t, w.ack(2, release))
	for w.leader(shareStates) != w.leader("jobs") {
		rotateLeader(t, w.adm, shareStates)
	}
	must.OK(t, w.ack(3, accept))

	lost := w.leader("jobs")
	must.OK(t, brokers[lost].Close())
	delete(brokers, lost)
	for _, left := range brokers { // One that has yet to hear of it would hint at the lost broker.
		w.conn, w.epoch = direct(t, left.Addrs()[0]), 0
		await(t, "a new leader", func() bool {
			req := &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("jobs")}}}
			return must.Get(w.conn.Call(bounded(t), req))(t).(*kmsg.MetadataResponse).Topics[0].Partitions[0].Leader != lost
		})
	}
	w.expect([2]int64{0, 1}, [2]int64{2, 2})
}

func TestShareAcknowledgementFailsWithoutEnoughReplicas(t *testing.T) {
	t.Parallel()
	brokers, addrs := separateBrokers(t, "2000")
	w := newWorker(t, addrs, 1, 1)
	w.expect([2]int64{0, 1})
	leader := w.leader("jobs")
	for id, broker := range brokers {
		if id != leader {
			must.OK(t, broker.Close())
		}
	}
	if err := w.ack(0, accept); !errors.Is(err, kerr.CoordinatorNotAvailable) {
		t.Fatalf("the acknowledgement gave %v", err)
	}
}

func TestShareFetchHintsNoLeaderWhenThereIsNone(t *testing.T) {
	t.Parallel()
	brokers, addrs := separateBrokers(t, "5000")
	w := newWorker(t, addrs, 1, 1)
	lost := w.leader("jobs")
	must.OK(t, brokers[lost].Close())
	w.conn = direct(t, addrs[(lost-1)%3])
	for ctx := bounded(t); ; must.OK(t, ctx.Err()) {
		got := w.try(1).Topics[0].Partitions[0]
		if hint := got.CurrentLeader; got.ErrorCode == kerr.NotLeaderForPartition.Code && hint.LeaderID == -1 && hint.LeaderEpoch == -1 {
			return
		} else if hint.LeaderID != lost {
			t.Fatalf("error %d with the hint %+v", got.ErrorCode, hint)
		}
	}
}

func TestShareStateIsTrimmedAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	o := options(t, 1, map[string]string{
		"share.coordinator.state.topic.num.partitions": "1", "share.coordinator.snapshot.update.records.per.snapshot": "3",
	})
	s := start(t, o)
	w := newWorker(t, s.Addrs(), 1, 12)
	w.expect([2]int64{0, 1})
	for offset := int64(1); offset < 10; offset++ {
		w.expect([2]int64{offset, 1})
		must.OK(t, w.ack(offset, accept))
	}
	await(t, "the log's start to move", func() bool {
		return must.Get(w.adm.ListStartOffsets(bounded(t), shareStates))(t)[shareStates][0].Offset > 0
	})
	w.expect([2]int64{10, 1})
	must.OK(t, w.ack(10, accept))
	must.OK(t, w.ack(0, release))
	must.OK(t, s.Close())

	w.conn, w.epoch = direct(t, start(t, o).Addrs()[0]), 0
	w.expect([2]int64{0, 2}, [2]int64{11, 1})
}

func TestShareSessionsAreLimited(t *testing.T) {
	t.Parallel()
	w := newWorker(t, start(t, options(t, 1, map[string]string{"group.share.max.share.sessions": "1"})).Addrs(), 1, 1)
	w.expect([2]int64{0, 1})
	other := *w
	other.name, other.epoch = "second", 0
	if code := other.try(1).ErrorCode; code != kerr.ShareSessionLimitReached.Code {
		t.Fatalf("the second session got error %d", code)
	}
	w.epoch = -1
	w.try(0)
	other.epoch = 0
	other.expect([2]int64{0, 2})
}

func TestWaitingShareFetchIsWokenByARelease(t *testing.T) {
	t.Parallel()
	addrs := start(t, options(t, 1, nil)).Addrs()
	w := newWorker(t, addrs, 1, 1)
	w.expect([2]int64{0, 1})
	other := *w
	other.name, other.epoch, other.conn, other.patient = "second", 0, direct(t, addrs[0]), true
	var waiting sync.WaitGroup
	waiting.Go(func() { other.expect([2]int64{0, 2}) })
	w.try(1) // It finds nothing, which gives the other fetch time to park.
	must.OK(t, w.ack(0, release))
	waiting.Wait()
}

func TestShareGroupThatWasEmptyStartsAtItsAlteredOffset(t *testing.T) {
	t.Parallel()
	w := newWorker(t, start(t, options(t, 1, nil)).Addrs(), 1, 1)
	w.expect([2]int64{0, 1})
	must.OK(t, w.ack(0, accept))
	w.epoch = -1
	w.try(0)
	w.rewind()
	w.expect([2]int64{0, 1})
}

func TestShareAcknowledgementFromBeforeAnAlteredOffsetIsFenced(t *testing.T) {
	t.Parallel()
	w := newWorker(t, start(t, options(t, 1, nil)).Addrs(), 1, 1)
	w.expect([2]int64{0, 1})
	w.rewind()
	if err := w.ack(0, accept); !errors.Is(err, kerr.NotLeaderForPartition) {
		t.Fatalf("the acknowledgement gave %v", err)
	}
	w.expect([2]int64{0, 1})
}

func TestShareGroupStartsAtItsAlteredOffsetThoughAnOldSessionLingers(t *testing.T) {
	t.Parallel()
	w := newWorker(t, start(t, options(t, 1, nil)).Addrs(), 1, 1)
	w.expect([2]int64{0, 1})
	must.OK(t, w.ack(0, accept))
	w.rewind()
	w.name, w.epoch = "second", 0
	w.expect([2]int64{0, 1})
}

func TestShareGroupStartsAfreshAfterItsDeletionThoughAnOldSessionLingers(t *testing.T) {
	t.Parallel()
	w := newWorker(t, start(t, options(t, 1, nil)).Addrs(), 1, 1)
	w.expect([2]int64{0, 1})
	must.OK(t, w.ack(0, accept))
	must.OK(t, must.Get(w.adm.DeleteGroup(bounded(t), "workers"))(t).Err)
	w.rewind()
	w.epoch = 0
	w.expect([2]int64{0, 1})
}
