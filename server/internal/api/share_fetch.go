package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

func (b *Broker) shareFetch(ctx context.Context, call *session.Request, req *kmsg.ShareFetchRequest) session.Reply {
	a := share.Answer{Err: b.checkShareVersion()}
	if a.Err == nil {
		a = b.Shares.Fetch(ctx, b.shareClient(call), req)
	}
	resp := &kmsg.ShareFetchResponse{
		ErrorCode: wire.ErrorCode(a.Err), ErrorMessage: wire.ErrorMessage(a.Err),
		AcquisitionLockTimeoutMillis: int32(a.LockDuration.Milliseconds()),
	}
	var leaders redirects
	var records []wire.FileRange
	for _, outcomes := range outcomesByTopic(a.Partitions) {
		topic := kmsg.ShareFetchResponseTopic{TopicID: outcomes[0].ID.TopicID}
		for _, o := range outcomes {
			records = append(records, o.Records)
			b.Tally.Consumed(o.ID.TopicID, o.Records.Length)
			topic.Partitions = append(topic.Partitions, kmsg.ShareFetchResponseTopicPartition{
				Partition: o.ID.Index, AcquiredRecords: o.Acquired, CurrentLeader: b.shareLeaderHint(call, &leaders, o),
				ErrorCode: wire.ErrorCode(o.FetchErr), ErrorMessage: wire.ErrorMessage(o.FetchErr),
				AcknowledgeErrorCode: wire.ErrorCode(o.AckErr), AcknowledgeErrorMessage: wire.ErrorMessage(o.AckErr),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	for _, at := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint{NodeID: at.id, Host: at.host, Port: at.port, Rack: at.rack})
	}
	// The records are acquired, so they go out even to a client that is over its quota.
	var bytes int64
	for _, r := range records {
		bytes += r.Length
	}
	call.Usage.Add(metadata.ConsumerByteRate, bytes)
	resp.ThrottleMillis = call.Usage.ThrottleMillis()
	b.noteFailures(call.Client, call.Header, req, resp)
	return session.Reply{Response: wire.EncodeShareFetchResponse(call.Header.CorrelationID, resp, records)}
}

func (b *Broker) shareAcknowledge(ctx context.Context, call *session.Request, req *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	a := share.Answer{Err: b.checkShareVersion()}
	if a.Err == nil {
		a = b.Shares.Acknowledge(ctx, b.shareClient(call), req)
	}
	resp := &kmsg.ShareAcknowledgeResponse{
		ErrorCode: wire.ErrorCode(a.Err), ErrorMessage: wire.ErrorMessage(a.Err),
		AcquisitionLockTimeoutMillis: int32(a.LockDuration.Milliseconds()),
	}
	var leaders redirects
	for _, outcomes := range outcomesByTopic(a.Partitions) {
		topic := kmsg.ShareAcknowledgeResponseTopic{TopicID: outcomes[0].ID.TopicID}
		for _, o := range outcomes {
			topic.Partitions = append(topic.Partitions, kmsg.ShareAcknowledgeResponseTopicPartition{
				Partition: o.ID.Index, ErrorCode: wire.ErrorCode(o.AckErr), ErrorMessage: wire.ErrorMessage(o.AckErr),
				CurrentLeader: kmsg.ShareAcknowledgeResponseTopicPartitionCurrentLeader(b.shareLeaderHint(call, &leaders, o)),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	for _, at := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: at.id, Host: at.host, Port: at.port, Rack: at.rack})
	}
	return resp
}

func (b *Broker) shareClient(call *session.Request) share.Client {
	client := share.Client{Principal: call.Client.Principal}
	if caller := b.Access.Caller(call.Client); call.TopicFault != nil {
		client.CheckRead = func(id [16]byte) error { return cmp.Or(caller.CheckTopicID(guard.Read, id), call.TopicFault("", id)) }
	} else if caller.Checked() {
		client.CheckRead = func(id [16]byte) error { return caller.CheckTopicID(guard.Read, id) }
	}
	return client
}

func outcomesByTopic(outcomes []*share.Outcome) (topics [][]*share.Outcome) {
	index := make(map[[16]byte]int)
	for _, o := range outcomes {
		i, seen := index[o.ID.TopicID]
		if !seen {
			i, index[o.ID.TopicID], topics = len(topics), len(topics), append(topics, nil)
		}
		topics[i] = append(topics[i], o)
	}
	return topics
}

// shareLeaderHint has a meaning only if the client is to go to another leader. It is
// then -1 and -1 if none is known, since zeros would send the client to node 0.
func (b *Broker) shareLeaderHint(call *session.Request, leaders *redirects, o *share.Outcome) kmsg.ShareFetchResponseTopicPartitionCurrentLeader {
	if code := kerr.NotLeaderForPartition.Code; wire.ErrorCode(o.FetchErr) == code || wire.ErrorCode(o.AckErr) == code {
		if leader, epoch := leaders.leaderOf(b.directory(b.Control.Image(), call.Client), o.ID); leader >= 0 {
			return kmsg.ShareFetchResponseTopicPartitionCurrentLeader{LeaderID: leader, LeaderEpoch: epoch}
		}
		return kmsg.ShareFetchResponseTopicPartitionCurrentLeader{LeaderID: -1, LeaderEpoch: -1}
	}
	return kmsg.ShareFetchResponseTopicPartitionCurrentLeader{}
}
