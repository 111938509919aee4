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
	maxScanTime  = 2 * time.Second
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
	failed bool
}

func (l *lane) finished() bool { return l.failed || l.length() == 0 || len(l.found) == pageMessages }

// scan finds one page of messages in some partitions.
type scan struct {
	fetcher
	backwards bool
	search    []byte // in lower case
	lanes     []*lane
	notes     []string
}

// run gives the lanes a step each in turn, and names the limit that has stopped it, if any.
func (s *scan) run(ctx context.Context) (limit string, err error) {
	deadline := time.Now().Add(maxScanTime)
	for waiting := slices.DeleteFunc(slices.Clone(s.lanes), (*lane).finished); len(waiting) > 0; {
		l := waiting[0]
		if err := s.step(ctx, l); forbidden(err) || ctx.Err() != nil {
			return "", cmp.Or(ctx.Err(), err)
		} else if err != nil {
			l.failed = true
			s.notes = append(s.notes, fmt.Sprintf("Partition %d could not be read: %v.", l.Partition, err))
		}
		if waiting = waiting[1:]; !l.finished() {
			waiting = append(waiting, l)
		}
		if len(waiting) > 0 && s.bytes >= maxScanBytes {
			return "bytes", nil
		} else if len(waiting) > 0 && time.Now().After(deadline) {
			return "time", nil
		}
	}
	return "", nil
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
		s.notes = append(s.notes, fmt.Sprintf("Offsets %d to %d of partition %d are left out: their batch inflates to more than %d MiB.",
			large.Offset, large.NextOffset-1, l.Partition, maxBatchInflated>>20))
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

// page merges the lanes by time, each in its own order, and returns the spans
// that hold whatever did not fit or was not read.
func (s *scan) page() (messages []preview, rest []span) {
	messages, rest = []preview{}, []span{}
	first := slices.MinFunc[[]*lane]
	if s.backwards {
		first = slices.MaxFunc[[]*lane]
	}
	for heads := slices.Clone(s.lanes); len(messages) < pageMessages; {
		if heads = slices.DeleteFunc(heads, func(l *lane) bool { return len(l.found) == 0 }); len(heads) == 0 {
			break
		}
		l := first(heads, func(a, b *lane) int { return cmp.Compare(*a.found[0].Timestamp, *b.found[0].Timestamp) })
		messages, l.found = append(messages, l.found[0]), l.found[1:]
	}
	for _, l := range s.lanes {
		if len(l.found) > 0 && s.backwards {
			l.End = *l.found[0].Offset + 1
		} else if len(l.found) > 0 {
			l.Start = *l.found[0].Offset
		}
		if l.length() > 0 {
			rest = append(rest, l.span)
		}
	}
	return messages, rest
}
