package history

import (
	"fmt"
	"sync"
	"time"
)

// maxOffset bounds a ledger's memory, whatever offset a broker claims.
const maxOffset = 1 << 22

// Value identifies a record within a partition. A producer counts from 1; the zero Value is no record.
type Value struct {
	Producer int32
	Sequence int32
}

func (v Value) String() string {
	if v == (Value{}) {
		return "no record"
	}
	return fmt.Sprintf("record %d of producer %d", v.Sequence, v.Producer)
}

// slot is what is known of one offset.
type slot struct {
	value        Value
	millis       uint32 // from the ledger's start until it was first seen
	acknowledged bool
}

// Ledger checks the records of one partition from which nothing is deleted or compacted.
type Ledger struct {
	history *History
	name    string
	began   time.Time

	mu    sync.Mutex
	sent  map[int32]int32 // each producer's last sequence
	slots []slot          // by offset
}

// Ledger starts the ledger of the named partition.
func (h *History) Ledger(name string) *Ledger {
	return &Ledger{history: h, name: name, began: time.Now(), sent: map[int32]int32{}}
}

// Next returns the value of the record that producer is about to send.
func (l *Ledger) Next(producer int32) Value {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent[producer]++
	return Value{producer, l.sent[producer]}
}

// Acknowledged records that v's producer was told it is at offset.
func (l *Ledger) Acknowledged(offset int64, v Value) { l.observe("its producer", offset, v, true) }

// Read records that reader was shown v at offset.
func (l *Ledger) Read(reader string, offset int64, v Value) { l.observe(reader, offset, v, false) }

func (l *Ledger) observe(who string, offset int64, v Value, acknowledged bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset < 0 || offset >= maxOffset {
		l.history.Violatef(Durable, "%s: %s was given offset %d for %v", l.name, who, offset, v)
		return
	}
	if v.Sequence < 1 || v.Sequence > l.sent[v.Producer] {
		l.history.Violatef(OnceOnly, "%s: offset %d showed %s a record that nobody sent (%v)", l.name, offset, who, v)
		return
	}
	if missing := int(offset) + 1 - len(l.slots); missing > 0 {
		l.slots = append(l.slots, make([]slot, missing)...)
	}
	switch s := &l.slots[offset]; s.value {
	case Value{}:
		*s = slot{v, uint32(time.Since(l.began).Milliseconds()), acknowledged}
	case v:
		s.acknowledged = s.acknowledged || acknowledged
	default:
		l.history.Violatef(OneValue, "%s: offset %d showed %s %v, but before that %s", l.name, offset, who, v, l.describe(*s))
	}
}

func (l *Ledger) describe(s slot) string {
	return fmt.Sprintf("%v (first seen at %s)", s.value, l.began.Add(time.Duration(s.millis)*time.Millisecond).Format(timeFormat))
}

// Settle compares all that was seen with the partition as finally read, indexed by offset.
func (l *Ledger) Settle(final []Value) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for offset, s := range l.slots {
		var got Value
		if offset < len(final) {
			got = final[offset]
		}
		switch {
		case s.value == got || s.value == Value{}:
		case s.acknowledged:
			l.history.Violatef(Durable, "%s: offset %d was acknowledged for %s, but in the end has %v", l.name, offset, l.describe(s), got)
		default:
			l.history.Violatef(OneValue, "%s: offset %d was read as %s, but in the end has %v", l.name, offset, l.describe(s), got)
		}
	}
	last := map[int32]int32{}
	for offset, v := range final {
		switch {
		case v.Sequence < 1 || v.Sequence > l.sent[v.Producer]:
			l.history.Violatef(OnceOnly, "%s: offset %d has %v, which nobody sent", l.name, offset, v)
		case v.Sequence <= last[v.Producer]:
			l.history.Violatef(OnceOnly, "%s: offset %d has %v, after its record %d", l.name, offset, v, last[v.Producer])
		default:
			last[v.Producer] = v.Sequence
		}
	}
}

// SettleCommitted compares a final read_committed read with the records that were committed, both by offset.
func (l *Ledger) SettleCommitted(committed, read []Value) {
	at := func(values []Value, offset int) Value {
		if offset < len(values) {
			return values[offset]
		}
		return Value{}
	}
	for offset := range max(len(committed), len(read)) {
		if want, got := at(committed, offset), at(read, offset); got != want {
			l.history.Violatef(Isolated, "%s: offset %d shows %v in place of %v", l.name, offset, got, want)
		}
	}
}
