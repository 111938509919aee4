// Package past is what a cluster in dev mode remembers from before its resets and
// restores, because clients that stayed connected remember it too.
//
// Past.mu is the only lock.
package past

import (
	"maps"
	"slices"
	"sync"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// epochGap also clears the epochs of topics that were deleted before a restore.
	epochGap = 100
	// keptHistories is through how many restores a consumer may sleep.
	keptHistories = 16
	maxTopics     = 100_000
)

// History lists the leader epochs of a log, the latest first.
type History []wire.EpochEnd

// Past is nil before the first restore.
type Past struct {
	firstEpoch int32
	histories  []map[metadata.PartitionID]History // the latest first

	mu     sync.Mutex
	topics map[string][16]byte // removed by a restore, and not created since
}

// Leave returns the past of a cluster that goes from one image to another. left
// holds the histories of the logs that it gives up.
func (p *Past) Leave(from, to *metadata.Image, left map[metadata.PartitionID]History) *Past {
	next := &Past{histories: []map[metadata.PartitionID]History{left}, topics: map[string][16]byte{}}
	if p != nil {
		next.firstEpoch = p.firstEpoch
		next.histories = append(next.histories, p.histories[:min(len(p.histories), keptHistories-1)]...)
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.topics) < maxTopics {
			maps.Copy(next.topics, p.topics)
		}
	}
	for topic := range from.Topics() {
		next.topics[topic.Name] = topic.ID
		next.passEpochs(topic)
	}
	for topic := range to.Topics() {
		delete(next.topics, topic.Name)
		next.passEpochs(topic)
	}
	next.firstEpoch += epochGap
	return next
}

func (p *Past) passEpochs(topic *metadata.Topic) {
	for _, partition := range topic.Partitions {
		p.firstEpoch = max(p.firstEpoch, partition.LeaderEpoch)
	}
}

// FirstEpoch is the leader epoch that partitions start in. It is above any that a
// client has seen, since clients ignore metadata with a lower one.
func (p *Past) FirstEpoch() int32 { return p.firstEpoch }

// TakeTopicID returns, once, the id of a topic that a restore removed. franz-go
// gives a topic up for good when its id changes.
func (p *Past) TakeTopicID(name string) (id [16]byte, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id, found = p.topics[name]
	delete(p.topics, name)
	return id, found
}

// EndOfEpoch tells a consumer that has read up to some record of an epoch how much
// of that is in the log today. present is the log's own answer, which holds only
// for epochs that led up to it. A snapshot may be from another line of descent.
func (p *Past) EndOfEpoch(id metadata.PartitionID, epoch int32, present func(epoch int32) (wire.EpochEnd, error)) (wire.EpochEnd, error) {
	end, err := present(epoch)
	if err != nil || end.Epoch == epoch || epoch >= p.firstEpoch {
		return end, err
	}
	for _, read := range p.upTo(id, epoch) {
		if end, err = present(read.Epoch); err != nil || end.Epoch == read.Epoch {
			return wire.EpochEnd{Epoch: read.Epoch, EndOffset: min(end.EndOffset, read.EndOffset)}, err
		}
	}
	return end, nil
}

// upTo returns an epoch and those that came before it in its log. The last is epoch
// 0 with no records, which any two logs share.
func (p *Past) upTo(id metadata.PartitionID, epoch int32) History {
	for _, logs := range p.histories {
		if i := slices.IndexFunc(logs[id], func(e wire.EpochEnd) bool { return e.Epoch == epoch }); i >= 0 {
			return slices.Concat(logs[id][i:], History{{}})
		}
	}
	return nil
}
