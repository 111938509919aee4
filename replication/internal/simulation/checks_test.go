package simulation

import (
	"slices"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// produce writes to every broker that takes itself for the leader.
func (w *world) produce() {
	if w.healed {
		return
	}
	for _, b := range w.brokers {
		if p := b.run; p != nil && p.leader != nil {
			w.produced++
			value, allReplicas := w.produced, w.chance(0.8)
			p.do(func() { p.append(value, allReplicas) })
		}
	}
}

// reader is a consumer that asks for the latest offset, and as clients do, turns
// away from a leader older than one that it has seen.
type reader struct {
	leaderEpoch int32
	latest      int64
}

func (w *world) read() {
	for _, b := range w.brokers {
		p := b.run
		if p == nil || p.leader == nil || p.replica.LeaderEpoch < w.reader.leaderEpoch || !p.leader.KnowsCommitted(p.log.highWatermark) {
			continue
		}
		if p.log.highWatermark < w.reader.latest {
			w.fail("leader %d gives %d as the latest offset, after %d", p.id, p.log.highWatermark, w.reader.latest)
		}
		w.reader = reader{leaderEpoch: p.replica.LeaderEpoch, latest: p.log.highWatermark}
	}
}

// checkCommitted is told before a replica shows readers the records below an offset.
func (w *world) checkCommitted(b *broker, highWatermark int64) {
	for offset := b.log.highWatermark; offset < highWatermark; offset++ {
		if r := b.log.records[offset]; offset == int64(len(w.committed)) {
			w.committed = append(w.committed, r)
		} else if r != w.committed[offset] {
			w.fail("broker %d shows %+v at offset %d, where %+v was committed", b.id, r, offset, w.committed[offset])
		}
	}
	w.checkElectable()
}

// checkElectable demands every committed record of each replica that the controller
// would elect without asking, unless it has yet to learn of that replica's loss.
func (w *world) checkElectable() {
	state := w.state()
	for _, id := range slices.Concat(state.ISR, state.ELR) {
		b := w.broker(id)
		if w.damaged[b] && !w.registered(b) {
			continue
		}
		if n := len(w.committed); len(b.log.records) < n || !slices.Equal(b.log.records[:n], w.committed) {
			w.fail("broker %d, with %d records, lacks some of the %d committed ones, yet is electable in %+v", id, b.log.end(), n, *state)
		}
	}
}

// registered reports whether the broker runs on a sound disk, and the controller
// knows of this run.
func (w *world) registered(b *broker) bool {
	return b.run != nil && !b.run.diskFailed && w.image().Broker(b.id).Incarnation == b.run.incarnation
}

// demandConvergence waits for a full ISR with equal logs, which takes a new record
// and still holds every acknowledged one.
func (w *world) demandConvergence() {
	const last = -1
	deadline := w.now.Add(healingTime)
	for !w.converged() || len(w.committed) == 0 || w.committed[len(w.committed)-1].value != last {
		if w.now.After(deadline) {
			w.fail("no convergence: %+v", *w.state())
		}
		if w.converged() {
			p := w.broker(w.state().Leader).run
			p.do(func() { p.append(last, true) })
		}
		w.runFor(500 * time.Millisecond)
	}
	for offset, r := range w.acks {
		if held := w.broker(w.state().Leader).log.records; offset >= int64(len(held)) || held[offset] != r {
			w.fail("%+v, acknowledged at offset %d, is gone", r, offset)
		}
	}
}

func (w *world) converged() bool {
	state := w.state()
	if state.Leader == metadata.NoLeader || state.Reassigning() || len(state.ISR) < len(state.Replicas) {
		return false
	}
	return !slices.ContainsFunc(state.Replicas, func(id int32) bool {
		b := w.broker(id)
		return !w.registered(b) || b.log.highWatermark != b.log.end() || !slices.Equal(b.log.records, w.committed)
	})
}
