package api

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// markerWait returns a marker's outcome once it is committed.
type markerWait = func(context.Context) error

// WriteMarkers answers WriteTxnMarkers, in the request's order, for the markers that name a
// partition. It appends every marker before it waits for any.
// A coordinator may call it before b.Views is set.
func (b *Broker) WriteMarkers(ctx context.Context, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	resp := &kmsg.WriteTxnMarkersResponse{Markers: make([]kmsg.WriteTxnMarkersResponseMarker, len(req.Markers))}
	waits := make(map[*int16]markerWait)
	malformed := slices.ContainsFunc(req.Markers, b.failsWholeRequest)
	for i := range req.Markers {
		marker := &req.Markers[i]
		resp.Markers[i].ProducerID = marker.ProducerID
		for _, t := range marker.Topics {
			answers := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(t.Partitions))
			resp.Markers[i].Topics = append(resp.Markers[i].Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: t.Topic, Partitions: answers})
			for j, index := range t.Partitions {
				if malformed {
					answers[j].Partition, answers[j].ErrorCode = index, kerr.UnknownServerError.Code
					continue
				}
				wait, err := b.appendMarker(marker, t.Topic, index)
				answers[j].Partition, answers[j].ErrorCode = index, wire.ErrorCode(err)
				if wait != nil {
					waits[&answers[j].ErrorCode] = wait
				}
			}
		}
	}
	for code, wait := range waits {
		switch *code = wire.ErrorCode(wait(ctx)); *code {
		case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code:
			*code = kerr.NotLeaderForPartition.Code
		}
	}
	resp.Markers = slices.DeleteFunc(resp.Markers, func(m kmsg.WriteTxnMarkersResponseMarker) bool {
		return !slices.ContainsFunc(m.Topics, func(t kmsg.WriteTxnMarkersResponseMarkerTopic) bool { return len(t.Partitions) > 0 })
	})
	return resp
}

// failsWholeRequest finds a marker without a producer or an epoch. Kafka notices one only
// when it has a partition to write it to, and in __consumer_offsets refuses just that one.
func (b *Broker) failsWholeRequest(m kmsg.WriteTxnMarkersRequestMarker) bool {
	if m.ProducerID != -1 && m.ProducerEpoch != -1 {
		return false
	}
	return slices.ContainsFunc(m.Topics, func(t kmsg.WriteTxnMarkersRequestMarkerTopic) bool {
		return t.Topic != metadata.OffsetsTopic && slices.ContainsFunc(t.Partitions, func(index int32) bool {
			_, err := b.hosted(b.Control.Image(), t.Topic, index)
			return err == nil
		})
	})
}

// appendMarker returns no wait if the outcome is known already.
func (b *Broker) appendMarker(m *kmsg.WriteTxnMarkersRequestMarker, topic string, index int32) (markerWait, error) {
	partition, err := b.hosted(b.Control.Image(), topic, index)
	switch {
	case err != nil:
		return nil, kerr.UnknownTopicOrPartition // as Kafka says of any that it does not host
	case m.ProducerID < 0 || m.ProducerEpoch == -1:
		return nil, kerr.UnknownServerError
	}
	batch := wire.NewMarkerBatch(m.ProducerID, m.ProducerEpoch, wire.Marker{Commit: m.Committed, CoordinatorEpoch: m.CoordinatorEpoch}, time.Now().UnixMilli())
	if settings, err := partition.LeaderConfig(); err == nil && settings.LogAppendTime {
		batch.MarkLogAppendTime()
	}
	raisesEpoch := m.TransactionVersion >= 2
	if topic == metadata.OffsetsTopic {
		return b.Groups.WriteMarker(index, batch, raisesEpoch), nil
	}
	appended, err := partition.AppendMarker(batch, raisesEpoch)
	if err != nil || appended.Committed {
		return nil, err
	}
	outcome := make(chan error, 1)
	partition.AwaitCommit(appended, b.Control.Settings().RequestTimeout, func(err error) { outcome <- err })
	return func(ctx context.Context) error {
		if len(outcome) > 0 {
			return <-outcome // even if another marker has used up the time
		}
		select {
		case err := <-outcome:
			return err
		case <-ctx.Done():
			return kerr.RequestTimedOut
		}
	}, nil
}
