package seed

import (
	"errors"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/wire"
)

// Check refuses what nodes with these settings could not take, before any has started.
// It also fills in their defaults.
func (s *Seed) Check(nodes []*config.Node) error {
	first := nodes[0]
	if !first.IsBroker {
		return errors.New("seed.file needs a node with the broker role")
	}
	whole := len(nodes) > 1 || node.IsLone(first)
	for _, t := range s.topics {
		switch {
		case slices.ContainsFunc(first.CreateTopics, func(other config.TopicSpec) bool { return other.Name == t.spec.Name }):
			return t.at.errorf("topic %q is also named by --topic or create.topics; keep one of the two", t.spec.Name)
		case !whole && len(t.listed) > 0:
			return t.at.errorf("records can be seeded only when all brokers run in one process")
		case whole && int(t.spec.Replicas) > len(nodes) && !first.LowerReplicationFactor:
			return t.replicasAt.errorf("%d replicas need as many brokers, and the cluster has %d", t.spec.Replicas, len(nodes))
		}
	}
	return s.checkAgainst(first.Broker(nil, nil))
}

func (s *Seed) checkAgainst(settings *config.Broker) error {
	partitions := 0
	for _, t := range s.topics {
		if err := t.deal(settings.NumPartitions); err != nil {
			return err
		}
		if partitions += int(t.spec.Partitions); partitions > settings.Limits.Partitions {
			return t.at.errorf("the seed has more partitions than max.partitions, which is %d", settings.Limits.Partitions)
		}
		if err := t.checkRecords(settings.Topic(t.spec.Configs)); err != nil {
			return err
		}
	}
	for _, g := range s.groups {
		if err := settings.ValidateGroup(g.configs); err != nil {
			return g.at.errorf("%w", err)
		}
	}
	return nil
}

func (t *topic) checkRecords(settings *config.Topic) error {
	now := time.Now().UnixMilli()
	for _, records := range t.records {
		for run := range inBatches(records, settings) {
			if _, err := newBatch(run, settings, now); err != nil {
				return blame(run, err)
			}
		}
	}
	return nil
}

// blame names the record for which a batch was refused.
func blame(run []record, err error) error {
	if refusal, ok := errors.AsType[*wire.Error](err); ok && len(refusal.Records) > 0 {
		return run[refusal.Records[0].Index].at.errorf("%s", refusal.Records[0].Message)
	}
	return run[0].at.errorf("%w", err)
}
