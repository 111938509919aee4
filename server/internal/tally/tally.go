// Package tally counts what a broker serves. Counting costs a request a few
// atomic adds, and no lock or allocation.
package tally

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
)

// LatencyBounds are the upper bounds of all but the last of an API's buckets.
var LatencyBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

// Counters belong to one broker. The zero value is ready.
type Counters struct {
	// Total keeps the traffic of deleted topics too.
	Total            Traffic
	BytesToFollowers atomic.Int64
	Throttled        atomic.Int64 // requests
	ThrottledNanos   atomic.Int64

	apis    [kmsg.MaxKey + 1]Latency
	topics  sync.Map // topic id to *Traffic
	errors  sync.Map // Error to *atomic.Int64
	applied *metadata.Image
}

// Traffic is what producers have appended and consumers were sent, as stored.
type Traffic struct{ BytesIn, RecordsIn, BytesOut atomic.Int64 }

// Latency is a histogram of the time that one API's requests took.
type Latency struct {
	Buckets [len(LatencyBounds) + 1]atomic.Uint64
	Nanos   atomic.Int64
}

// Error is an error code in the answers of an API.
type Error struct{ Key, Code int16 }

// Apply gives new topics their counters and drops those of deleted ones. Calls
// must not overlap.
func (c *Counters) Apply(image *metadata.Image) {
	for old, current := range image.ChangedTopics(c.applied) {
		if current == nil {
			c.topics.Delete(old.ID)
		} else if old == nil {
			c.topics.Store(current.ID, new(Traffic))
		}
	}
	c.applied = image
}

// Topic returns a topic's counters, or nil if it does not exist.
func (c *Counters) Topic(id [16]byte) *Traffic {
	found, _ := c.topics.Load(id)
	traffic, _ := found.(*Traffic)
	return traffic
}

// Produced counts an appended batch.
func (c *Counters) Produced(topicID [16]byte, bytes, records int64) {
	for _, t := range [...]*Traffic{&c.Total, c.Topic(topicID)} {
		if t != nil {
			t.BytesIn.Add(bytes)
			t.RecordsIn.Add(records)
		}
	}
}

// Consumed counts batches that go to a consumer.
func (c *Counters) Consumed(topicID [16]byte, bytes int64) {
	c.Total.BytesOut.Add(bytes)
	if t := c.Topic(topicID); t != nil {
		t.BytesOut.Add(bytes)
	}
}

// Answered counts a request, unless it is one of Klamm's own messages.
func (c *Counters) Answered(key int16, took time.Duration) {
	if int(key) < len(c.apis) {
		bucket, _ := slices.BinarySearch(LatencyBounds[:], took)
		c.apis[key].Buckets[bucket].Add(1)
		c.apis[key].Nanos.Add(int64(took))
	}
}

// Latencies yields the histogram of each API, used or not.
func (c *Counters) Latencies() iter.Seq2[kmsg.Key, *Latency] {
	return func(yield func(kmsg.Key, *Latency) bool) {
		for key := range c.apis {
			if !yield(kmsg.Key(key), &c.apis[key]) {
				return
			}
		}
	}
}

// Failed counts an error. Only the first of its kind allocates.
func (c *Counters) Failed(e Error) {
	count, ok := c.errors.Load(e)
	if !ok {
		count, _ = c.errors.LoadOrStore(e, new(atomic.Int64))
	}
	count.(*atomic.Int64).Add(1)
}

// Errors yields each error that has occurred, and how often.
func (c *Counters) Errors() iter.Seq2[Error, int64] {
	return func(yield func(Error, int64) bool) {
		c.errors.Range(func(e, count any) bool { return yield(e.(Error), count.(*atomic.Int64).Load()) })
	}
}
