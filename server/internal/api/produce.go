package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

const (
	acksNone = 0
	acksAll  = -1

	// Kafka lets its own tools, by this client id, write to internal topics.
	adminClientID = "__admin_client"
	// maxRecordErrors is for a whole request: a tiny compressed batch can hold thousands of bad records.
	maxRecordErrors = 10_000
)

// write is the fate of one partition's batch.
type write struct {
	id             metadata.PartitionID
	partition      *replication.Partition
	appended       replication.Appended
	err            error
	answer         *kmsg.ProduceResponseTopicPartition
	topic          string
	bytes, records int32         // as the producer sent them
	logStart       int64         // to go with an error
	settings       *config.Topic // set once the log's own checks have begun
	// A transactional batch waits here for appendTransactional.
	transactional wire.Batch
}

func (b *Broker) produce(ctx context.Context, call *session.Request, req *kmsg.ProduceRequest) session.Reply {
	image := b.Views.View().Image
	resp := &kmsg.ProduceResponse{Version: req.Version, Topics: make([]kmsg.ProduceResponseTopic, len(req.Topics))}
	var writes []write
	caller := b.Access.Caller(call.Client)
	refusedAsAWhole := cmp.Or(screenBatches(req), caller.CheckTransactional(req))
	keepOneBatchEach(req)
	refusedAsAWhole = cmp.Or(refusedAsAWhole, checkOneProducer(req, image))
	checks := &admission{call: call, req: req, inflation: &wire.Inflation{RequestBytes: len(call.Body), Memory: call}, recordErrorsLeft: maxRecordErrors}
	for i, t := range req.Topics {
		ref, denied := topicRef{t.Topic, t.TopicID, req.Version >= 13}, refusedAsAWhole
		if denied == nil {
			denied = ref.check(caller, guard.Write, image)
		}
		if call.TopicFault != nil {
			denied = cmp.Or(denied, call.TopicFault(t.Topic, t.TopicID))
		}
		answers := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers}
		for j, p := range t.Partitions {
			w := write{id: metadata.PartitionID{Index: p.Partition}, answer: &answers[j]}
			topic, err := ref.resolve(image, p.Partition)
			if denied != nil {
				err = denied
			} else if err == nil {
				w.id.TopicID = topic.ID
				err = b.appendProduced(&w, checks, topic, p.Records)
			}
			w.err = err
			noteFirstBatch(call.Client, p.Records, err)
			writes = append(writes, w)
		}
	}
	b.appendTransactional(ctx, checks, writes)
	b.countAppended(writes)
	var uncommitted int32
	for i := range writes {
		noteFirstBatch(call.Client, writes[i].transactional, writes[i].err)
		writes[i].noteLogStart()
		if writes[i].awaitsReplicas(req.Acks) {
			uncommitted++
		}
	}

	if err := checks.inflation.Refusal(); err != nil {
		call.LogRefusal(err)
	}
	const headerBytes = 14 // and the client id
	call.Usage.Add(metadata.ProducerByteRate, int64(headerBytes+len(call.Header.ClientID)+len(call.Body)))
	resp.ThrottleMillis = call.Usage.ThrottleMillis()
	client, header, began, transactionalID := call.Client, call.Header, call.Began, req.TransactionID
	if req.Acks == acksNone {
		b.noteProduceFailures(client, header, transactionalID, b.acknowledge(client, resp, writes))
		return unacknowledged(writes)
	}
	if uncommitted == 0 {
		b.noteProduceFailures(client, header, transactionalID, b.acknowledge(client, resp, writes))
		return session.Reply{Response: wire.EncodeResponse(header.CorrelationID, resp)}
	}
	timeout := time.Duration(req.TimeoutMillis) * time.Millisecond
	return session.Reply{Later: func(complete func(*wire.Response)) {
		awaitCommits(writes, uncommitted, timeout, func() {
			b.noteProduceFailures(client, header, transactionalID, b.acknowledge(client, resp, writes))
			b.Tally.Answered(header.Key, time.Since(began))
			complete(wire.EncodeResponse(header.CorrelationID, resp))
		})
	}}
}

// appendProduced checks a batch, in the order that decides which of several
// faults Kafka reports, and appends it.
func (b *Broker) appendProduced(w *write, checks *admission, topic *metadata.Topic, records []byte) error {
	batch, err := wire.CheckProduced(records, checks.req.Version)
	if err != nil {
		return err
	}
	w.topic, w.bytes, w.records = topic.Name, int32(len(batch)), batch.RecordCount()
	if w.partition, err = b.Replicas.Partition(w.id); err != nil {
		return err
	}
	if joinsTransaction(batch) {
		w.transactional = batch
		return nil
	}
	if batch, err = checks.admit(w, batch); err != nil {
		return err
	}
	w.appended, err = w.partition.Append(batch, checks.req.Acks == acksAll)
	return err
}

// noteLogStart gives the log's start with the errors that Kafka gives it with. From it, a
// producer can tell that the broker has forgotten it only because its records were deleted.
func (w *write) noteLogStart() {
	w.logStart = -1
	switch wire.ErrorCode(w.err) {
	case 0:
		w.logStart = w.appended.LogStartOffset
	case kerr.NotLeaderForPartition.Code, kerr.MessageTooLarge.Code, kerr.RecordListTooLarge.Code, kerr.CorruptMessage.Code, kerr.KafkaStorageError.Code:
	default:
		if w.settings != nil {
			w.logStart = w.partition.LogStart()
		}
	}
}

func (w *write) awaitsReplicas(acks int16) bool {
	return acks == acksAll && w.err == nil && !w.appended.Committed
}

// awaitCommits calls done once each of the uncommitted writes has an outcome.
func awaitCommits(writes []write, uncommitted int32, timeout time.Duration, done func()) {
	var left atomic.Int32
	left.Store(uncommitted)
	for i := 0; uncommitted > 0; i++ {
		w := &writes[i]
		if !w.awaitsReplicas(acksAll) {
			continue
		}
		uncommitted--
		w.partition.AwaitCommit(w.appended, timeout, func(err error) {
			w.err = err
			if left.Add(-1) == 0 {
				done()
			}
		})
	}
}

// unacknowledged ends an acks=0 request. Such a client reads no answers, so
// closing its connection is the only way to tell it of a failure.
func unacknowledged(writes []write) session.Reply {
	for _, w := range writes {
		if w.err != nil {
			return session.Reply{Close: fmt.Errorf("a produce with acks=0 failed: %w", w.err)}
		}
	}
	return session.Reply{}
}

func (b *Broker) acknowledge(client *session.Client, resp *kmsg.ProduceResponse, writes []write) *kmsg.ProduceResponse {
	var leaders redirects
	for i := range writes {
		w := &writes[i]
		w.fillAnswer(resp.Version)
		if w.answer.ErrorCode == kerr.NotLeaderForPartition.Code && resp.Version >= 10 {
			hint := &w.answer.CurrentLeader
			hint.LeaderID, hint.LeaderEpoch = leaders.leaderOf(b.directory(b.Control.Image(), client), w.id)
		}
	}
	for _, at := range leaders {
		resp.Brokers = append(resp.Brokers, kmsg.ProduceResponseBroker{NodeID: at.id, Host: at.host, Port: at.port, Rack: at.rack})
	}
	return resp
}

func (w *write) fillAnswer(version int16) {
	a := w.answer
	a.Default()
	a.Partition = w.id.Index
	if w.err == nil {
		a.BaseOffset, a.LogStartOffset = w.appended.BaseOffset, w.appended.LogStartOffset
		// Kafka tells a duplicate when the original was stamped, whoever stamped it.
		if w.settings.LogAppendTime || w.appended.Duplicate {
			a.LogAppendTime = w.appended.MaxTimestamp
		}
		return
	}
	a.BaseOffset = -1
	a.ErrorCode, a.ErrorMessage = wire.ErrorCode(w.err), wire.ErrorMessage(w.err)
	a.LogStartOffset = w.logStart
	if a.ErrorCode == kerr.KafkaStorageError.Code && version <= 3 {
		a.ErrorCode = kerr.NotLeaderForPartition.Code // older clients would not retry a code they do not know
	}
	if refusal, ok := errors.AsType[*wire.Error](w.err); ok {
		for _, r := range refusal.Records {
			a.ErrorRecords = append(a.ErrorRecords, kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: r.Index, ErrorMessage: &r.Message})
		}
	}
}
