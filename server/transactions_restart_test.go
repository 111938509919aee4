package server_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/wire"
)

const firstSegment = "00000000000000000000.log"

// startPipeline starts a lone broker whose internal topics have one partition each.
func startPipeline(t *testing.T) (server.Options, *server.Server, *rawProducer) {
	o := options(t, 1, map[string]string{
		"create.topics": "orders:1", "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "log.cleaner.backoff.ms": "10",
	})
	s, p := start(t, o), &rawProducer{t: t}
	p.connect(s)
	p.init(time.Minute)
	p.call(&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: "g"})
	return o, s, p
}

func TestALoneBrokerKilledBetweenDecisionAndMarkersCompletesTheTransaction(t *testing.T) {
	t.Parallel()
	o, s, p := startPipeline(t)
	p.write(12, 0, 0, nil, 0)
	p.commitOffset(0, 20)

	// The kill leaves the folder as it is now, with one more batch: the decision.
	running, killed := o.Settings["log.dirs"], t.TempDir()
	must.OK(t, os.CopyFS(killed, os.DirFS(running)))
	states := filepath.Join(metadata.TransactionsTopic+"-0", firstSegment)
	undecided := len(must.Get(os.ReadFile(filepath.Join(killed, states)))(t))
	p.complete(0, true)
	must.OK(t, s.Close())
	all := must.Get(os.ReadFile(filepath.Join(running, states)))(t)
	must.OK(t, os.WriteFile(filepath.Join(killed, states), all[:undecided+wire.Batch(all[undecided:]).Size()], 0o600))

	o.Settings["log.dirs"] = killed
	s = start(t, o)
	readCommitted(t, s, 0, 1, "v")
	p.connect(s)
	p.end(0, true)
	p.wantOffset(true, 20, nil)
}

func TestTransactionsAndTheirOffsetsReloadFromCompactedTopics(t *testing.T) {
	t.Parallel()
	o, s, p := startPipeline(t)
	eager := []kadm.AlterConfig{{Name: "max.compaction.lag.ms", Value: new("1")}, {Name: "delete.retention.ms", Value: new("0")}}
	for _, altered := range must.Get(admin(t, s).AlterTopicConfigs(bounded(t), eager, metadata.OffsetsTopic, metadata.TransactionsTopic))(t) {
		must.OK(t, altered.Err)
	}
	for epoch, commit := range []bool{true, true, false} {
		p.commitOffset(int16(epoch), int64(10*epoch))
		p.complete(int16(epoch), commit)
	}
	p.awaitRecords(metadata.OffsetsTopic, 1)
	p.commitOffset(3, 30)
	p.awaitRecords(metadata.TransactionsTopic, 1)
	must.OK(t, s.Close())

	p.connect(start(t, o))
	p.wantOffset(false, 10, nil)
	p.wantOffset(true, -1, kerr.UnstableOffsetCommit)
	p.complete(3, true)
	p.wantOffset(true, 30, nil)
}

// awaitRecords waits until compaction leaves that many records in a topic, markers aside.
func (p *rawProducer) awaitRecords(topic string, want int) {
	p.t.Helper()
	await(p.t, "the compaction of "+topic, func() bool { return p.countRecords(topic) == want })
}

func (p *rawProducer) countRecords(topic string) (n int) {
	for offset := int64(0); ; {
		got := p.call(&kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxBytes: 1 << 20, Topics: []kmsg.FetchRequestTopic{
			{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: offset, PartitionMaxBytes: 1 << 20}}},
		}}).(*kmsg.FetchResponse).Topics[0].Partitions[0]
		must.OK(p.t, kerr.ErrorForCode(got.ErrorCode))
		if offset == got.HighWatermark {
			return n
		}
		for b, rest, err := wire.SplitBatch(got.RecordBatches); err == nil; b, rest, err = wire.SplitBatch(rest) {
			if offset = b.LastOffset() + 1; !b.IsControl() {
				n += int(b.RecordCount())
			}
		}
	}
}
