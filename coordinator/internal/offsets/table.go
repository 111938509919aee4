// Package offsets keeps the committed offsets of a group, whatever its kind.
// A Table belongs to a shard's machine and takes no locks.
package offsets

import (
	"cmp"
	"sync"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Entry is a commit with its partition.
type Entry struct {
	Partition record.Partition
	Commit    record.Commit
}

// Table is one group's offsets.
type Table struct {
	group   string
	commits map[record.Partition]record.Commit
	pending map[record.Partition][]pending // in the order of the log
}

// NewTable returns an empty table.
func NewTable(group string) Table {
	return Table{group: group, commits: make(map[record.Partition]record.Commit)}
}

// Empty reports whether the table has no offset, committed or pending.
func (t *Table) Empty() bool { return len(t.commits) == 0 && len(t.pending) == 0 }

// Get returns a partition's offset.
func (t *Table) Get(p record.Partition) (record.Commit, bool) {
	c, ok := t.commits[p]
	return c, ok
}

// Sorted returns all offsets, by topic and partition.
func (t *Table) Sorted() []Entry {
	entries := make([]Entry, 0, len(t.commits))
	for p, c := range t.commits {
		entries = append(entries, Entry{p, c})
	}
	order.Sort(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Partition.Topic, b.Partition.Topic), cmp.Compare(a.Partition.Index, b.Partition.Index))
	})
	return entries
}

// Replay applies a stored value, or a tombstone if it is nil.
func (t *Table) Replay(p record.Partition, value []byte) error {
	if value == nil {
		t.forget(p)
		return nil
	}
	c, err := record.ReadOffsetValue(value)
	if err == nil {
		t.set(p, c)
	}
	return err
}

func (t *Table) set(p record.Partition, c record.Commit) {
	t.commits[p] = c
	overtake(t.pending[p])
}

func (t *Table) forget(p record.Partition) {
	delete(t.commits, p)
	delete(t.pending, p)
}

// scratch is room to encode the records of one commit.
type scratch struct {
	bytes   []byte
	records []shard.Record
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Commit stores all of the entries, or none if they are too large for a batch.
func (t *Table) Commit(s *shard.Step, entries []Entry) error {
	buf := scratches.Get().(*scratch)
	defer scratches.Put(buf)
	buf.bytes, buf.records = buf.bytes[:0], buf.records[:0]
	for i := range entries {
		key := len(buf.bytes)
		buf.bytes = record.AppendOffsetKey(buf.bytes, t.group, entries[i].Partition)
		value := len(buf.bytes)
		buf.bytes = record.AppendOffsetValue(buf.bytes, &entries[i].Commit)
		buf.records = append(buf.records, shard.Record{Key: buf.bytes[key:value], Value: buf.bytes[value:]})
		// A long group id repeated for many partitions would fill memory.
		if err := s.CheckSize(len(buf.bytes)); err != nil {
			return err
		}
	}
	if err := s.Write(buf.records...); err != nil {
		return err
	}
	for _, e := range entries {
		t.set(e.Partition, e.Commit)
	}
	return nil
}

// Delete removes a partition's offsets, pending ones too. Tombstones are written one
// by one, as a group may have more offsets than a batch can hold.
func (t *Table) Delete(s *shard.Step, p record.Partition) error {
	if _, ok := t.commits[p]; !ok && !t.Unstable(p) {
		return nil
	}
	if err := s.Write(shard.Record{Key: record.AppendOffsetKey(nil, t.group, p)}); err != nil {
		return err
	}
	t.forget(p)
	return nil
}

// DeleteAll removes every offset.
func (t *Table) DeleteAll(s *shard.Step) error {
	for p := range t.commits {
		if err := t.Delete(s, p); err != nil {
			return err
		}
	}
	for p := range t.pending {
		if err := t.Delete(s, p); err != nil {
			return err
		}
	}
	return nil
}

// DropDeletedTopics removes the offsets of topics that the image does not have,
// or has only as another topic of the same name.
func (t *Table) DropDeletedTopics(s *shard.Step, im *metadata.Image) error {
	for p, list := range t.pending {
		gone := func(c record.Commit) bool { return im.TopicByID(c.TopicID) == nil }
		if gone(list[len(list)-1].commit) && gone(t.commits[p]) {
			if err := t.Delete(s, p); err != nil {
				return err
			}
		}
	}
	for p, c := range t.commits {
		switch topic := im.Topic(p.Topic); {
		case topic != nil && c.TopicID == topic.ID:
		case topic != nil && c.TopicID == [16]byte{}:
			// Stored without an id: from now on it belongs to this topic.
			c.TopicID = topic.ID
			t.commits[p] = c
		case t.Unstable(p): // a tombstone would take the new topic's pending offset with it
		default:
			if err := t.Delete(s, p); err != nil {
				return err
			}
		}
	}
	return nil
}
