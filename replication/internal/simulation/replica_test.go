package simulation

import (
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication/internal/rules"
	"github.com/klamm-broker/klamm/wire"
)

const fetchTimeout = 500 * time.Millisecond

func (p *process) moment() rules.Moment {
	return rules.Moment{Now: p.now, MaxLag: p.settings.ReplicaLagTimeMax, Image: p.view, End: p.log.end(), HighWatermark: p.log.highWatermark}
}

func (p *process) append(value int, allReplicas bool) {
	if p.leader == nil || allReplicas && p.leader.UnderMinISR() {
		return
	}
	if allReplicas {
		p.waiting = append(p.waiting, p.log.end())
	}
	p.log.records = append(p.log.records, record{epoch: p.replica.LeaderEpoch, value: value})
	p.advance()
}

func (p *process) advance() {
	if p.leader.Grow(p.moment()) {
		p.seen[joined]++
		p.ambush()
		p.tellController()
	}
	p.setHighWatermark(p.leader.HighWatermark(p.moment()))
	for len(p.waiting) > 0 && p.waiting[0] < p.log.highWatermark {
		p.seen[acknowledged]++
		p.acks[p.waiting[0]] = p.log.records[p.waiting[0]]
		p.waiting = p.waiting[1:]
	}
}

func (p *process) setHighWatermark(offset int64) {
	if offset > p.log.highWatermark {
		p.checkCommitted(p.broker, offset)
		p.log.highWatermark = offset
	}
}

func (p *process) checkLag() {
	if p.leader == nil {
		return
	}
	if p.leader.Shrink(p.moment()) {
		p.seen[lagged]++
		p.tellController()
	}
	p.advance()
}

type fetchRequest struct {
	rules.Fetch
	leaderEpoch, lastEpoch int32
}

type fetchAnswer struct {
	refused       bool
	diverging     *wire.EpochEnd
	records       []record
	highWatermark int64
}

func (p *process) fetch() {
	if p.replica == nil || p.diskFailed || p.replica.Leader == p.id || p.replica.Leader == metadata.NoLeader ||
		p.now.Sub(p.fetchSent) < fetchTimeout {
		return
	}
	p.fetchID, p.fetchSent = p.fetchID+1, p.now
	id, to := p.fetchID, p.world.broker(p.replica.Leader).run
	req := fetchRequest{
		Fetch:       rules.Fetch{Replica: p.id, BrokerEpoch: p.epoch, End: p.log.end()},
		leaderEpoch: p.replica.LeaderEpoch, lastEpoch: p.log.lastEpoch(),
	}
	if to == nil {
		return
	}
	p.send(p.id, to.id, func() {
		to.do(func() {
			answer := to.serve(req)
			p.send(to.id, p.id, func() { p.do(func() { p.receive(id, answer) }) })
		})
	})
}

func (p *process) serve(req fetchRequest) fetchAnswer {
	if p.leader == nil || rules.CheckEpoch(req.leaderEpoch, p.replica.LeaderEpoch) != nil ||
		p.leader.Admit(req.Replica, req.BrokerEpoch, p.view) != nil {
		return fetchAnswer{refused: true}
	}
	diverging, err := rules.Divergence(history{&p.log, p.replica.LeaderEpoch}, req.lastEpoch, req.End)
	if err != nil {
		p.fail("leader %d cannot place broker %d's last epoch, %d", p.id, req.Replica, req.lastEpoch)
	}
	if diverging != nil {
		return fetchAnswer{diverging: diverging}
	}
	p.leader.Fetched(req.Fetch, p.moment())
	p.advance()
	end := min(p.log.end(), req.End+1+p.random.Int64N(8))
	return fetchAnswer{records: p.log.records[req.End:end], highWatermark: p.log.highWatermark}
}

func (p *process) receive(id int, answer fetchAnswer) {
	if id != p.fetchID || p.replica == nil || p.diskFailed {
		return
	}
	p.fetchID, p.fetchSent = p.fetchID+1, time.Time{}
	switch {
	case answer.refused:
	case answer.diverging != nil:
		offset := rules.TruncationPoint(history{&p.log, -1}, *answer.diverging)
		p.trace("broker %d truncates from %d to %d", p.id, p.log.end(), offset)
		if offset >= p.log.end() {
			p.fail("broker %d diverges, yet keeps all its %d records", p.id, p.log.end())
		}
		p.seen[truncated]++
		p.log.truncate(offset)
		p.checkElectable()
	default:
		p.log.records = append(p.log.records, answer.records...)
		p.setHighWatermark(min(answer.highWatermark, p.log.end()))
	}
}
