package api

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// count notes a served request. resp is nil if its handler has encoded the answer,
// or will; such a handler notes its own failures, and the time of a later answer.
func (b *Broker) count(call *session.Request, req kmsg.Request, resp kmsg.Response, reply session.Reply, throttle time.Duration) {
	if resp != nil {
		b.noteFailures(call.Client, call.Header, req, resp)
	}
	if reply.Later == nil {
		b.Tally.Answered(call.Header.Key, time.Since(call.Began))
	}
	if throttle > 0 {
		b.Tally.Throttled.Add(1)
		b.Tally.ThrottledNanos.Add(int64(throttle))
	}
}

func (b *Broker) countAppended(writes []write) {
	for i := range writes {
		if w := &writes[i]; w.err == nil && !w.appended.Duplicate {
			b.Tally.Produced(w.id.TopicID, int64(w.bytes), int64(w.records))
		}
	}
}

// noteProduceFailures takes an answer that acknowledge has filled in.
func (b *Broker) noteProduceFailures(client *session.Client, h wire.RequestHeader, transactionalID *string, resp *kmsg.ProduceResponse) {
	for _, t := range resp.Topics {
		if slices.ContainsFunc(t.Partitions, func(p kmsg.ProduceResponseTopicPartition) bool { return p.ErrorCode != 0 }) {
			b.noteFailures(client, h, &kmsg.ProduceRequest{TransactionID: transactionalID}, resp)
			return
		}
	}
}

func (b *Broker) countFetched(call *session.Request, image *metadata.Image, resp *wire.FetchResponse, follower bool) {
	notes := failureNotes{broker: b, client: call.Client, header: call.Header}
	if resp.ErrorCode != 0 {
		notes.add(failure{code: resp.ErrorCode})
	}
	for _, t := range resp.Topics {
		name, id := t.Name, t.ID
		topic := image.TopicByID(id)
		if call.Header.Version < 13 {
			topic = image.Topic(name)
		}
		if topic != nil {
			name, id = topic.Name, topic.ID
		}
		var bytes int64
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if bytes += p.Records.Length; p.ErrorCode != 0 {
				notes.add(failure{code: p.ErrorCode, topic: name, topicID: id})
			}
		}
		if follower {
			b.Tally.BytesToFollowers.Add(bytes)
		} else if bytes > 0 {
			b.Tally.Consumed(id, bytes)
		}
	}
}
