package store

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

const jobPartitions = 3

func job(index int) metadata.PartitionID {
	return metadata.PartitionID{TopicID: [16]byte{2}, Index: int32(index)}
}

// rig is a store of one partition, beside the topic "jobs".
type rig struct {
	*Store
	t   *testing.T
	log shardtest.Log
	// redundant counts the batches that the last trim would have deleted.
	redundant chan int
}

func newRig(t *testing.T, stored []wire.Batch) *rig {
	r := &rig{t: t, redundant: make(chan int, 1)}
	for _, b := range stored {
		must.OK(r.t, r.log.Append(b))
	}
	r.Store = New(Options{
		NodeID: 1, Logger: slog.New(slog.DiscardHandler), Go: func(task func()) { go task() },
		Open: func(metadata.PartitionID, int32) (shard.Log, error) { return &r.log, nil },
		Trim: func(_ metadata.PartitionID, snapshot func(context.Context) error) {
			if end := len(r.log.Batches()); snapshot(t.Context()) == nil {
				r.redundant <- end
			}
		},
	})
	t.Cleanup(r.Close)
	led := metadata.Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}}
	records := []metadata.Record{
		metadata.TopicRecord{Name: metadata.ShareStateTopic, ID: [16]byte{1}},
		metadata.PartitionRecord{ID: metadata.PartitionID{TopicID: [16]byte{1}}, Partition: led},
		metadata.TopicRecord{Name: "jobs", ID: job(0).TopicID},
	}
	for i := range jobPartitions {
		records = append(records, metadata.PartitionRecord{ID: job(i), Partition: led})
	}
	image, err := metadata.Empty().Apply(1, records)
	must.OK(r.t, err)
	r.Apply(image, &config.Broker{ShareState: config.ShareState{UpdatesPerSnapshot: 5, WriteTimeout: time.Second}})
	return r
}

func (r *rig) do(op Op, partition int, state State) *Item {
	item := &Item{ID: job(partition), State: state}
	r.Do(r.t.Context(), op, "workers", []*Item{item})
	return item
}

func (r *rig) states() (all []State) {
	for i := range jobPartitions {
		item := r.do(Summarize, i, State{})
		must.OK(r.t, item.Err)
		item.Spans = slices.Concat(item.Spans) // nil if empty
		all = append(all, item.State)
	}
	return all
}

func (r *rig) doAtRandom(random *rand.Rand, step int) {
	first := int64(step + random.IntN(30))
	span := window.Span{First: first, Last: first + random.Int64N(5), State: window.State(2 * random.IntN(3)), Deliveries: int16(random.IntN(3))}
	state := State{int32(step / 20), int32(step / 7), window.Progress{Start: int64(step)}}
	op := []Op{Initialize, Initialize, Read, Delete, Write}[min(random.IntN(16), 4)]
	if op == Write {
		state.Spans = []window.Span{span}
	}
	if err := r.do(op, random.IntN(jobPartitions), state).Err; !errors.Is(err, kerr.InvalidRequest) {
		must.OK(r.t, err)
	}
}

// Replicas delete their old records at their own pace, so any of them may be left.
func TestStatesAreTheSameAfterAReloadOfWhatATrimLeaves(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			r, random := newRig(t, nil), rand.New(rand.NewPCG(seed, 0))
			for step := range 80 {
				r.doAtRandom(random, step)
			}
			redundant := <-r.redundant
			for step := range 5 {
				r.doAtRandom(random, 80+step)
			}
			want := r.states()
			for _, deleted := range []int{0, random.IntN(redundant), redundant} {
				reloaded := newRig(t, r.log.Batches()[deleted:])
				if got := reloaded.states(); !reflect.DeepEqual(got, want) {
					t.Fatalf("seed %d, without %d batches: got %+v, want %+v", seed, deleted, got, want)
				}
			}
		})
	}
}

func TestALateInitializationUndoesNothing(t *testing.T) {
	r := newRig(t, nil)
	blank := State{Progress: window.Progress{Start: -1}}
	must.OK(r.t, r.do(Initialize, 0, blank).Err)
	must.OK(r.t, r.do(Write, 0, State{Progress: window.Progress{Start: 7}}).Err)
	must.OK(r.t, r.do(Initialize, 0, blank).Err)
	if start := r.states()[0].Start; start != 7 {
		t.Fatalf("the start is %d", start)
	}
}

func TestAGroupIDThatNoKeyCanHoldLeavesTheLogReadable(t *testing.T) {
	r := newRig(t, nil)
	for length, want := range map[int]error{MaxGroupLength: nil, MaxGroupLength + 1: kerr.InvalidGroupID} {
		item := &Item{ID: job(0)}
		r.Do(t.Context(), Initialize, strings.Repeat("g", length), []*Item{item})
		if !errors.Is(item.Err, want) {
			t.Errorf("an id of %d bytes gave %v, want %v", length, item.Err, want)
		}
	}
	must.OK(r.t, newRig(t, r.log.Batches()).do(Summarize, 0, State{}).Err)
}
