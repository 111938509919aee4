package log

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/klamm-broker/klamm/wire"
)

// model drives a log with random steps, and knows what it must hold by keeping every
// batch. A step notes what it may do before it acts, so the model stays true when
// the step fails.
type model struct {
	*fixture
	pick func(n int) int

	batches   []wire.Batch // since the last reset, deleted ones too
	base      int64
	epoch     int32
	flushed   int64 // the log must reach this far after a power cut
	deleted   int64 // and must not start below this
	resetting bool
}

func modelSettings(compact bool, flushMessages int64) func(*fixture) {
	return func(f *fixture) {
		f.dirs = []string{"/a", "/b"}
		f.cfg.SegmentBytes, f.cfg.FlushMessages = 1500, flushMessages
		if f.cfg.Compact, f.cfg.Delete = compact, !compact; compact {
			f.cfg.DeleteRetention, f.settings.LogCleanerDedupeBufferSize = time.Second, 6*keySlotSize
		} else {
			f.cfg.RetentionBytes = 3000
		}
	}
}

func (m *model) end() int64 {
	if len(m.batches) == 0 {
		return m.base
	}
	return m.batches[len(m.batches)-1].LastOffset() + 1
}

// cut keeps the batches below an offset.
func (m *model) cut(offset int64) {
	m.batches = slices.DeleteFunc(m.batches, func(b wire.Batch) bool { return b.LastOffset() >= offset })
}

func (m *model) step() error {
	bounds, err := m.log.Bounds()
	if err != nil {
		return err
	}
	between := func(low, high int64) int64 { return low + int64(m.pick(int(high-low)+1)) }
	m.log.AllowRemovalBelow(math.MaxInt64)
	switch n := m.pick(100); {
	case n < 55:
		return m.produce()
	case n < 60:
		m.epoch++
		return m.log.BeginEpoch(m.epoch)
	case n < 74:
		m.log.AdvanceHighWatermark(m.boundary(between(bounds.HighWatermark, bounds.End+2)))
	case n < 79:
		slice, err := m.log.Read(between(bounds.Start, bounds.End), ReadOptions{MaxBytes: 1000})
		slice.Records.Release()
		return err
	case n < 84 && m.cfg.Compact:
		return m.truncate(between(max(bounds.HighWatermark, m.log.CleanedTo()), bounds.End))
	case n < 84:
		return m.truncate(between(max(bounds.Start, bounds.End-12), bounds.End))
	case n < 87 && !m.cfg.Compact:
		return m.deleteBefore(between(bounds.Start, bounds.HighWatermark))
	case n < 88:
		return m.reset(int64(m.pick(100)))
	case n < 90:
		return m.store.Move(testID, m.dirs[m.pick(2)])
	case n < 95:
		m.pass(10 * time.Millisecond)
	default:
		m.pass(61 * time.Second)
		if tryLoad(m.log) == nil && m.log.syncedTo == m.end() {
			m.flushed = m.end()
		}
	}
	return nil
}

// boundary is the end of the last batch below an offset.
func (m *model) boundary(offset int64) int64 {
	for _, b := range slices.Backward(m.batches) {
		if b.LastOffset() < offset {
			return b.LastOffset() + 1
		}
	}
	return m.base
}

func (m *model) produce() error {
	s, b := sender{id: int64(m.pick(4)) - 1}, wire.Batch(nil)
	open := false
	for _, p := range m.replay().producers {
		if p.ID == s.id {
			s.epoch, s.sequence, open = p.Epoch, p.LastSequence+1, p.TransactionStart >= 0
		}
	}
	s.transactional = s.id > 0
	if !open && s.id >= 0 && m.pick(8) == 0 {
		s.epoch, s.sequence = s.epoch+1, 0
	}
	if open && m.pick(3) > 0 {
		b = s.marker(m.pick(2) == 0)
	} else {
		records := make([]string, 1+m.pick(3))
		for i := range records {
			records[i] = fmt.Sprintf("k%d=%s", m.pick(7), strings.Repeat(fmt.Sprint(m.end()%10), m.pick(4)*50))
		}
		b = s.batchAt(nowMillis()+int64(m.pick(50)), records...)
	}
	b.SetBaseOffset(m.end())
	b.SetLeaderEpoch(m.epoch)
	m.batches = append(m.batches, b)
	var err error
	if m.pick(4) == 0 {
		err = m.log.AppendReplicated(b, m.epoch)
	} else {
		_, err = m.log.Append(bytes.Clone(b), m.epoch, originOf(b))
	}
	if err == nil && m.cfg.FlushMessages == 1 {
		m.flushed = m.end()
	}
	return err
}

func (m *model) truncate(offset int64) error {
	end := m.boundary(offset)
	m.flushed, m.deleted = min(m.flushed, end), min(m.deleted, end)
	m.resetting = end < m.bounds().Start
	if err := m.log.TruncateTo(offset); err != nil {
		return err
	}
	m.cut(offset)
	m.resetting = false
	m.epoch++
	return nil
}

func (m *model) deleteBefore(offset int64) error {
	err := m.log.DeleteBefore(offset)
	if err == nil {
		m.deleted = offset
	}
	return err
}

func (m *model) reset(start int64) error {
	m.flushed, m.deleted, m.resetting = 0, 0, true
	err := m.log.ResetTo(start)
	if err == nil {
		m.batches, m.base, m.flushed, m.deleted, m.resetting = nil, start, start, start, false
	}
	return err
}

// replayed is what follows from the model's batches, worked out the long way.
type replayed struct {
	producers []ProducerState
	markers   map[int64]int64 // of each transactional batch that has one
	aborted   map[int64]bool
}

func (m *model) replay() replayed {
	r := replayed{markers: map[int64]int64{}, aborted: map[int64]bool{}}
	states, pending := map[int64]ProducerState{}, map[int64][]int64{}
	for _, b := range m.batches {
		id := b.ProducerID()
		if id < 0 {
			continue
		}
		p := cmp.Or(states[id], ProducerState{ID: id, CoordinatorEpoch: -1})
		p.Epoch, p.LastTimestamp, p.TransactionStart = b.ProducerEpoch(), b.MaxTimestamp(), -1
		if b.IsControl() {
			marker, _ := b.Marker()
			for _, offset := range pending[id] {
				r.markers[offset], r.aborted[offset] = b.BaseOffset(), !marker.Commit
			}
			p.CoordinatorEpoch, pending[id] = marker.CoordinatorEpoch, nil
		} else if p.LastSequence = b.LastSequence(); b.IsTransactional() {
			pending[id] = append(pending[id], b.BaseOffset())
			p.TransactionStart = pending[id][0]
		}
		states[id] = p
	}
	for _, id := range slices.Sorted(maps.Keys(states)) {
		r.producers = append(r.producers, states[id])
	}
	return r
}

// verifyPrefix accepts the loss of whatever was not flushed.
func (m *model) verifyPrefix() {
	m.t.Helper()
	b := m.bounds()
	// A reset that was cut short leaves nothing, or a prefix; of a compacted log, one
	// that lacks what later records displaced.
	if m.resetting && (b.Start == b.End || m.cfg.Compact) {
		m.must(m.reset(b.Start))
	}
	if m.resetting = false; b.End < m.flushed || b.Start < m.deleted {
		m.t.Fatalf("the log has %+v, but was flushed to %d and deleted to %d\n%s", b, m.flushed, m.deleted, m.logged())
	}
	m.cut(b.End)
	m.verify()
}

// verify compares all that the log can be asked with a replay of the model's batches.
func (m *model) verify() {
	m.t.Helper()
	b, want := m.bounds(), m.replay()
	same(m.t, "end", b.End, m.end())
	same(m.t, "producers", m.log.Producers(), want.producers)
	live := slices.DeleteFunc(slices.Clone(m.batches), func(batch wire.Batch) bool { return batch.LastOffset() < b.Start })
	stored := m.scan()
	if !m.cfg.Compact && !slices.EqualFunc(stored, live, func(a, b wire.Batch) bool { return bytes.Equal(a, b) }) {
		m.t.Fatalf("the log has %d batches that are not the model's %d", len(stored), len(live))
	}
	for _, batch := range stored {
		_, got := m.read(max(batch.BaseOffset(), b.Start), ReadOptions{AtLeastOne: true})
		if len(got) != 1 || !bytes.Equal(got[0], batch) {
			m.t.Fatalf("a read at %d gave %d other batches", batch.BaseOffset(), len(got))
		}
	}
	m.verifyEpochs(live, b)
	m.verifyTimes(stored, b.Start)
	m.verifyCommitted(want, b)
}

func (m *model) verifyEpochs(live []wire.Batch, b Bounds) {
	m.t.Helper()
	for i, batch := range live {
		same(m.t, "epoch", m.log.EpochAt(max(b.Start, batch.BaseOffset())), batch.LeaderEpoch())
		if i+1 == len(live) || live[i+1].LeaderEpoch() != batch.LeaderEpoch() {
			same(m.t, "end of epoch", m.log.EndOfEpoch(batch.LeaderEpoch()), wire.EpochEnd{Epoch: batch.LeaderEpoch(), EndOffset: batch.LastOffset() + 1})
		}
	}
	if n := len(m.batches); n > 0 {
		same(m.t, "last record's epoch", m.log.LastRecordEpoch(), m.batches[n-1].LeaderEpoch())
	}
}

func (m *model) verifyTimes(stored []wire.Batch, start int64) {
	m.t.Helper()
	var all []Found
	for _, b := range stored {
		for _, r := range m.recordsOf(b) {
			if r.offset >= start {
				all = append(all, Found{r.offset, r.timestamp, b.LeaderEpoch()})
			}
		}
	}
	var newest Found
	for i, r := range all {
		if r.Timestamp > newest.Timestamp {
			newest = r
		}
		if i%3 == 0 {
			got, _, err := m.log.OffsetForTime(r.Timestamp)
			m.must(err)
			same(m.t, "offset for a time", got, all[slices.IndexFunc(all, func(f Found) bool { return f.Timestamp >= r.Timestamp })])
		}
	}
	got, _, err := m.log.OffsetOfMaxTimestamp()
	m.must(err)
	same(m.t, "offset of the greatest time", got, newest)
}

func (m *model) verifyCommitted(r replayed, b Bounds) {
	m.t.Helper()
	// After a restart the high watermark may lag behind transactions known to be settled.
	lowest, highest := b.HighWatermark, b.HighWatermark
	var want []record
	for _, batch := range m.batches {
		if marker, ended := r.markers[batch.BaseOffset()]; batch.IsTransactional() && !batch.IsControl() {
			if !ended {
				highest = min(highest, max(b.Start, batch.BaseOffset()))
			}
			if !ended || marker >= b.HighWatermark {
				lowest = min(lowest, max(b.Start, batch.BaseOffset()))
			}
		}
		if !batch.IsControl() && !r.aborted[batch.BaseOffset()] && batch.LastOffset() < b.LastStable {
			want = append(want, slices.DeleteFunc(m.recordsOf(batch), func(r record) bool { return r.offset < b.Start })...)
		}
	}
	if b.LastStable < lowest || b.LastStable > highest {
		m.t.Fatalf("the last stable offset of %+v is outside [%d, %d]", b, lowest, highest)
	}
	got := m.committedFrom(b.Start, 1+m.pick(1000))
	if !m.cfg.Compact {
		if !slices.Equal(got, want) {
			m.t.Fatalf("committed records:\n got %v\nwant %v", got, want)
		}
		return
	}
	for _, r := range got {
		if !slices.Contains(want, r) {
			m.t.Fatalf("record %v was never committed", r)
		}
	}
	if b.LastStable >= m.log.CleanedTo() {
		same(m.t, "last values", lastValues(got), lastValues(want))
	}
}

func lastValues(records []record) map[string]int64 {
	offsets := map[string]int64{}
	for _, r := range records {
		key, value, _ := strings.Cut(r.text, "=")
		if offsets[key] = r.offset; value == "" {
			delete(offsets, key)
		}
	}
	return offsets
}
