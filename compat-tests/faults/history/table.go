package history

import (
	"fmt"
	"slices"
	"sync"
)

type write struct {
	key       int
	tombstone bool
	outcome   Outcome
	offset    int64 // NoOffset until it is acknowledged
}

// Table checks one partition of a compacted topic, which has one writer at a time.
type Table struct {
	history *History
	name    string

	mu     sync.Mutex
	writes []write       // by serial number, which is their order in the log
	byKey  map[int][]int // serial numbers
	// stale has the values that each replica's last scan showed without their tombstones.
	stale map[string]map[int]bool
}

// Table starts checking the named partition.
func (h *History) Table(name string) *Table {
	return &Table{history: h, name: name, byKey: map[int][]int{}, stale: map[string]map[int]bool{}}
}

// Write returns the serial number of a write that is about to be sent.
func (t *Table) Write(key int, tombstone bool, outcome Outcome) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	serial := len(t.writes)
	t.writes, t.byKey[key] = append(t.writes, write{key, tombstone, outcome, NoOffset}), append(t.byKey[key], serial)
	return serial
}

// Learn records a write's offset and outcome. Unknown must be recorded before a commit is sent.
func (t *Table) Learn(serial int, offset int64, outcome Outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes[serial].offset, t.writes[serial].outcome = offset, outcome
}

func (t *Table) describe(serial int) string {
	w, kind := t.writes[serial], "value"
	if w.tombstone {
		kind = "tombstone"
	}
	return fmt.Sprintf("the %s of key %d at offset %d (write %d, %v)", kind, w.key, w.offset, serial, w.outcome)
}

// Row is a record of a compacted partition.
type Row struct {
	Offset      int64
	Serial, Key int
	Tombstone   bool
}

// Scanned checks a read_committed read of a replica from its start to end, which was its last
// stable offset when the read began. It returns how many committed values, and how many
// tombstones that no later write replaced, compaction has removed.
func (t *Table) Scanned(replica string, rows []Row, end int64) (values, tombstones int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	last, present := map[int]int{}, map[int]bool{}
	for _, r := range rows {
		if t.sound(replica, r) {
			last[r.Key], present[r.Serial] = r.Serial, true
		}
	}
	t.checkLast(replica, last, end)
	for serial, w := range t.writes {
		switch {
		case w.outcome != Committed || w.offset >= end || present[serial]:
		case !w.tombstone:
			values++
		case slices.Max(t.byKey[w.key]) == serial:
			tombstones++
		}
	}
	return values, tombstones
}

func (t *Table) sound(replica string, r Row) bool {
	if r.Serial < 0 || r.Serial >= len(t.writes) {
		t.history.Violatef(OnceOnly, "%s on %s has %+v, which nobody sent", t.name, replica, r)
		return false
	}
	switch w := t.writes[r.Serial]; {
	case w.outcome == Open || w.outcome == Aborted:
		t.history.Violatef(Isolated, "%s on %s shows %s at offset %d", t.name, replica, t.describe(r.Serial), r.Offset)
	case w.key != r.Key || w.tombstone != r.Tombstone || w.offset != NoOffset && w.offset != r.Offset:
		t.history.Violatef(OneValue, "%s on %s has %+v for %s", t.name, replica, r, t.describe(r.Serial))
	default:
		return true
	}
	return false
}

func (t *Table) checkLast(replica string, last map[int]int, end int64) {
	stale := map[int]bool{}
	for key := range t.byKey {
		candidates, mayLack := t.candidates(key, end)
		shown, found := last[key]
		switch {
		case candidates == nil || found && slices.Contains(candidates, shown) || !found && mayLack:
		case !found:
			t.history.Violatef(LastValue, "%s on %s lacks %s", t.name, replica, t.describe(candidates[0]))
		case mayLack && !t.stale[replica][shown]:
			// A value and then its tombstone may go while a scan is between them. The next scan tells.
			stale[shown] = true
		default:
			t.history.Violatef(LastValue, "%s on %s ends with %s, in place of %s", t.name, replica, t.describe(shown), t.describe(candidates[0]))
		}
	}
	t.stale[replica] = stale
}

// candidates returns the writes that may be a key's last, newest first, and whether the key may be
// absent. It returns none if a write at or past end may have displaced them.
func (t *Table) candidates(key int, end int64) (serials []int, mayLack bool) {
	for _, serial := range slices.Backward(t.byKey[key]) {
		w := t.writes[serial]
		if w.outcome == Open || w.outcome == Aborted {
			continue
		}
		if w.offset == NoOffset || w.offset >= end {
			return nil, false
		}
		serials, mayLack = append(serials, serial), mayLack || w.tombstone
		if w.outcome == Committed {
			return serials, mayLack
		}
	}
	return serials, true
}
