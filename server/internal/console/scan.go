package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/recordjson"
)

// One reading ends at any of these. The browser asks again for the rest.
const (
	pageMessages = 50
	maxScanBytes = 64 << 20
	maxScanTime  = 8 * time.Second
)

const previewBytes = 300

// span is the offsets of a partition from Start up to End.
type span struct {
	Partition int32 `json:"partition"`
	Start     int64 `json:"start,string"`
	End       int64 `json:"end,string"`
}

func (s span) length() int64 { return max(0, s.End-s.Start) }

// preview is a record with no headers, and with its key and value cut short.
type preview struct {
	recordjson.Record
	Bytes int `json:"bytes"` // of the whole key, value and headers
}

func previewOf(r *kgo.Record) preview {
	short := kgo.Record{Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp, Key: shorten(r.Key), Value: shorten(r.Value)}
	return preview{recordjson.From(&short), sizeOf(r)}
}

// shorten does not cut a character in two, which would make text look binary.
func shorten(data []byte) []byte {
	n := min(len(data), previewBytes)
	for n < len(data) && n > previewBytes-utf8.UTFMax && !utf8.RuneStart(data[n]) {
		n--
	}
	return bytes.Clone(data[:n])
}

func sizeOf(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// lane is a partition in a scan. Its span shrinks to what is still unread.
type lane struct {
	span
	window int64 // how many offsets the next step backwards takes
	found  []preview
	shown  bool // the page has a message of it
	failed bool
}

// waits reports whether the lane's next message is still to be read.
func (l *lane) waits() bool { return !l.failed && l.length() > 0 && len(l.found) == 0 }

// scan finds one page of messages in some partitions.
type scan struct {
	fetcher
	backwards bool
	search    []byte // in lower case
	lanes     []*lane
	page      []preview
	notes     []string
}

// run fills the page, and names the limit that has stopped it, if any. It merges
// the lanes by time, so it takes a message only while it knows the next of each.
func (s *scan) run(ctx context.Context) (limit string, err error) {
	deadline := time.Now().Add(maxScanTime)
	waiting := slices.DeleteFunc(slices.Clone(s.lanes), func(l *lane) bool { return !l.waits() })
	for len(s.page) < pageMessages {
		var l *lane
		switch {
		case len(waiting) == 0:
			if l = s.take(); l == nil {
				return "", nil
			}
		case s.bytes >= maxScanBytes:
			return s.pause("bytes"), nil
		case time.Now().After(deadline):
			return s.pause("time"), nil
		default:
			l, waiting = waiting[0], waiting[1:]
			if err := s.step(ctx, l); forbidden(err) || ctx.Err() != nil {
				return "", cmp.Or(ctx.Err(), err)
			} else if err != nil {
				l.failed = true
				s.notes = append(s.notes, fmt.Sprintf("Partition %d could not be read: %v.", l.Partition, err))
			}
		}
		if l.waits() {
			waiting = append(waiting, l)
		}
	}
	return "", nil
}

// pause gives up the order between lanes only if the page would be empty. A search
// would otherwise hide its results until it has one in every partition.
func (s *scan) pause(limit string) string {
	for more := len(s.page) == 0; more && len(s.page) < pageMessages; {
		more = s.take() != nil
	}
	return limit
}

// take moves the first in time of the lanes' next messages to the page, and returns its lane, if any.
func (s *scan) take() (first *lane) {
	sign := 1
	if s.backwards {
		sign = -1
	}
	for _, l := range s.lanes {
		if len(l.found) > 0 && (first == nil || sign*cmp.Compare(*l.found[0].Timestamp, *first.found[0].Timestamp) < 0) {
			first = l
		}
	}
	if first != nil {
		s.page, first.found, first.shown = append(s.page, first.found[0]), first.found[1:], true
	}
	return first
}

// step shrinks a lane's span, or fails.
func (s *scan) step(ctx context.Context, l *lane) error {
	if s.backwards {
		return s.stepBack(ctx, l)
	}
	records, next, err := s.read(ctx, l, l.Start)
	if err != nil {
		return err
	}
	if l.Start = next; s.collect(l, records) {
		l.Start = *l.found[len(l.found)-1].Offset + 1
	}
	return nil
}

// stepBack reads the last offsets of a span. Fetches only go forwards, so it
// narrows the window until one fetch reaches the end, and widens it while there is room.
func (s *scan) stepBack(ctx context.Context, l *lane) error {
	for {
		start := l.End - min(l.window, l.length())
		records, next, err := s.read(ctx, l, start)
		if err != nil {
			return err
		}
		if next < l.End {
			l.window = max(1, min(next-start, (l.End-start)/2))
			continue
		}
		size := 0
		for _, r := range records {
			start, size = min(start, r.Offset), size+sizeOf(r)
		}
		if size < int(s.maxBytes)/3 && l.window < l.length()/2 {
			l.window *= 2
		}
		slices.Reverse(records)
		if l.End = min(l.End, start); s.collect(l, records) {
			l.End = *l.found[len(l.found)-1].Offset
		}
		return nil
	}
}

// read fetches the records of a span from about offset on, and passes over a batch that is too large.
func (s *scan) read(ctx context.Context, l *lane, offset int64) ([]*kgo.Record, int64, error) {
	records, next, err := s.fetch(ctx, l.Partition, offset, l.Start)
	if large, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		s.bytes += maxBatchInflated
		s.notes = append(s.notes, leftOut(l.Partition, large))
		if s.backwards && large.NextOffset >= l.End {
			l.End = min(offset, large.Offset) // or each later window would meet it again
		}
		return nil, large.NextOffset, nil
	}
	return slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Offset >= l.End }), next, err
}

// collect keeps the records that match, and reports whether the lane has a page of them.
func (s *scan) collect(l *lane, records []*kgo.Record) (full bool) {
	for _, r := range records {
		if s.matches(r) {
			if l.found = append(l.found, previewOf(r)); len(l.found) == pageMessages {
				return true
			}
		}
	}
	return false
}

func (s *scan) matches(r *kgo.Record) bool {
	has := func(data []byte) bool { return bytes.Contains(bytes.ToLower(data), s.search) }
	return len(s.search) == 0 || has(r.Key) || has(r.Value) ||
		slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return has([]byte(h.Key)) || has(h.Value) })
}

// rest returns the spans that hold whatever did not fit the page or was not read.
func (s *scan) rest() []span {
	rest := []span{}
	for _, l := range s.lanes {
		unread := l.span
		if len(l.found) > 0 && s.backwards {
			unread.End = *l.found[0].Offset + 1
		} else if len(l.found) > 0 {
			unread.Start = *l.found[0].Offset
		}
		if unread.length() > 0 {
			rest = append(rest, unread)
		}
	}
	return rest
}
