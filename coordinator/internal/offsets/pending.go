package offsets

import (
	"slices"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

// pending is an offset in a transaction that has not ended.
type pending struct {
	producerID int64
	commit     record.Commit
	// overtaken means that a commit later in the log has taken effect. This one
	// then never does, since compaction would keep only the later one.
	overtaken bool
}

// Unstable reports whether an open transaction has an offset for a partition.
func (t *Table) Unstable(p record.Partition) bool { return len(t.pending[p]) > 0 }

// CommitPending stores entries as part of a producer's transaction.
func (t *Table) CommitPending(s *shard.Step, producerID int64, producerEpoch int16, entries []Entry) error {
	var batch wire.BatchBuilder
	batch.SetProducer(producerID, producerEpoch, 0, true)
	var key, value []byte
	for i := range entries {
		key = record.AppendOffsetKey(key[:0], t.group, entries[i].Partition)
		value = record.AppendOffsetValue(value[:0], &entries[i].Commit)
		batch.Add(s.Now().UnixMilli(), key, value)
		if err := s.CheckSize(batch.Size()); err != nil {
			return err
		}
	}
	if err := s.WriteBatch(batch.Build()); err != nil {
		return err
	}
	for _, e := range entries {
		t.addPending(producerID, e.Partition, e.Commit)
	}
	return nil
}

// ReplayPending applies a value that was stored in a transaction.
func (t *Table) ReplayPending(producerID int64, p record.Partition, value []byte) error {
	c, err := record.ReadOffsetValue(value)
	if err == nil {
		t.addPending(producerID, p, c)
	}
	return err
}

func (t *Table) addPending(producerID int64, p record.Partition, c record.Commit) {
	if t.pending == nil {
		t.pending = make(map[record.Partition][]pending)
	}
	others := slices.DeleteFunc(t.pending[p], func(o pending) bool { return o.producerID == producerID })
	t.pending[p] = append(others, pending{producerID: producerID, commit: c})
}

// EndTransaction makes a producer's pending offsets take effect, or drops them.
func (t *Table) EndTransaction(producerID int64, commit bool) {
	for p, list := range t.pending {
		i := slices.IndexFunc(list, func(o pending) bool { return o.producerID == producerID })
		if i < 0 {
			continue
		}
		if commit && !list[i].overtaken {
			t.commits[p] = list[i].commit
			overtake(list[:i])
		}
		if len(list) == 1 {
			delete(t.pending, p)
		} else {
			t.pending[p] = slices.Delete(list, i, i+1)
		}
	}
}

func overtake(earlier []pending) {
	for i := range earlier {
		earlier[i].overtaken = true
	}
}
