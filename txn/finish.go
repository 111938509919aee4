package txn

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/shard"
)

// The pause before markers are sent again doubles between these. New metadata ends it.
const (
	minRetryPause = 2 * time.Millisecond
	maxRetryPause = time.Second
	// slowFinish is when a transaction that still lacks markers is worth a log line.
	slowFinish = 30 * time.Second
)

// finisher takes one decided transaction to its completion, unless the machine that
// holds it is discarded first. The next machine then starts another.
type finisher struct {
	*Coordinator
	machine *machine
	id      string
	marker  kmsg.WriteTxnMarkersRequestMarker // without topics
	left    []Partition                       // those that still lack it
	// release lets waiting requests go on. After it, no more markers are sent.
	release  func()
	released chan struct{}
}

func (c *Coordinator) startFinishing(m *machine, id string, s state) (released <-chan struct{}) {
	f := &finisher{Coordinator: c, machine: m, id: id, left: s.partitions, released: make(chan struct{})}
	f.release = sync.OnceFunc(func() { close(f.released) })
	f.marker = kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: s.ID, ProducerEpoch: s.Epoch, Committed: s.status == prepareCommit,
		CoordinatorEpoch: m.epoch, TransactionVersion: int8(s.version),
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.finishers[id]
	c.finishers[id] = f
	c.workers.Go(func() {
		defer f.retire()
		// In the older protocol, a discarded machine's marker could end the next transaction.
		if earlier != nil {
			<-earlier.released
		}
		f.run()
	})
	return f.released
}

func (f *finisher) retire() {
	f.release()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.finishers[f.id] == f {
		delete(f.finishers, f.id)
	}
}

func (f *finisher) run() {
	started, reported := time.Now(), false
	for pause := minRetryPause; ; pause = min(2*pause, maxRetryPause) {
		f.mu.Lock()
		outdated := f.outdated
		f.mu.Unlock()
		over, err := f.try()
		if over {
			return
		}
		if !reported && time.Since(started) >= slowFinish {
			reported = true
			f.options.Logger.Warn("a decided transaction cannot be completed yet", "transactional_id", f.id, "partitions_left", len(f.left), "error", err)
		}
		select {
		case <-time.After(pause):
		case <-outdated:
		case <-f.life.Done():
			return
		}
	}
}

func (f *finisher) try() (over bool, err error) {
	// An answer from the shard proves that the decision is committed.
	if gone, err := f.step(func(*shard.Step) error { return nil }); gone || err != nil {
		return gone, err
	}
	if err := f.deliver(); err != nil {
		return false, err
	}
	gone, err := f.step(func(s *shard.Step) error {
		err := f.machine.store(s, f.id, f.machine.entries[f.id].completed())
		if err == nil {
			f.release() // The next transaction's first record can share this one's commit.
		}
		return err
	})
	return gone || err == nil, err
}

// step runs on the finisher's machine, unless that is gone.
func (f *finisher) step(run func(*shard.Step) error) (gone bool, err error) {
	gone, err = shard.Call(f.shards.For(f.id), func(m *machine, s *shard.Step) (bool, error) {
		if m != f.machine {
			return true, nil
		}
		return false, run(s)
	}).Wait(f.life)
	return gone || errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable), err
}

// deliver sends the markers that are left to their leaders, side by side. It fails
// if any are left after that.
func (f *finisher) deliver() (failure error) {
	im := f.image.Load()
	parcels := make(map[int32]*parcel)
	for _, p := range f.left {
		if partition := find(im, p); partition != nil { // a deleted topic needs none
			if parcels[partition.Leader] == nil {
				parcels[partition.Leader] = &parcel{marker: f.marker}
			}
			parcels[partition.Leader].partitions = append(parcels[partition.Leader].partitions, p)
		}
	}
	for leader, p := range parcels {
		if leader == f.options.NodeID {
			continue
		}
		if l := f.linkTo(leader); l == nil {
			p.err = errUnreachable
		} else {
			p.done = make(chan struct{})
			l.post(p, &f.workers)
		}
	}
	if p := parcels[f.options.NodeID]; p != nil {
		ctx, cancel := context.WithTimeout(f.life, markerTimeout)
		p.answer = f.options.WriteMarkers(ctx, markerRequest(p)).Markers[0]
		cancel()
	}
	f.left = nil
	for _, p := range parcels {
		if missing, err := p.await(); len(missing) > 0 {
			f.left, failure = append(f.left, missing...), err
		}
	}
	order.Sort(f.left, Partition.compare)
	return failure
}

// await returns the parcel's partitions that still need the marker, and one reason.
func (p *parcel) await() (missing []Partition, reason error) {
	if p.done != nil {
		<-p.done
	}
	if p.err != nil {
		return p.partitions, p.err
	}
	answered := 0
	for _, t := range p.answer.Topics {
		for _, a := range t.Partitions {
			answered++
			// A partition that knows a later epoch has seen this transaction end.
			if a.ErrorCode != 0 && a.ErrorCode != kerr.InvalidProducerEpoch.Code {
				missing, reason = append(missing, Partition{t.Topic, a.Partition}), kerr.ErrorForCode(a.ErrorCode)
			}
		}
	}
	if answered != len(p.partitions) {
		return p.partitions, errors.New("the leader did not answer for every partition")
	}
	return missing, reason
}
