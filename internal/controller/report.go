package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

// logEnd is where a replica's log ended while its partition had no leader.
type logEnd struct {
	leaderEpoch int32
	recordEpoch int32
	offset      int64
}

// takeReports hears of replicas on failed disks, and of log ends. A report
// that is out of date is passed over: the broker repeats it while it matters.
func (b *batch) takeReports(req *peer.ReplicaReportRequest) (kmsg.Response, error) {
	if _, err := b.registered(req.BrokerID, req.BrokerEpoch); err != nil {
		return nil, err
	}
	s := b.session(req.BrokerID)
	for _, r := range req.Replicas {
		t, p := b.Image.Partition(metadata.PartitionID{TopicID: r.TopicID, Index: r.Partition})
		if p == nil || !slices.Contains(p.Replicas, req.BrokerID) {
			continue
		}
		d := b.draft(t, r.Partition)
		if r.Failed {
			d.distrust(req.BrokerID)
			d.Offline = with(d.Offline, req.BrokerID)
		} else if d.AwaitsLogEnds() && r.LeaderEpoch == d.LeaderEpoch {
			if s.logEnds == nil {
				s.logEnds = make(map[metadata.PartitionID]logEnd)
			}
			s.logEnds[d.id] = logEnd{r.LeaderEpoch, r.LastRecordEpoch, r.EndOffset}
		}
		d.commit()
	}
	return new(peer.ReplicaReportResponse), nil
}

// logEnd returns what a replica reported in this leader epoch and in its
// broker's present run. Without a report it sorts before every log.
func (d *draft) logEnd(id int32) (logEnd, bool) {
	if s := d.b.c.sessions[id]; s != nil {
		if end, found := s.logEnds[d.id]; found && end.leaderEpoch == d.LeaderEpoch {
			return end, true
		}
	}
	return logEnd{recordEpoch: -1, offset: -1}, false
}

func (d *draft) forgetLogEnds() {
	for _, id := range d.before.Replicas {
		if s := d.b.c.sessions[id]; s != nil {
			delete(s.logEnds, d.id)
		}
	}
}
