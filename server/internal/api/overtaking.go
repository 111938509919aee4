package api

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// A producer may pipeline two batches to a partition that this broker is just
// learning of. If the first is refused and the second written, the first can
// never follow it. Kafka 4.4 allows that, as it takes any sequence from an
// unknown producer. Klamm does the same, except on a connection where a first
// batch has been refused.

func noteFirstBatch(client *session.Client, records []byte, err error) {
	if err == nil || !kerr.IsRetriable(kerr.ErrorForCode(wire.ErrorCode(err))) {
		return
	}
	if batch, _, err := wire.SplitBatch(records); err == nil && batch.ProducerID() >= 0 && batch.BaseSequence() == 0 {
		client.FirstBatchRefused = true
	}
}

func checkOvertaking(client *session.Client, partition *replication.Partition, batch wire.Batch) error {
	if client.FirstBatchRefused && batch.ProducerID() >= 0 && batch.BaseSequence() > 0 && partition.NeverWritten() {
		return wire.Errorf(kerr.OutOfOrderSequenceNumber, "sequence %d cannot come first; send the refused batch again", batch.BaseSequence())
	}
	return nil
}
