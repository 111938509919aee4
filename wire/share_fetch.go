package wire

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// EncodeShareFetchResponse frames r, of version 1 or 2, with records in place of its
// partitions' own: one range for each partition, in order. It takes over the ranges.
func EncodeShareFetchResponse(correlationID int32, r *kmsg.ShareFetchResponse, records []FileRange) *Response {
	out := beginResponse(correlationID, true)
	out.buf = kbin.AppendInt32(out.buf, r.ThrottleMillis)
	out.buf = appendOutcome(out.buf, r.ErrorCode, r.ErrorMessage)
	out.buf = kbin.AppendInt32(out.buf, r.AcquisitionLockTimeoutMillis)
	out.buf = kbin.AppendCompactArrayLen(out.buf, len(r.Topics))
	for _, t := range r.Topics {
		out.buf = kbin.AppendCompactArrayLen(append(out.buf, t.TopicID[:]...), len(t.Partitions))
		for i := range t.Partitions {
			out.sharePartition(&t.Partitions[i], records[i])
		}
		out.buf, records = append(out.buf, 0), records[len(t.Partitions):]
	}
	out.buf = kbin.AppendCompactArrayLen(out.buf, len(r.NodeEndpoints))
	for _, n := range r.NodeEndpoints {
		out.buf = kbin.AppendInt32(out.buf, n.NodeID)
		out.buf = kbin.AppendCompactString(out.buf, n.Host)
		out.buf = kbin.AppendInt32(out.buf, n.Port)
		out.buf = append(kbin.AppendCompactNullableString(out.buf, n.Rack), 0)
	}
	out.buf = append(out.buf, 0)
	return out.finish()
}

func (r *Response) sharePartition(p *kmsg.ShareFetchResponseTopicPartition, records FileRange) {
	r.buf = kbin.AppendInt32(r.buf, p.Partition)
	r.buf = appendOutcome(r.buf, p.ErrorCode, p.ErrorMessage)
	r.buf = appendOutcome(r.buf, p.AcknowledgeErrorCode, p.AcknowledgeErrorMessage)
	r.buf = kbin.AppendInt32(r.buf, p.CurrentLeader.LeaderID)
	r.buf = append(kbin.AppendInt32(r.buf, p.CurrentLeader.LeaderEpoch), 0)
	r.buf = kbin.AppendCompactArrayLen(r.buf, int(records.Length))
	r.splice(records)
	r.buf = kbin.AppendCompactArrayLen(r.buf, len(p.AcquiredRecords))
	for _, a := range p.AcquiredRecords {
		r.buf = kbin.AppendInt64(r.buf, a.FirstOffset)
		r.buf = kbin.AppendInt64(r.buf, a.LastOffset)
		r.buf = append(kbin.AppendInt16(r.buf, a.DeliveryCount), 0)
	}
	r.buf = append(r.buf, 0)
}

func appendOutcome(buf []byte, code int16, message *string) []byte {
	return kbin.AppendCompactNullableString(kbin.AppendInt16(buf, code), message)
}
