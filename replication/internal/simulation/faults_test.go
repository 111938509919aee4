package simulation

import (
	"slices"
	"time"
)

// injectFaults gives each run its own mix of faults, since a rare state often needs
// much of one fault and none of another.
func (w *world) injectFaults() {
	rate := func() float64 { return []float64{0, 0.02, 0.1, 0.3}[w.random.IntN(4)] }
	w.network.loss, w.network.delay, w.network.repeat = rate()/2, rate(), rate()
	w.ambushes = rate()
	all := []func(*process){
		w.kill, w.cutPower, w.wipe, w.failDisk, w.freeze, w.isolate, w.cutLink,
		func(p *process) { p.leaving = true },
		func(*process) { w.failOver() },
		func(*process) { w.electPreferred() },
		func(*process) { w.reassign(w.someReplicas()) },
		func(*process) { w.reassign(nil) },
	}
	var faults []func(*process)
	for len(faults) < 6 {
		faults = append(faults, all[w.random.IntN(len(all))])
	}
	w.every(300*time.Millisecond+w.upTo(2*time.Second), func() {
		if p := w.victim().run; p != nil && !w.healed {
			faults[w.random.IntN(len(faults))](p)
		}
	})
}

// ambush holds back a new proposal and strikes its joiner, a race that chance alone
// seldom brings about.
func (p *process) ambush() {
	if p.healed || !p.chance(p.ambushes) {
		return
	}
	members := p.leader.Pending().Request(0).NewEpochISR
	if joiner := p.world.broker(members[len(members)-1].BrokerID).run; joiner != nil {
		p.proposalsHeldUntil = p.now.Add(p.upTo(6 * time.Second))
		[]func(*process){p.wipe, p.cutPower, p.freeze}[p.random.IntN(3)](joiner)
	}
}

func (w *world) victim() *broker {
	state := w.state()
	if state.Leader > 0 && w.chance(0.3) {
		return w.broker(state.Leader)
	}
	return w.broker(state.Replicas[w.random.IntN(len(state.Replicas))])
}

// kill keeps the page cache, and the controller may see the connection drop.
func (w *world) kill(p *process) {
	w.trace("broker %d is killed", p.id)
	p.exit()
	if w.chance(0.5) {
		w.send(p.id, controllerID, func() {
			if w.controller != nil {
				w.commit(w.controller.BrokerGone(w.input(), p.id, p.epoch))
			}
		})
	}
}

// mayDamage allows fewer than min.insync.replicas brokers to lose data at a time.
func (w *world) mayDamage(b *broker) bool {
	if !w.damaged[b] && len(w.damaged) >= w.minISR-1 {
		return false
	}
	w.damaged[b] = true
	w.seen[lostData]++
	return true
}

// forgetDamage ends the accounting once enough intact replicas are in sync again.
func (w *world) forgetDamage() {
	for b := range w.damaged {
		if !w.registered(b) {
			return
		}
	}
	if len(w.state().ISR) >= w.minISR {
		clear(w.damaged)
	}
}

func (w *world) cutPower(p *process) {
	if w.mayDamage(p.broker) {
		p.log.truncate(p.log.synced + w.random.Int64N(p.log.end()-p.log.synced+1))
		w.trace("broker %d loses power and keeps %d records", p.id, p.log.end())
	}
	w.kill(p)
}

func (w *world) wipe(p *process) {
	if w.mayDamage(p.broker) {
		w.trace("broker %d gets an empty disk", p.id)
		p.log, p.folder = modelLog{}, w.uuid()
	}
	w.kill(p)
}

// failDisk counts as a loss: the controller does not wait for a failed disk's records.
func (w *world) failDisk(p *process) {
	if !w.mayDamage(p.broker) {
		return
	}
	w.trace("broker %d's disk fails", p.id)
	p.diskFailed, p.leader, p.waiting = true, nil, nil
	w.after(w.upTo(6*time.Second), func() {
		if p.run == p {
			w.kill(p)
		}
	})
}

func (w *world) freeze(p *process) {
	p.frozenUntil = w.now.Add(w.upTo(4 * time.Second))
	w.trace("broker %d freezes for %v", p.id, p.frozenUntil.Sub(w.now))
}

// isolate cuts a broker off from the controller, the other brokers, or both.
func (w *world) isolate(p *process) {
	span, from := w.upTo(5*time.Second), w.random.IntN(3)
	for other := range int32(brokerCount + 1) {
		if from == 0 || (from == 1) == (other == controllerID) {
			w.cutFor(p.id, other, span)
			w.cutFor(other, p.id, span)
		}
	}
}

func (w *world) cutLink(p *process) {
	ends := []int32{p.id, w.random.Int32N(brokerCount + 1)}
	if w.chance(0.5) {
		slices.Reverse(ends)
	}
	w.cutFor(ends[0], ends[1], w.upTo(5*time.Second))
}

func (w *world) cutFor(from, to int32, span time.Duration) {
	w.trace("nothing gets from %d to %d for %v", from, to, span)
	w.network.cut[from][to] = true
	w.after(span, func() { w.network.cut[from][to] = false })
}

// heal ends the faults. Brokers restart by themselves, and one that still waits to
// hand over is stopped as its operator would.
func (w *world) heal() {
	w.trace("healing")
	w.healed, w.network = true, network{}
	for _, b := range w.brokers {
		if p := b.run; p != nil && p.leaving {
			w.after(2*time.Second, func() { p.do(p.stopCleanly) })
		}
	}
}
