package controller

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	preferredElection = 0
	uncleanElection   = 1
)

// At most maxRebalanceMoves leaderships move at once, a pause apart, so that
// clients are not all redirected in the same instant.
const (
	maxRebalanceMoves = 1000
	rebalancePause    = 100 * time.Millisecond
)

func (b *batch) electLeaders(req *kmsg.ElectLeadersRequest) (kmsg.Response, error) {
	elect := (*draft).electPreferred
	switch req.ElectionType {
	case preferredElection:
	case uncleanElection:
		elect = (*draft).electUncleanly
	default:
		return nil, wire.Errorf(kerr.InvalidRequest, "election type %d is unknown", req.ElectionType)
	}
	topics, all := req.Topics, req.Topics == nil
	if all {
		for t := range b.Image.Topics() {
			topics = append(topics, kmsg.ElectLeadersRequestTopic{Topic: t.Name, Partitions: indexes(t)})
		}
	}
	resp := kmsg.NewPtrElectLeadersResponse()
	for _, topic := range topics {
		answers := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			d, err := b.draftOf(topic.Topic, index)
			if err == nil {
				err = elect(d)
			}
			if !all || !errors.Is(err, kerr.ElectionNotNeeded) {
				answers.Partitions = append(answers.Partitions, electionAnswer(index, err))
			}
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return resp, nil
}

func electionAnswer(index int32, err error) kmsg.ElectLeadersResponseTopicPartition {
	return kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
}

func indexes(t *metadata.Topic) []int32 {
	all := make([]int32, len(t.Partitions))
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

func (d *draft) electPreferred() error {
	preferred := d.Replicas[0]
	if d.Leader == preferred {
		return wire.Errorf(kerr.ElectionNotNeeded, "the preferred replica leads already")
	}
	if !canReturnToPreferred(d.b.Image, &d.Partition) {
		return wire.Errorf(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not in sync", preferred)
	}
	d.Leader = preferred
	d.commit()
	return nil
}

func (d *draft) electUncleanly() error {
	if d.Leader != metadata.NoLeader {
		return wire.Errorf(kerr.ElectionNotNeeded, "the partition has a leader")
	}
	d.unclean = true
	d.commit()
	if d.Leader == metadata.NoLeader {
		return wire.Errorf(kerr.EligibleLeadersNotAvailable, "no replica is in service")
	}
	return nil
}

// rebalanceLeaders returns leaderships to preferred replicas if that is due,
// and says when it is due next.
func (b *batch) rebalanceLeaders() time.Time {
	interval := b.Settings.LeaderImbalanceCheckInterval
	if due := b.c.rebalanced.Add(interval); due.After(b.Now) {
		return due
	}
	moves := 0
	b.revisit(func(p *metadata.Partition) bool {
		return moves < maxRebalanceMoves && canReturnToPreferred(b.Image, p)
	}, func(d *draft) {
		d.Leader = d.Replicas[0]
		moves++
	})
	b.c.rebalanced = b.Now
	if moves == maxRebalanceMoves {
		b.c.rebalanced = b.Now.Add(rebalancePause - interval)
	}
	return b.c.rebalanced.Add(interval)
}
