package snapshot

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/past"
	"github.com/klamm-broker/klamm/wire"
)

// What ListOffset takes to give a log's own bounds, whatever is committed.
const (
	latestOffset   = -1
	earliestOffset = -2
	debuggerID     = -2
)

var errEnough = errors.New("the rest of the log is not wanted")

// A source is a partition's log on its leader, with its bounds at one moment.
type source struct {
	topic      string
	id         metadata.PartitionID
	epoch      int32
	start, end int64
	replicas   *replication.Manager
	partition  *replication.Partition
}

func (s source) String() string { return fmt.Sprintf("%s-%d", s.topic, s.id.Index) }

// findSource fails unless one of nodes leads the partition as image says.
func findSource(nodes []*node.Node, topic *metadata.Topic, index int) (s source, err error) {
	state := topic.Partitions[index]
	s = source{topic: topic.Name, id: metadata.PartitionID{TopicID: topic.ID, Index: int32(index)}, epoch: state.LeaderEpoch}
	i := slices.IndexFunc(nodes, func(n *node.Node) bool { return n.Config.ID == state.Leader })
	if i < 0 {
		return s, errors.New("it has no leader; restart or heal its brokers")
	}
	s.replicas = nodes[i].Broker().Replicas
	if s.partition, err = s.replicas.Partition(s.id); err != nil {
		return s, err
	}
	if s.start, err = s.offset(earliestOffset); err == nil {
		s.end, err = s.offset(latestOffset)
	}
	return s, err
}

func (s source) offset(which int64) (int64, error) {
	found, err := s.partition.ListOffset(replication.OffsetQuery{Timestamp: which, CurrentLeaderEpoch: s.epoch, ReplicaID: debuggerID})
	return found.Offset, err
}

// scan visits the batches within the bounds.
func (s source) scan(visit func(wire.Batch) error) error {
	leadership, err := s.replicas.Leadership(s.id, s.epoch)
	if err != nil {
		return err
	}
	err = leadership.Replay(func(b wire.Batch) error {
		if b.BaseOffset() >= s.end {
			return errEnough
		}
		return visit(b)
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s source) history() (history past.History) {
	for epoch := s.epoch; epoch >= 0; {
		end, err := s.partition.EndOfEpoch(s.epoch, epoch)
		if err != nil || end.EndOffset <= s.start {
			break
		}
		history, epoch = append(history, end), end.Epoch-1
	}
	return history
}

// Legacy is what a restore keeps of the state that it replaces, for the sake of
// clients that stay connected.
type Legacy struct {
	Image     *metadata.Image
	Histories map[metadata.PartitionID]past.History
	// transactions holds the latest record of each transactional id, by partition. A
	// producer whose id and epoch the coordinator had forgotten could not go on.
	transactions map[int32][]wire.Batch
}

// TakeLegacy passes over logs that cannot be read, so that a broken cluster can be reset.
func TakeLegacy(image *metadata.Image, nodes []*node.Node) Legacy {
	l := Legacy{Image: image, Histories: map[metadata.PartitionID]past.History{}, transactions: map[int32][]wire.Batch{}}
	for topic := range image.Topics() {
		for index := range topic.Partitions {
			switch s, err := findSource(nodes, topic, index); {
			case err != nil || s.end == 0:
			case topic.Name == metadata.TransactionsTopic:
				l.transactions[s.id.Index] = s.compacted()
			case !metadata.IsInternalTopic(topic.Name):
				l.Histories[s.id] = s.history()
			}
		}
	}
	return l
}

// withoutPartitions keeps a transaction that is open or ending from putting its markers
// in the restored logs, which have none of its records.
func withoutPartitions(record []byte) []byte {
	var state kmsg.TxnMetadataValue
	if state.ReadFrom(record) != nil || len(state.Topics) == 0 {
		return record
	}
	state.Topics = state.Topics[:0]
	return state.AppendTo(nil)
}

// compacted returns a log of the latest record for each transactional id, from offset 0 on.
func (s source) compacted() (batches []wire.Batch) {
	latest := map[string]wire.Batch{}
	_ = s.scan(func(b wire.Batch) error { // what could be read is better than nothing
		for r, err := range b.Records() {
			if err != nil {
				return err
			}
			if delete(latest, string(r.Key)); r.Value != nil {
				var builder wire.BatchBuilder
				builder.Add(r.Timestamp, r.Key, withoutPartitions(r.Value))
				latest[string(r.Key)] = builder.Build()
			}
		}
		return nil
	})
	for offset, key := range slices.Sorted(maps.Keys(latest)) {
		latest[key].SetBaseOffset(int64(offset))
		latest[key].SetLeaderEpoch(0)
		batches = append(batches, latest[key])
	}
	return batches
}
