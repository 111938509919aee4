package replication

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/wire"
)

// ErrOvertaken says that a marker came between a guard and its write. The write
// would open a transaction that its coordinator may no longer know.
var ErrOvertaken = errors.New("a marker has overtaken the write")

// Guard is taken before a coordinator is asked whether a partition is in a
// producer's transaction. The answer is good for as long as the guard holds.
type Guard struct {
	// Open means that the transaction has written here, so there is no need to ask.
	Open bool
	// Stranger means that the log has no sequence to check the producer's against.
	Stranger bool

	partition  *Partition
	producerID int64
	epoch      int16
	tenure     uint32
	end        int64
}

// Guard begins a transactional write. It refuses an epoch that the producer has left behind.
func (p *Partition) Guard(producerID int64, epoch int16) (Guard, error) {
	p.mu.Lock()
	defer p.unlock()
	bounds, err := p.leaderBounds()
	if err != nil {
		return Guard{}, err
	}
	s, err := p.log.Standing(producerID)
	if err != nil {
		return Guard{}, err
	}
	if s.Known && epoch < s.Epoch {
		return Guard{}, wire.Errorf(kerr.InvalidProducerEpoch, "producer %d sent epoch %d, but has reached epoch %d", producerID, epoch, s.Epoch)
	}
	return Guard{
		Open: s.InTransaction && s.Epoch == epoch, Stranger: !s.Known,
		partition: p, producerID: producerID, epoch: epoch, tenure: p.tenure, end: bounds.End,
	}, nil
}

// Holds reports whether Append would pass the guard. It is for a caller that itself keeps
// markers away until it has written.
func (g Guard) Holds() bool {
	g.partition.mu.Lock()
	defer g.partition.unlock()
	return g.check() == nil
}

// Append is Partition.Append if the guard holds.
func (g Guard) Append(b wire.Batch, allReplicas bool) (Appended, error) {
	g.partition.mu.Lock()
	defer g.partition.unlock()
	if err := g.check(); err != nil {
		return Appended{}, err
	}
	return g.partition.append(b, allReplicas, log.FromClient)
}

func (g Guard) check() error {
	p := g.partition
	if err := p.lead(); err != nil {
		return err
	}
	if p.tenure != g.tenure {
		return kerr.NotLeaderForPartition
	}
	s, err := p.log.Standing(g.producerID)
	if s.Known && s.LastOffset >= g.end && (!s.InTransaction || s.Epoch != g.epoch) {
		return ErrOvertaken
	}
	return err
}

// AppendMarker ends a transaction here. raisesEpoch says that the marker is of
// transaction version 2.
func (p *Partition) AppendMarker(marker wire.Batch, raisesEpoch bool) (Appended, error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.lead(); err != nil {
		return Appended{}, err
	}
	if raisesEpoch {
		return p.append(marker, true, log.FromCoordinatorV2)
	}
	return p.append(marker, true, log.FromCoordinator)
}

// Producers lists the producers that this replica knows, whether it leads or not.
func (p *Partition) Producers() ([]log.ProducerState, error) {
	p.mu.Lock()
	defer p.unlock()
	if err := p.serve(-1, false); err != nil {
		return nil, err
	}
	return p.log.Producers(), nil
}
