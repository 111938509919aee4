package simulation

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/replication/internal/rules"
)

// broker is a machine: its disk, and the process that runs on it, if any.
type broker struct {
	*world
	id         int32
	folder     [16]byte
	cleanEpoch int64
	log        modelLog
	run        *process
}

// process is what a broker forgets when it stops.
type process struct {
	*broker
	incarnation [16]byte
	epoch       int64 // -1 until registered
	leaving     bool
	diskFailed  bool

	frozenUntil, proposalsHeldUntil time.Time

	view    *metadata.Image     // nil until one holds the registration
	replica *metadata.Partition // nil unless hosted here
	leader  *rules.Leader
	waiting []int64 // offsets of produces that await their acknowledgement

	fetchID   int
	fetchSent time.Time // zero once answered
}

func (b *broker) start() {
	if b.run != nil {
		return
	}
	b.trace("broker %d starts with %d records", b.id, b.log.end())
	p := &process{broker: b, incarnation: b.uuid(), epoch: -1}
	b.run, b.log.highWatermark = p, b.log.checkpoint
	registration := &kmsg.BrokerRegistrationRequest{
		BrokerID: b.id, ClusterID: clusterID, IncarnationID: p.incarnation,
		Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "broker", Port: uint16(b.id)}},
		LogDirs:   [][16]byte{b.folder}, PreviousBrokerEpoch: b.cleanEpoch,
	}
	b.cleanEpoch = -1
	p.repeat(b.settings.BrokerHeartbeatInterval, func() {
		if p.epoch < 0 {
			p.register(registration)
		} else {
			p.heartbeat()
			p.tellController()
		}
	})
	p.repeat(rules.CheckInterval(b.settings.ReplicaLagTimeMax), p.checkLag)
	p.repeat(60*time.Millisecond, p.fetch)
	p.repeat(4*time.Second, b.log.sync)
}

// do runs a step of the process, once it is not frozen and unless it is dead.
func (p *process) do(step func()) {
	switch {
	case p.run != p:
	case p.frozenUntil.After(p.now):
		p.after(p.frozenUntil.Sub(p.now)+p.upTo(time.Millisecond), func() { p.do(step) })
	default:
		step()
	}
}

func (p *process) repeat(interval time.Duration, step func()) {
	var tick, tickUnlessFrozen func()
	tickUnlessFrozen = func() { p.do(tick) }
	tick = func() {
		step()
		p.after(interval, tickUnlessFrozen)
	}
	p.after(p.upTo(interval), tickUnlessFrozen)
}

func (p *process) call(req kmsg.Request, answered func(kmsg.Response)) {
	p.send(p.id, controllerID, func() {
		if resp := p.handle(req); resp != nil && answered != nil {
			p.send(controllerID, p.id, func() { p.do(func() { answered(resp) }) })
		}
	})
}

func (p *process) register(req *kmsg.BrokerRegistrationRequest) {
	p.call(req, func(r kmsg.Response) {
		if resp := r.(*kmsg.BrokerRegistrationResponse); resp.ErrorCode == 0 && p.epoch < 0 {
			p.epoch = resp.BrokerEpoch
			p.offer(p.image())
		}
	})
}

func (p *process) heartbeat() {
	req := &kmsg.BrokerHeartbeatRequest{BrokerID: p.id, BrokerEpoch: p.epoch, CurrentMetadataOffset: -1, WantShutdown: p.leaving}
	if p.view != nil {
		req.CurrentMetadataOffset = int64(p.view.Index())
	}
	p.call(req, func(r kmsg.Response) {
		if r.(*kmsg.BrokerHeartbeatResponse).ShouldShutdown {
			p.stopCleanly()
		}
	})
	p.offer(p.image()) // as Raft repeats what was lost
}

func (p *process) stopCleanly() {
	p.trace("broker %d stops cleanly", p.id)
	if !p.diskFailed {
		p.log.sync()
		p.cleanEpoch = p.epoch
	}
	p.exit()
}

func (p *process) exit() {
	p.run = nil
	p.after(p.upTo(4*time.Second), p.start)
}

// offer sends an image, which may come late or never.
func (b *broker) offer(image *metadata.Image) {
	if p := b.run; p != nil && p.view != image {
		b.send(controllerID, b.id, func() { p.do(func() { p.apply(image) }) })
	}
}

func (p *process) apply(image *metadata.Image) {
	self := image.Broker(p.id)
	if p.epoch < 0 || self == nil || self.Epoch < p.epoch || p.view != nil && image.Index() <= p.view.Index() {
		return
	}
	if self.Epoch > p.epoch { // a late registration of an earlier run took the id
		p.trace("broker %d finds its id taken", p.id)
		p.exit()
		return
	}
	p.view = image
	_, state := image.Partition(p.partition)
	if state == nil || !slices.Contains(state.Replicas, p.id) {
		p.replica, p.leader, p.waiting = nil, nil, nil
		p.log = modelLog{}
		return
	}
	newEpoch := p.replica == nil || p.replica.LeaderEpoch != state.LeaderEpoch
	p.replica = state
	switch {
	case state.Leader != p.id || p.diskFailed:
		p.leader, p.waiting = nil, nil
	case newEpoch:
		p.trace("broker %d leads epoch %d from offset %d", p.id, state.LeaderEpoch, p.log.end())
		p.leader = rules.NewLeader(state, p.minISR, p.log.end(), p.now)
	default:
		p.leader.Update(state, p.minISR, p.now)
	}
	if newEpoch {
		p.fetchID, p.fetchSent = p.fetchID+1, time.Time{}
	}
	if p.leader != nil {
		p.advance()
	}
}

// tellController repeats the pending proposal or the report that is owed.
func (p *process) tellController() {
	switch {
	case p.replica == nil:
	case p.leader != nil && p.leader.Pending() != nil:
		req := &kmsg.AlterPartitionRequest{BrokerID: p.id, BrokerEpoch: p.epoch, Topics: []kmsg.AlterPartitionRequestTopic{{
			TopicID: p.partition.TopicID, Partitions: []kmsg.AlterPartitionRequestTopicPartition{p.leader.Pending().Request(0)},
		}}}
		p.after(max(0, p.proposalsHeldUntil.Sub(p.now)), func() { p.call(req, nil) })
	case p.diskFailed && !slices.Contains(p.replica.Offline, p.id),
		!p.diskFailed && p.replica.AwaitsLogEnds() && slices.Contains(p.replica.LastKnownELR, p.id):
		p.call(&peer.ReplicaReportRequest{BrokerID: p.id, BrokerEpoch: p.epoch, Replicas: []peer.ReplicaReport{{
			TopicID: p.partition.TopicID, LeaderEpoch: p.replica.LeaderEpoch,
			Failed: p.diskFailed, LastRecordEpoch: p.log.lastEpoch(), EndOffset: p.log.end(),
		}}}, nil)
	}
}
