package history

import (
	"fmt"
	"sync"
)

// delivery is what is known of one record in a share group.
type delivery struct {
	count       int16 // the highest delivery count seen
	handled     bool  // a member has tried to accept or reject it
	lostBefore  int32 // fetches lost before the one that showed that count was sent
	lostAtFirst int32 // the same for a count of 1, or -1
	doneEpoch   int32
	done        int64 // when an accept or reject was acknowledged, or 0
}

// Deliveries checks one partition, without gaps, of a share group.
//
// A deposed leader may deliver what its successor has settled, so events are ordered by leader
// epoch too. A fetch whose answer is lost may have used up one delivery of any record.
type Deliveries struct {
	history *History
	name    string
	limit   int16

	mu         sync.Mutex
	clock      int64 // counts events
	records    []delivery
	open, lost int32 // fetches
	passed     int64 // the offsets below it are judged
}

// Acquired is a range of offsets, both ends included, with their delivery count.
type Acquired struct {
	First, Last int64
	Count       int16
}

// Deliveries starts checking the named partition of a group with that delivery limit.
func (h *History) Deliveries(name string, limit int16) *Deliveries {
	return &Deliveries{history: h, name: name, limit: limit}
}

func (d *Deliveries) at(offset int64) *delivery {
	for int64(len(d.records)) <= offset {
		d.records = append(d.records, delivery{lostAtFirst: -1})
	}
	return &d.records[offset]
}

// Fetch is called before a fetch is sent to the leader of epoch, or of a later one.
// Call ended once, with what it acquired or with answered false.
func (d *Deliveries) Fetch(epoch int32) (ended func(acquired []Acquired, answered bool)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open++
	sent, lost := d.clock, d.lost
	return func(acquired []Acquired, answered bool) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.open--; !answered {
			d.lost++
		}
		for _, a := range acquired {
			for offset := max(0, a.First); offset <= min(a.Last, maxOffset); offset++ {
				r := d.at(offset)
				if r.done != 0 && r.done <= sent && r.doneEpoch <= epoch {
					d.history.Violatef(StaysDone, "%s: offset %d, settled in leader epoch %d, came again in epoch %d with the count %d", d.name, offset, r.doneEpoch, epoch, a.Count)
				}
				if a.Count == 1 && r.count == 0 {
					r.lostAtFirst = lost
				}
				if a.Count > r.count {
					r.count, r.lostBefore = a.Count, lost
				}
			}
		}
	}
}

// Finish is called before offsets are accepted or rejected. If that succeeds, call
// acknowledged with the leader's epoch or a later one, such as UnknownEpoch.
func (d *Deliveries) Finish(offsets []int64) (acknowledged func(epoch int32)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, offset := range offsets {
		d.at(offset).handled = true
	}
	return func(epoch int32) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.clock++
		for _, offset := range offsets {
			if r := d.at(offset); r.done == 0 || epoch < r.doneEpoch {
				r.done, r.doneEpoch = d.clock, epoch
			}
		}
	}
}

// Passed records that the group's start offset has reached start. The sooner that is
// known, the fewer lost fetches can excuse a record.
func (d *Deliveries) Passed(start int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for ; d.passed < min(start, maxOffset); d.passed++ {
		if err := d.owed(d.passed); err != nil {
			d.history.Violatef(NoneSkipped, "%v, yet the group starts at %d", err, start)
		}
	}
}

// Owed returns an error for the first record below end that the group has yet to deliver again.
func (d *Deliveries) Owed(end int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for offset := d.passed; offset < end; offset++ {
		if err := d.owed(offset); err != nil {
			return err
		}
	}
	return nil
}

func (d *Deliveries) owed(offset int64) error {
	r := *d.at(offset)
	// A record's first delivery is no earlier than that of any record before it.
	for before := offset - 1; r.count == 0 && before >= 0; before-- {
		if lost := d.records[before].lostAtFirst; lost >= 0 {
			r.lostBefore = lost
			break
		}
	}
	unseen := d.open + d.lost - r.lostBefore
	if r.handled || int32(r.count)+unseen >= int32(d.limit) {
		return nil
	}
	return fmt.Errorf("%s: offset %d was neither accepted nor rejected, after %d deliveries and at most %d unseen ones of %d", d.name, offset, r.count, unseen, d.limit)
}
