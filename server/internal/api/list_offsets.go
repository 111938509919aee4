package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// greatestTimestamp asks for the record with the latest time. Like a time, it opens a batch.
const greatestTimestamp = -3

// namedPartition is a partition as requests without topic ids name it.
type namedPartition struct {
	topic string
	index int32
}

func (b *Broker) listOffsets(_ context.Context, call *session.Request, req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	image := b.Views.View().Image
	mentions := make(map[namedPartition]int)
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			mentions[namedPartition{t.Topic, p.Partition}]++
		}
	}
	resp := kmsg.NewPtrListOffsetsResponse()
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			name := namedPartition{t.Topic, p.Partition}
			var found log.Found
			var err error
			switch mentions[name] {
			case 0:
				continue // a repeat, already refused
			case 1:
				found, err = b.listOffset(call, image, req, t.Topic, p)
			default:
				err = kerr.InvalidRequest
			}
			delete(mentions, name)
			topic.Partitions = append(topic.Partitions, listedOffset(req.Version, p.Partition, found, err))
		}
		if len(topic.Partitions) > 0 {
			resp.Topics = append(resp.Topics, topic)
		}
	}
	return resp
}

func (b *Broker) listOffset(call *session.Request, image *metadata.Image, req *kmsg.ListOffsetsRequest, topic string, p kmsg.ListOffsetsRequestTopicPartition) (log.Found, error) {
	if p.Timestamp < lowestSpecialTimestamp(req.Version) {
		return log.Found{}, kerr.UnsupportedVersion
	}
	partition, err := b.hosted(image, topic, p.Partition)
	if err != nil {
		return log.Found{}, err
	}
	if p.Timestamp >= 0 || p.Timestamp == greatestTimestamp {
		release, err := call.ReserveInflating(min(wire.StoredInflatingMemory, call.MaxInflating()))
		if err != nil {
			return log.Found{}, err
		}
		defer release()
	}
	return partition.ListOffset(replication.OffsetQuery{
		Timestamp:          p.Timestamp,
		CurrentLeaderEpoch: p.CurrentLeaderEpoch,
		ReplicaID:          req.ReplicaID,
		ReadCommitted:      req.IsolationLevel == readCommitted,
	})
}

// lowestSpecialTimestamp bounds the negative timestamps that a version knows.
// Beyond latest (-1) and earliest (-2) they are: greatest timestamp, earliest
// local, latest tiered, and earliest pending upload.
func lowestSpecialTimestamp(version int16) int64 {
	switch {
	case version >= 11:
		return -6
	case version >= 9:
		return -5
	case version >= 8:
		return -4
	case version >= 7:
		return -3
	default:
		return -2
	}
}

func listedOffset(version int16, index int32, found log.Found, err error) kmsg.ListOffsetsResponseTopicPartition {
	answer := kmsg.ListOffsetsResponseTopicPartition{Partition: index, ErrorCode: wire.ErrorCode(err), Offset: -1, Timestamp: -1, LeaderEpoch: -1}
	switch {
	case err == nil:
		answer.Offset, answer.Timestamp, answer.LeaderEpoch = found.Offset, found.Timestamp, found.LeaderEpoch
	case answer.ErrorCode == kerr.OffsetNotAvailable.Code && version < 5:
		answer.ErrorCode = kerr.LeaderNotAvailable.Code
	}
	return answer
}
