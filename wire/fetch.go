package wire

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FetchResponse is a Fetch answer whose records are still in their files.
type FetchResponse struct {
	Version, ErrorCode        int16
	ThrottleMillis, SessionID int32
	Topics                    []FetchTopic
	Brokers                   []kmsg.FetchResponseBroker // where the hinted leaders listen
}

// FetchTopic goes out under its name up to v12, and under its id from v13.
type FetchTopic struct {
	Name       string
	ID         [16]byte
	Partitions []FetchPartition
}

// FetchPartition is the answer for one partition.
type FetchPartition struct {
	Index                                           int32
	ErrorCode                                       int16
	HighWatermark, LastStableOffset, LogStartOffset int64
	Aborted                                         []AbortedTransaction // nil is null
	PreferredReadReplica                            int32
	Diverging                                       *EpochEnd
	CurrentLeader                                   *LeaderHint
	Records                                         FileRange
	// RemovableBelow tells a follower how far every replica has compacted. If positive,
	// it goes out in the tag that CompactionOffset reads.
	RemovableBelow int64
}

// AbortedTransaction tells a read_committed consumer which records to drop.
type AbortedTransaction struct{ ProducerID, FirstOffset int64 }

// EpochEnd is the first offset after a leader epoch.
type EpochEnd struct {
	Epoch     int32
	EndOffset int64
}

// LeaderHint names a partition's leader to a client that asked the wrong broker.
type LeaderHint struct{ ID, Epoch int32 }

// The first Fetch version with each feature.
const (
	fetchLogStart         = 5
	fetchSessions         = 7
	fetchPreferredReplica = 11
	fetchFlexible         = 12
	fetchTopicIDs         = 13
	fetchBrokers          = 16
)

// EncodeFetchResponse frames r, of version 4 to 18, and takes over its file ranges.
func EncodeFetchResponse(correlationID int32, r *FetchResponse) *Response {
	e := fetchEncoder{beginResponse(correlationID, r.Version >= fetchFlexible), r.Version}
	e.buf = kbin.AppendInt32(e.buf, r.ThrottleMillis)
	if e.version >= fetchSessions {
		e.buf = kbin.AppendInt16(e.buf, r.ErrorCode)
		e.buf = kbin.AppendInt32(e.buf, r.SessionID)
	}
	e.length(len(r.Topics))
	for i := range r.Topics {
		e.topic(&r.Topics[i])
	}
	if e.version >= fetchBrokers && len(r.Brokers) > 0 {
		e.brokersTag(r.Brokers)
	} else {
		e.noTags()
	}
	return e.finish()
}

type fetchEncoder struct {
	*Response
	version int16
}

// length starts an array or a byte string; -1 is null.
func (e fetchEncoder) length(n int) {
	if e.version >= fetchFlexible {
		e.buf = kbin.AppendUvarint(e.buf, uint32(n+1))
	} else {
		e.buf = kbin.AppendInt32(e.buf, int32(n))
	}
}

func (e fetchEncoder) noTags() {
	if e.version >= fetchFlexible {
		e.buf = append(e.buf, 0)
	}
}

func (e fetchEncoder) topic(t *FetchTopic) {
	switch {
	case e.version >= fetchTopicIDs:
		e.buf = append(e.buf, t.ID[:]...)
	case e.version >= fetchFlexible:
		e.buf = kbin.AppendCompactString(e.buf, t.Name)
	default:
		e.buf = kbin.AppendString(e.buf, t.Name)
	}
	e.length(len(t.Partitions))
	for i := range t.Partitions {
		e.partition(&t.Partitions[i])
	}
	e.noTags()
}

func (e fetchEncoder) partition(p *FetchPartition) {
	e.buf = kbin.AppendInt32(e.buf, p.Index)
	e.buf = kbin.AppendInt16(e.buf, p.ErrorCode)
	e.buf = kbin.AppendInt64(e.buf, p.HighWatermark)
	e.buf = kbin.AppendInt64(e.buf, p.LastStableOffset)
	if e.version >= fetchLogStart {
		e.buf = kbin.AppendInt64(e.buf, p.LogStartOffset)
	}
	e.aborted(p.Aborted)
	if e.version >= fetchPreferredReplica {
		e.buf = kbin.AppendInt32(e.buf, p.PreferredReadReplica)
	}
	e.length(int(p.Records.Length)) // never null, which librdkafka refuses
	e.splice(p.Records)
	if e.version >= fetchFlexible {
		e.partitionTags(p)
	}
}

func (e fetchEncoder) aborted(aborted []AbortedTransaction) {
	if aborted == nil {
		e.length(-1)
		return
	}
	e.length(len(aborted))
	for _, a := range aborted {
		e.buf = kbin.AppendInt64(e.buf, a.ProducerID)
		e.buf = kbin.AppendInt64(e.buf, a.FirstOffset)
		e.noTags()
	}
}

// partitionTags writes each tag as its number, its size and its content.
func (e fetchEncoder) partitionTags(p *FetchPartition) {
	countAt := len(e.buf)
	e.buf = append(e.buf, 0)
	if p.Diverging != nil {
		e.buf[countAt]++
		e.buf = append(e.buf, 0, 4+8+1)
		e.buf = kbin.AppendInt32(e.buf, p.Diverging.Epoch)
		e.buf = kbin.AppendInt64(e.buf, p.Diverging.EndOffset)
		e.noTags()
	}
	if p.CurrentLeader != nil {
		e.buf[countAt]++
		e.buf = append(e.buf, 1, 4+4+1)
		e.buf = kbin.AppendInt32(e.buf, p.CurrentLeader.ID)
		e.buf = kbin.AppendInt32(e.buf, p.CurrentLeader.Epoch)
		e.noTags()
	}
	if p.RemovableBelow > 0 {
		e.buf[countAt]++
		e.buf = append(kbin.AppendUvarint(e.buf, compactionTag), 8)
		e.buf = kbin.AppendInt64(e.buf, p.RemovableBelow)
	}
}

func (e fetchEncoder) brokersTag(brokers []kmsg.FetchResponseBroker) {
	field := kbin.AppendCompactArrayLen(nil, len(brokers))
	for _, b := range brokers {
		field = kbin.AppendInt32(field, b.NodeID)
		field = kbin.AppendCompactString(field, b.Host)
		field = kbin.AppendInt32(field, b.Port)
		field = kbin.AppendCompactNullableString(field, b.Rack)
		field = append(field, 0)
	}
	e.buf = append(e.buf, 1, 0) // one tag, number 0
	e.buf = append(kbin.AppendUvarint(e.buf, uint32(len(field))), field...)
}
