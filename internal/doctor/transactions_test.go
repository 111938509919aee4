package doctor_test

import (
	"encoding/binary"
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/internal/must"
)

// beginTransaction leaves one open on orders/0.
func beginTransaction(t *testing.T, addr, id string) *kgo.Client {
	t.Helper()
	producer := connect(t, addr, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must.OK(t, producer.BeginTransaction())
	must.OK(t, produce(t, producer, "orders"))
	return producer
}

func TestAnOpenTransactionIsNamedUntilItEnds(t *testing.T) {
	t.Parallel()
	addr := start(t)["PLAINTEXT"]
	producer, cl := beginTransaction(t, addr, "check out"), connect(t, addr)
	expectOnly(t, cl, doctor.OpenTransaction, `transaction "check out"`, "has been open for", "consumers of orders/0", "timeout of 10m0s", "klamm txn abort 'check out'")
	if report := doctor.Examine(bounded(t), cl, doctor.Options{Timeout: patience, TransactionAge: time.Hour}); len(report.Findings) > 0 {
		t.Errorf("a young transaction is shown: %+v", report)
	}
	must.OK(t, producer.EndTransaction(bounded(t), kgo.TryCommit))
	eventually(t, "the markers", func() bool { return len(examine(t, cl).Findings) == 0 })
}

// leaveHanging writes to orders/1 behind the coordinator's back.
func leaveHanging(t *testing.T, addr string, producerID int64) {
	record := kmsg.Record{Value: []byte("one")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	const transactional = 0x10
	batch := (&kmsg.RecordBatch{Magic: 2, Attributes: transactional, ProducerID: producerID, NumRecords: 1, Records: record.AppendTo(nil)}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	req := &kmsg.ProduceRequest{TransactionID: new("lost"), Topics: []kmsg.ProduceRequestTopic{{
		Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 1, Records: batch}},
	}}}
	resp := must.Get(req.RequestWith(bounded(t), connect(t, addr, kgo.MaxVersions(kversion.V3_0_0()))))(t)
	must.OK(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
}

func TestAHangingTransactionOfAProducerThatGoesOn(t *testing.T) {
	t.Parallel()
	addr := start(t, map[string]string{"transaction.partition.verification.enable": "false"})["PLAINTEXT"]
	id, _, err := beginTransaction(t, addr, "checkout").ProducerID(bounded(t))
	must.OK(t, err)
	leaveHanging(t, addr, id)
	await(t, connect(t, addr), doctor.OpenTransaction, "on orders/1", "no coordinator lists it")
}

func TestATransactionThatNoCoordinatorKnows(t *testing.T) {
	t.Parallel()
	addr := start(t, map[string]string{"transaction.partition.verification.enable": "false"})["PLAINTEXT"]
	leaveHanging(t, addr, 42)
	expectOnly(t, connect(t, addr), doctor.OpenTransaction, "producer 42 on orders/1", "no coordinator lists it", "klamm txn abort --topic orders --partition 1 --offset 0")
}
