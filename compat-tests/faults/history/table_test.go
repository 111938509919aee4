package history

import (
	"io"
	"testing"
)

// Each write's offset is its serial number.
var (
	oldValue     = Row{0, 0, 1, false}
	newValue     = Row{1, 1, 1, false}
	deletedValue = Row{2, 2, 2, false}
	tombstone    = Row{3, 3, 2, true}
	abortedValue = Row{4, 4, 1, false}
)

func add(t *Table, r Row, outcome Outcome) {
	t.Learn(t.Write(r.Key, r.Tombstone, Open), r.Offset, outcome)
}

func writtenTable(h *History) *Table {
	t := h.Table("t-0")
	for _, r := range []Row{oldValue, newValue, deletedValue, tombstone} {
		add(t, r, Committed)
	}
	add(t, abortedValue, Aborted)
	return t
}

func TestTable(t *testing.T) {
	later := Row{5, 5, 1, false}
	scans := func(end int64, scans ...[]Row) func(*Table) {
		return func(t *Table) {
			for _, rows := range scans {
				t.Scanned("n", rows, end)
			}
		}
	}
	after := func(outcome Outcome, play func(*Table)) func(*Table) {
		return func(t *Table) { add(t, later, outcome); play(t) }
	}
	undeleted := []Row{newValue, deletedValue}
	judge(t, writtenTable, map[string]scenario[*Table]{
		"before and after compaction":  {nil, scans(5, []Row{oldValue, newValue, deletedValue, tombstone}, []Row{newValue, tombstone}, []Row{newValue})},
		"compacted during a scan":      {nil, scans(5, undeleted, []Row{newValue})},
		"replica that lags":            {nil, scans(1, []Row{oldValue}, []Row{oldValue})},
		"displaced from past the end":  {nil, after(Committed, scans(5, nil))},
		"unknown outcome either way":   {nil, after(Unknown, scans(6, []Row{newValue}, []Row{later}))},
		"deleted key returns":          {[]Rule{LastValue}, scans(5, undeleted, undeleted)},
		"old value returns":            {[]Rule{LastValue}, scans(5, []Row{oldValue})},
		"displaced by an aborted one":  {[]Rule{LastValue}, scans(5, nil)},
		"unknown outcome loses both":   {[]Rule{LastValue}, after(Unknown, scans(6, nil))},
		"aborted value returns":        {[]Rule{Isolated}, scans(5, []Row{newValue, abortedValue})},
		"open value shows":             {[]Rule{Isolated}, after(Open, scans(6, []Row{newValue, later}))},
		"record at another offset":     {[]Rule{OneValue}, scans(5, []Row{newValue, {7, 3, 2, true}})},
		"tombstone turns into a value": {[]Rule{OneValue}, scans(5, []Row{newValue, {3, 3, 2, false}})},
		"never sent":                   {[]Rule{OnceOnly}, scans(5, []Row{newValue, later})},
	})
}

func TestTableCountsWhatCompactionRemoved(t *testing.T) {
	table := writtenTable(New(io.Discard))
	if values, tombstones := table.Scanned("n", []Row{oldValue, newValue, deletedValue, tombstone}, 5); values != 0 || tombstones != 0 {
		t.Errorf("before compaction, %d values and %d tombstones count as removed", values, tombstones)
	}
	if values, tombstones := table.Scanned("n", []Row{newValue}, 5); values != 2 || tombstones != 1 {
		t.Errorf("%d values and %d tombstones count as removed, want 2 and 1", values, tombstones)
	}
}
