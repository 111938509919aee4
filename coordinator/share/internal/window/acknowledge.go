package window

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// The types of acknowledgement.
const (
	Gap int8 = iota // the offset has no record
	Accept
	Release
	Reject
	Renew
)

// Ack is a member's word on a run of offsets: one type for all, or one for each.
type Ack struct {
	First, Last int64
	Types       []int8
}

// CheckAcks refuses a list that is malformed, whatever a window holds.
func CheckAcks(acks []Ack, mayRenew bool) error {
	previous := int64(-1)
	for _, a := range acks {
		switch {
		case a.First > a.Last || a.First < previous:
			return wire.Errorf(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d is out of order", a.First, a.Last)
		case len(a.Types) != 1 && int64(len(a.Types)-1) != a.Last-a.First:
			return wire.Errorf(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d has %d types; give one, or one for each offset", a.First, a.Last, len(a.Types))
		case slices.ContainsFunc(a.Types, func(t int8) bool { return t < Gap || t > Renew }):
			return wire.Errorf(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d has an unknown type", a.First, a.Last)
		case !mayRenew && slices.Contains(a.Types, Renew):
			return wire.Errorf(kerr.InvalidRequest, "a renewal needs a request of version 2 with IsRenewAck set")
		}
		previous = a.Last
	}
	return nil
}

// Acknowledge applies all of a checked list or none of it. Offsets before the
// window are passed over. Renewed locks last until the time given.
func (w *Window) Acknowledge(member string, acks []Ack, until time.Time) error {
	from := w.start
	for _, a := range acks {
		if a.Last < w.start {
			continue
		}
		if max(a.First, w.start) < from {
			return wire.Errorf(kerr.InvalidRecordState, "offset %d is acknowledged twice", a.First)
		}
		if err := w.checkHeld(member, a); err != nil {
			return err
		}
		from = a.Last + 1
	}
	for _, a := range acks {
		if len(a.Types) == 1 {
			w.apply(a.First, a.Last, a.Types[0], until)
			continue
		}
		for i, j := 0, 1; i < len(a.Types); j++ {
			if j == len(a.Types) || a.Types[j] != a.Types[i] {
				w.apply(a.First+int64(i), a.First+int64(j-1), a.Types[i], until)
				i = j
			}
		}
	}
	w.tidy()
	return nil
}

func (w *Window) checkHeld(member string, a Ack) error {
	switch {
	case len(w.runs) == 0:
		return wire.Errorf(kerr.InvalidRecordState, "offset %d is not in flight", a.Last)
	case a.Last >= w.end:
		return wire.Errorf(kerr.InvalidRequest, "offset %d is past the last record delivered, %d", a.Last, w.end-1)
	case !w.Limits.Renewable && slices.Contains(a.Types, Renew):
		return wire.Errorf(kerr.InvalidRecordState, "the group's share.renew.acknowledge.enable is false")
	}
	for _, r := range w.runs[w.find(a.First) : w.find(a.Last)+1] {
		if r.State != Acquired || r.member != member {
			return wire.Errorf(kerr.InvalidRecordState, "this member does not hold offset %d; its lock may have run out", max(r.First, a.First))
		}
	}
	return nil
}

func (w *Window) apply(first, last int64, kind int8, until time.Time) {
	runs := w.cut(first, last)
	for i := range runs {
		switch r := &runs[i]; kind {
		case Accept:
			w.settle(r, Accepted)
		case Release:
			w.settle(r, Available)
		case Renew:
			r.until = until
		default:
			w.settle(r, Archived)
		}
	}
}
