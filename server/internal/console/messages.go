package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/recordjson"
	"github.com/klamm-broker/klamm/server/internal/web"
)

// minFetchBytes is a partition's share of a scan, however many there are.
const minFetchBytes = 16 << 10

// query asks for a page of messages. The server keeps nothing between pages.
type query struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"` // nil for all
	From      string `json:"from"`      // newest, oldest, offset or time
	At        int64  `json:"at,string"` // the offset, or the time in milliseconds
	Search    string `json:"search"`
	Committed bool   `json:"committed"`
	// Rest continues a reading, with its Rest. After reads only what is newer than a reading's Bounds.
	Rest  []span `json:"rest"`
	After []span `json:"after"`
	// TopicID is that reading's too.
	TopicID string `json:"topic_id"`
}

type reading struct {
	TopicID      string    `json:"topic_id"`
	Anew         bool      `json:"anew"` // the log is no longer that of Rest or After, so this is a first page
	Messages     []preview `json:"messages"`
	Rest         []span    `json:"rest"`
	Bounds       []span    `json:"bounds"`
	Scanned      int64     `json:"scanned"` // offsets that need not be read again
	ScannedBytes int64     `json:"scanned_bytes"`
	StoppedBy    string    `json:"stopped_by"` // bytes, time or nothing
	Notes        []string  `json:"notes"`      // on what could not be read
}

func readMessages(ctx context.Context, r *http.Request, c *web.Caller) (reading, error) {
	var q query
	if err := web.ReadJSON(r, &q); err != nil {
		return reading{}, err
	}
	if !slices.Contains([]string{"newest", "oldest", "offset", "time"}, q.From) || q.At < 0 {
		return reading{}, web.Errorf(http.StatusBadRequest, "start from newest, oldest, or an offset or a time that is not negative")
	}
	topic, err := findTopic(ctx, c, q.Topic, q.Partition)
	if err != nil {
		return reading{}, err
	}
	s := scan{
		fetcher:   fetcher{caller: c, topic: topic, committed: q.Committed},
		backwards: q.From == "newest", search: []byte(strings.ToLower(q.Search)), page: []preview{}, notes: []string{},
	}
	result := reading{TopicID: topic.ID.String()}
	if result.Anew = q.TopicID != "" && q.TopicID != result.TopicID; result.Anew {
		q.Rest, q.After = nil, nil
	}
	starts, ends, err := s.offsets(ctx, q)
	if forbidden(err) {
		return reading{}, err
	}
	if slices.ContainsFunc(q.After, func(seen span) bool {
		end, known := ends[client.Partition{Topic: topic.Topic, Number: seen.Partition}]
		return known && end < seen.End // after a restore or an unclean election
	}) {
		result.Anew, q.After = true, nil
	}
	result.Bounds = s.plan(q, starts, ends)
	for _, l := range s.lanes {
		result.Scanned += l.length()
	}
	if result.StoppedBy, err = s.run(ctx); err != nil {
		return reading{}, err
	}
	result.Messages, result.Rest = s.page, s.rest()
	for _, unread := range result.Rest {
		result.Scanned -= unread.length()
	}
	if q.After != nil {
		result.retryFailed(s.lanes)
	}
	result.ScannedBytes, result.Notes = s.bytes, slices.Compact(s.notes)
	return result, nil
}

// retryFailed makes a tail come back to what it could not read, as when a leader has moved, and not skip it.
func (r *reading) retryFailed(lanes []*lane) {
	for _, l := range lanes {
		same := func(s span) bool { return s.Partition == l.Partition }
		if i := slices.IndexFunc(r.Bounds, same); i >= 0 && l.failed && !l.shown {
			r.Bounds[i].End, r.Rest = l.Start, slices.DeleteFunc(r.Rest, same)
		}
	}
}

// plan gives the scan a lane for each partition that has something to read, and
// returns the partitions' bounds.
func (s *scan) plan(q query, starts, ends map[client.Partition]int64) (bounds []span) {
	rest, after := byPartition(q.Rest), byPartition(q.After)
	bounds = []span{}
	for _, p := range s.topic.Partitions.Sorted() {
		name := client.Partition{Topic: p.Topic, Number: p.Partition}
		start, hasStart := starts[name]
		end, hasEnd := ends[name]
		if !hasStart || !hasEnd {
			s.notes = append(s.notes, fmt.Sprintf("Partition %d has no leader that answers.", p.Partition))
			if seen, ok := after[p.Partition]; ok {
				bounds = append(bounds, seen)
			}
			if unread, ok := rest[p.Partition]; ok {
				s.lanes = append(s.lanes, &lane{span: unread, failed: true})
			}
			continue
		}
		if start < 0 { // Nothing is as new as the time.
			start = end
		}
		bounds = append(bounds, span{p.Partition, start, end})
		switch {
		case q.Rest != nil:
			start, end = max(start, rest[p.Partition].Start), min(end, rest[p.Partition].End)
		case q.After != nil:
			start = max(start, after[p.Partition].End)
		case q.From == "offset":
			start = max(start, q.At)
		}
		if start < end {
			s.lanes = append(s.lanes, &lane{span: span{p.Partition, start, end}, window: pageMessages})
		}
	}
	if len(s.search) == 0 { // A lane starts with about its share of the page, since messages may be large.
		for _, l := range s.lanes {
			l.window = int64(min(pageMessages, 1+2*pageMessages/len(s.lanes)))
		}
	}
	// Every lane should get a few steps, or the page would not be in order of time.
	s.maxBytes = int32(min(max(maxScanBytes/4/max(1, len(s.lanes)), minFetchBytes), maxFetchBytes))
	return bounds
}

func (s *scan) offsets(ctx context.Context, q query) (starts, ends map[client.Partition]int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/2)
	defer cancel()
	cl, topics := s.caller.Client(), kadm.TopicDetails{s.topic.Topic: s.topic}
	at := int64(client.Start)
	if q.From == "time" && q.Rest == nil {
		at = q.At
	}
	starts, startsErr := client.Offsets(ctx, cl, topics, at)
	if q.Committed {
		ends, err = client.StableOffsets(ctx, cl, topics)
	} else {
		ends, err = client.Offsets(ctx, cl, topics, client.End)
	}
	return starts, ends, cmp.Or(startsErr, err)
}

func byPartition(spans []span) map[int32]span {
	found := map[int32]span{}
	for _, s := range spans {
		found[s.Partition] = s
	}
	return found
}

func readMessage(ctx context.Context, r *http.Request, c *web.Caller) (recordjson.Record, error) {
	params := r.URL.Query()
	number, numberErr := strconv.ParseUint(params.Get("partition"), 10, 31)
	unsigned, offsetErr := strconv.ParseUint(params.Get("offset"), 10, 63)
	if numberErr != nil || offsetErr != nil {
		return recordjson.Record{}, web.Errorf(http.StatusBadRequest, "the partition and the offset must be whole numbers")
	}
	partition, offset := int32(number), int64(unsigned)
	topic, err := findTopic(ctx, c, params.Get("topic"), &partition)
	if err != nil {
		return recordjson.Record{}, err
	}
	f := fetcher{caller: c, topic: topic, maxBytes: 1} // A broker sends the first batch whatever its size.
	records, _, err := f.fetch(ctx, partition, offset, offset)
	if i := slices.IndexFunc(records, func(r *kgo.Record) bool { return r.Offset == offset }); i >= 0 {
		return recordjson.From(records[i]), nil
	}
	if large, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err); ok {
		err = web.Errorf(http.StatusUnprocessableEntity, "%s", leftOut(partition, large))
	} else if slices.Contains([]error{nil, kerr.OffsetOutOfRange, kerr.OffsetNotAvailable}, err) {
		err = web.Errorf(http.StatusNotFound, "partition %d has no message at offset %d; it may have been deleted or compacted away", partition, offset)
	}
	return recordjson.Record{}, err
}
