package controller

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// ticksPerSession is how often the controller looks at the clock, at the
// least, within a session timeout. It tells a stall by a missed look.
const ticksPerSession = 6

// A session is what this controller has heard from one run of a broker.
type session struct {
	heard      time.Time // zero once the process is known to be gone
	seenDead   bool      // fenced as dead, and no heartbeat has come since
	handoverAt uint64    // an index at or before the move of its leaderships
	logEnds    map[metadata.PartitionID]logEnd
}

// session returns a registered broker's session. One that was unfenced under
// the former controller counts as heard from when this term began.
func (b *batch) session(id int32) *session {
	s := b.c.sessions[id]
	if s == nil {
		s = new(session)
		if !b.Image.Broker(id).Fenced {
			s.heard = b.c.started
		}
		b.c.sessions[id] = s
	}
	return s
}

func (b *batch) sessionEnd(id int32) time.Time {
	return b.session(id).heard.Add(b.Settings.BrokerSessionTimeout)
}

// LastHeard dates a broker's session back to at, unless this controller has
// heard from it. A new controller knows how long its forerunner has been silent.
func (c *Controller) LastHeard(id int32, at time.Time) {
	if s := c.sessions[id]; s == nil {
		c.sessions[id] = &session{heard: at}
	} else if s.heard.Equal(c.started) {
		s.heard = at
	}
}

// BrokerGone fences a broker whose process is known to be dead, unless it has registered again.
func (c *Controller) BrokerGone(in Input, id int32, epoch int64) []metadata.Record {
	b := c.begin(in)
	if broker, err := b.registered(id, epoch); err == nil {
		s := b.session(id)
		s.heard, s.seenDead = time.Time{}, s.seenDead || !broker.Fenced
		b.fence(*broker)
	}
	return b.records
}

// forgiveStall stops the sessions' clocks for the time that the controller
// itself was not listening.
func (c *Controller) forgiveStall(in Input) {
	stall := in.Now.Sub(c.awake) - 2*in.Settings.BrokerSessionTimeout/ticksPerSession
	c.awake = in.Now
	if stall <= 0 {
		return
	}
	c.started = c.started.Add(stall)
	for _, s := range c.sessions {
		if !s.heard.IsZero() {
			s.heard = s.heard.Add(stall)
		}
	}
}

// expireSessions fences the silent brokers and returns when to look again.
func (b *batch) expireSessions() time.Time {
	next := b.Now.Add(b.Settings.BrokerSessionTimeout / ticksPerSession)
	var silent []metadata.Broker
	for _, broker := range b.Image.Brokers() {
		if broker.Fenced {
			continue
		}
		if end := b.sessionEnd(broker.ID); end.After(b.Now) {
			next = earlier(next, end)
		} else {
			silent = append(silent, *broker)
		}
	}
	b.fence(silent...)
	return next
}

// fence takes brokers out of service all at once, so that none of them
// inherits a leadership from another and all stay eligible if the ISR empties.
func (b *batch) fence(brokers ...metadata.Broker) {
	var ids []int32
	for _, broker := range brokers {
		if !broker.Fenced {
			broker.Fenced = true
			b.stage(metadata.BrokerRecord{Broker: broker})
			ids = append(ids, broker.ID)
		}
	}
	if len(ids) > 0 {
		b.revisit(hostedBy(ids...), nil)
	}
}

func (b *batch) heartbeat(req *kmsg.BrokerHeartbeatRequest) (kmsg.Response, error) {
	broker, err := b.registered(req.BrokerID, req.BrokerEpoch)
	if err != nil {
		return nil, err
	}
	applied := uint64(max(req.CurrentMetadataOffset, 0))
	resp := kmsg.NewPtrBrokerHeartbeatResponse()
	resp.IsCaughtUp = applied >= broker.RegisteredAt
	s := b.session(broker.ID)
	if s.seenDead { // This one may have been sent before the death. A broker that lives sends another.
		s.seenDead, resp.IsFenced = false, true
		return resp, nil
	}
	s.heard = b.Now
	switch {
	case req.WantShutdown || broker.ShuttingDown:
		resp.ShouldShutdown = b.shutDown(*broker, applied)
	case req.WantFence:
		b.fence(*broker)
	case broker.Fenced && resp.IsCaughtUp:
		unfenced := *broker
		unfenced.Fenced = false
		b.stage(metadata.BrokerRecord{Broker: unfenced})
		b.revisit(hostedBy(broker.ID), nil)
	}
	resp.IsFenced = b.Image.Broker(broker.ID).Fenced
	return resp, nil
}

// shutDown moves a broker's leaderships away and reports whether it may leave.
// If any moved, that is once it has seen them go, and so has pointed its
// waiting clients to the new leaders. Partitions that nobody else can take do
// not hold it back.
func (b *batch) shutDown(broker metadata.Broker, applied uint64) bool {
	s := b.session(broker.ID)
	if !broker.ShuttingDown {
		broker.ShuttingDown = true
		b.stage(metadata.BrokerRecord{Broker: broker})
		b.revisit(hostedBy(broker.ID), nil)
		for id, p := range b.changed {
			if _, before := b.Image.Partition(id); before.Leader != p.Leader {
				s.handoverAt = b.Image.Index() + 1
			}
		}
	}
	if !broker.Fenced && applied < s.handoverAt {
		return false
	}
	s.heard = time.Time{}
	b.fence(broker)
	return true
}
