package history

import (
	"fmt"
	"sync"
)

// Owners checks who holds one partition in a KIP-848 consumer group.
//
// A member that was removed goes on believing that it holds the partition, and a deposed
// coordinator goes on telling it so. Neither belief counts. Two things do: the member epochs in
// which the partition was assigned, and commits that were accepted, since each is a replicated
// write that proves its sender to be in the group still. A member id must join only once.
type Owners struct {
	history *History
	name    string

	mu      sync.Mutex
	clock   int64 // counts events
	tenures []*Tenure
}

// Tenure lasts from when a member learns that it has the partition until it says that it has not.
type Tenure struct {
	of     *Owners
	member string

	// Guarded by of.mu.
	firstEpoch, lastEpoch int32
	// It began before from, and lasted beyond until.
	from, until int64
}

// Owners starts checking the named partition of a group.
func (h *History) Owners(name string) *Owners { return &Owners{history: h, name: name} }

// Granted records that a heartbeat's answer added the partition to a member's assignment.
func (o *Owners) Granted(member string, epoch int32) *Tenure {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clock++
	t := &Tenure{of: o, member: member, firstEpoch: epoch, lastEpoch: epoch, from: o.clock}
	o.tenures = append(o.tenures, t)
	t.check()
	return t
}

// Kept records that a later answer left the partition in the assignment.
func (t *Tenure) Kept(epoch int32) {
	t.of.mu.Lock()
	defer t.of.mu.Unlock()
	if epoch > t.lastEpoch {
		t.lastEpoch = epoch
		t.check()
	}
}

// Commit is called before a commit is sent, and accepted if it succeeds.
func (t *Tenure) Commit() (accepted func()) {
	o := t.of
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clock++
	sent := o.clock
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		t.until = max(t.until, sent)
		t.check()
	}
}

func (t *Tenure) check() {
	o := t.of
	for _, other := range o.tenures {
		switch {
		case other.member == t.member:
		case t.firstEpoch <= other.lastEpoch && other.firstEpoch <= t.lastEpoch:
			o.history.Violatef(OneOwner, "%s was assigned to both %s and %s", o.name, t.describe(), other.describe())
		case t.firstEpoch < other.firstEpoch && t.until > other.from:
			o.history.Violatef(OneOwner, "%s took a commit that %s sent after it had gone to %s", o.name, t.describe(), other.describe())
		}
	}
}

func (t *Tenure) describe() string {
	return fmt.Sprintf("member %s (epochs %d to %d)", t.member, t.firstEpoch, t.lastEpoch)
}
