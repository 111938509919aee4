package api

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// screenBatches finds the faults for which Kafka refuses every partition of a request. It
// meets them as it looks for a transactional batch, and looks no further than the first.
func screenBatches(req *kmsg.ProduceRequest) error {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			switch transactional, err := wire.StartsTransactional(p.Records); {
			case transactional && req.TransactionID == nil:
				return kerr.TransactionalIDAuthorizationFailed
			case transactional || err != nil:
				return err
			}
		}
	}
	return nil
}

// checkOneProducer refuses a request in which several producers have transactional batches
// that could be written.
func checkOneProducer(req *kmsg.ProduceRequest, image *metadata.Image) error {
	if req.TransactionID == nil {
		return nil
	}
	var first wire.Batch
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			batch, err := wire.CheckProduced(p.Records, req.Version)
			if err != nil || !joinsTransaction(batch) {
				continue
			}
			switch _, err := (topicRef{t.Topic, t.TopicID, req.Version >= 13}).resolve(image, p.Partition); {
			case err != nil:
			case first == nil:
				first = batch
			case batch.ProducerID() != first.ProducerID() || batch.ProducerEpoch() != first.ProducerEpoch():
				return wire.Errorf(kerr.InvalidProducerIDMapping, "the request has transactional batches of more than one producer")
			}
		}
	}
	return nil
}

// admission checks the batches of one request against their topics' terms.
type admission struct {
	call             *session.Request
	req              *kmsg.ProduceRequest
	inflation        *wire.Inflation
	recordErrorsLeft int
}

// admit returns the batch to append. For a transactional one, it comes after the coordinator's word.
func (a *admission) admit(w *write, batch wire.Batch) (_ wire.Batch, err error) {
	switch {
	case a.req.Acks < acksAll || a.req.Acks > 1:
		return nil, kerr.InvalidRequiredAcks
	case metadata.IsInternalTopic(w.topic) && a.call.Header.ClientID != adminClientID:
		return nil, wire.Errorf(kerr.InvalidTopicException, "only the broker writes to %s", w.topic)
	}
	if w.settings, err = w.partition.LeaderConfig(); err != nil {
		return nil, err
	}
	if batch, err = wire.Admit(batch, BatchRules(w.settings, a.inflation)); err != nil {
		a.recordErrorsLeft -= limitRecordErrors(err, a.recordErrorsLeft)
		return nil, err
	}
	return batch, checkOvertaking(a.call.Client, w.partition, batch)
}

// limitRecordErrors has err name at most limit records, and returns how many it names.
func limitRecordErrors(err error, limit int) int {
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok {
		return 0
	}
	if len(refusal.Records) > limit {
		refusal.Records = append([]wire.RecordError(nil), refusal.Records[:limit]...) // frees the rest
	}
	return len(refusal.Records)
}

// BatchRules returns a topic's terms for a batch that is produced now.
func BatchRules(topic *config.Topic, inflation *wire.Inflation) wire.Rules {
	rules := wire.Rules{
		MaxBatchBytes:  topic.MaxMessageBytes,
		MaxRecordBytes: topic.MaxRecordBytes,
		RequireKeys:    topic.Compact,
		LogAppendTime:  topic.LogAppendTime,
		MaxBefore:      topic.TimestampBeforeMaxMs,
		MaxAfter:       topic.TimestampAfterMaxMs,
		Now:            time.Now().UnixMilli(),
		Inflation:      inflation,
		Recompress:     topic.Compression != "producer",
	}
	switch topic.Compression {
	case "gzip":
		rules.Codec, rules.Level = wire.CodecGzip, topic.GzipLevel
	case "snappy":
		rules.Codec = wire.CodecSnappy
	case "lz4":
		rules.Codec, rules.Level = wire.CodecLZ4, topic.LZ4Level
	case "zstd":
		rules.Codec, rules.Level = wire.CodecZstd, topic.ZstdLevel
	}
	return rules
}
