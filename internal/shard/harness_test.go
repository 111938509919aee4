package shard

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
	"github.com/klamm-broker/klamm/wire"
)

const (
	self    = 1
	timeout = 5 * time.Second
)

// journal is a machine that remembers each value written.
type journal struct {
	values []string
	sweeps int
}

func (j *journal) Resume(*Step)            {}
func (j *journal) DropDeletedTopics(*Step) { j.sweeps++ }

func (j *journal) Replay(b wire.Batch) error {
	if b.IsControl() {
		j.values = append(j.values, fmt.Sprintf("marker@%d", b.ProducerID()))
		return nil
	}
	for r, err := range b.Records() {
		if err != nil {
			return err
		}
		value := string(r.Value)
		if b.IsTransactional() {
			value += fmt.Sprintf("@%d", b.ProducerID())
		}
		j.values = append(j.values, value)
	}
	return nil
}

func (j *journal) write(s *Step, values ...string) (string, error) {
	var records []Record
	for _, v := range values {
		records = append(records, Record{Key: []byte("k"), Value: []byte(v)})
	}
	if err := s.Write(records...); err != nil {
		return "", err
	}
	j.values = append(j.values, values...)
	return strings.Join(j.values, " "), nil
}

type rig struct {
	t     *testing.T
	set   *Set[*journal]
	log   *shardtest.Log // of partition 0
	image *metadata.Image
}

// run tests a set that leads the only partition of its topic.
func run(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, log: new(shardtest.Log), image: metadata.Empty()}
		r.set = NewSet(Options[*journal]{
			Topic:  "state",
			NodeID: self,
			Open: func(id metadata.PartitionID, _ int32) (Log, error) {
				if id.Index > 0 {
					return new(shardtest.Log), nil
				}
				return r.log, nil
			},
			NewMachine: func(_, _ int32) *journal { return new(journal) },
			Timeout:    func() time.Duration { return timeout },
			Logger:     slog.New(slog.DiscardHandler),
		})
		defer r.set.Close()
		r.apply(metadata.TopicRecord{Name: "state", ID: [16]byte{1}}, leader(0, self, 0))
		synctest.Wait()
		test(t, r)
	})
}

func leader(partition, id, epoch int32) metadata.Record {
	return metadata.PartitionRecord{
		ID:        metadata.PartitionID{TopicID: [16]byte{1}, Index: partition},
		Partition: metadata.Partition{Leader: id, LeaderEpoch: epoch, Replicas: []int32{id}, ISR: []int32{id}},
	}
}

func (r *rig) apply(records ...metadata.Record) {
	r.t.Helper()
	im, err := r.image.Apply(r.image.Index()+1, records)
	if err != nil {
		r.t.Fatal(err)
	}
	r.image = im
	r.set.Apply(im)
}

func (r *rig) call(step func(*journal, *Step) (string, error)) *Reply[string] {
	return Call(r.set.For(""), step)
}

// write replies with the whole journal; without values it is a read.
func (r *rig) write(values ...string) *Reply[string] {
	return r.call(func(j *journal, s *Step) (string, error) { return j.write(s, values...) })
}

func (r *rig) park() *Reply[string] {
	return Park(r.set.For(""), func(*journal, *Step, *Reply[string]) {})
}

// busy keeps the shard in a step until the returned function is called.
func (r *rig) busy() (release func()) {
	gate := make(chan struct{})
	go r.call(func(*journal, *Step) (string, error) { <-gate; return "", nil })
	synctest.Wait()
	return func() { close(gate) }
}

func (r *rig) want(reply *Reply[string], want string) {
	r.t.Helper()
	if got, err := reply.Wait(r.t.Context()); got != want || err != nil {
		r.t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func (r *rig) wantError(want error, replies ...*Reply[string]) {
	r.t.Helper()
	for i, reply := range replies {
		if got, err := reply.Wait(r.t.Context()); !errors.Is(err, want) {
			r.t.Errorf("reply %d: got %q, %v; want %v", i, got, err, want)
		}
	}
}

func (r *rig) wantWaiting(replies ...*Reply[string]) {
	r.t.Helper()
	synctest.Wait()
	for i, reply := range replies {
		select {
		case <-reply.done:
			r.t.Errorf("reply %d was released early: %q, %v", i, reply.value, reply.err)
		default:
		}
	}
}
