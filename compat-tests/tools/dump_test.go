package tools

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

func (o *operator) segments(n *broker.Node, partition string) []string {
	paths, err := filepath.Glob(filepath.Join(n.DataDir, partition, "[0-9]*.log"))
	must.OK(o.T, err)
	return paths
}

func (o *operator) sizeOf(paths []string) (size int64) {
	for _, path := range paths {
		info, err := os.Stat(path)
		must.OK(o.T, err)
		size += info.Size()
	}
	return size
}

// dump checks that every batch of a partition has the right checksum, and that no bytes are left over.
func (o *operator) dump(partition, option string) output {
	o.Helper()
	dumped := o.runAsIs(dumpLog, "", option+" --files "+strings.Join(o.segments(o.cluster.Node(1), partition), ",")).logsNothing()
	return dumped.hasTimes(dumped.count("baseOffset: …"), "baseOffset: … isvalid: true").hasTimes(0, "…invalid bytes…").hasTimes(0, "Error …")
}

func TestDumpLogDecodesRecordsOffsetsAndTransactions(t *testing.T) {
	onOwn(t, nil, nil, func(o *operator) {
		o.createTopic("dumped", []int32{1})
		codecs := map[string]kgo.CompressionCodec{
			"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		}
		for name, codec := range codecs {
			r := &kgo.Record{Topic: "dumped", Key: []byte(name), Value: []byte(strings.Repeat(name, 100)), Headers: []kgo.RecordHeader{{Key: "trace"}}}
			must.OK(o.T, o.newClient(kgo.ProducerBatchCompression(codec)).ProduceSync(o.ctx, r).FirstErr())
		}
		payer := o.begin("payer", "dumped", "paid")
		id, _, err := payer.ProducerID(o.ctx)
		must.OK(o.T, err)
		must.OK(o.T, payer.EndTransaction(o.ctx, kgo.TryCommit))
		o.awaitOffsets(o.admin.ListCommittedOffsets, "dumped", 7)
		must.OK(o.T, o.begin("doubter", "dumped", "unpaid").EndTransaction(o.ctx, kgo.TryAbort))
		o.awaitOffsets(o.admin.ListCommittedOffsets, "dumped", 9)
		for id, want := range map[string]string{"payer": "CompleteCommit", "doubter": "CompleteAbort"} {
			await(o, "the state of "+id, want, func() (string, error) {
				described, err := o.admin.DescribeTransactions(o.ctx, id)
				return described[id].State, err
			})
		}
		classic, _ := o.joinAndCommit("old", "dumped", []int64{3}).GroupMetadata()
		consumer, _ := o.joinAndCommit("new", "dumped", []int64{4}, kgo.ServerSideBalancer()).GroupMetadata()

		records := o.dump("dumped-0", "--print-data-log").
			has("baseOffset: 5 … producerId: %d … isTransactional: true isControl: false …", id).
			has("| offset: 5 … payload: paid").
			has("| offset: 6 … endTxnMarker: COMMIT coordinatorEpoch: 0").
			has("| offset: 8 … endTxnMarker: ABORT coordinatorEpoch: 0").
			hasTimes(9, "| offset: …")
		for name := range codecs {
			records.has("baseOffset: … compresscodec: %s …", name).
				has("| offset: … headerKeys: [trace] key: %s payload: %s", name, strings.Repeat(name, 100))
		}

		const commit = `…key: {"type":"1","data":{"group":"%s","topic":"dumped","partition":0}} payload: {"version":"4","data":{"offset":%d,…`
		offsets := o.dump("__consumer_offsets-0", "--offsets-decoder").has(commit, "old", 3).has(commit, "new", 4).
			has(`…key: {"type":"2","data":{"group":"old"}} payload: …"protocol":"cooperative-sticky","leader":"%s"…"topics":["dumped"]…`, classic).
			has(`…key: {"type":"5","data":{"groupId":"new","memberId":"%s"}} payload: …"subscribedTopicNames":["dumped"]…`, consumer)
		offsets.hasTimes(offsets.count("| offset: …"), `| offset: … key: {"type":…`).hasTimes(0, "…Error…").hasTimes(0, "…Unknown…")

		const state = `…key: {"type":"0","data":{"transactionalId":"%s"}} payload: …%s…"transactionStatus":%q,%s…`
		producer := fmt.Sprintf(`"producerId":%d,`, id)
		o.dump("__transaction_state-0", "--transaction-log-decoder").
			has(state, "payer", producer, "Ongoing", `"transactionPartitions":[{"topic":"dumped","partitionIds":[0]}]`).
			has(state, "payer", producer, "CompleteCommit", "").
			has(state, "doubter", "", "CompleteAbort", "").
			hasTimes(0, "…Error…")
	})
}

func TestDumpLogVerifiesIndexes(t *testing.T) {
	onOwn(t, nil, nil, func(o *operator) {
		o.createTopic("indexed", []int32{1})
		producer, start := o.newClient(kgo.ProducerBatchCompression(kgo.NoCompression())), time.Now()
		for i := range time.Duration(10) {
			r := &kgo.Record{Topic: "indexed", Value: make([]byte, 5000), Timestamp: start.Add(i * time.Minute)}
			must.OK(o.T, producer.ProduceSync(o.ctx, r).FirstErr())
		}
		aborter := o.begin("aborter", "indexed", "a", "b")
		id, _, err := aborter.ProducerID(o.ctx)
		must.OK(o.T, errors.Join(err, aborter.EndTransaction(o.ctx, kgo.TryAbort)))
		o.awaitOffsets(o.admin.ListCommittedOffsets, "indexed", 13)
		must.OK(o.T, o.cluster.Node(1).Stop(o.ctx))

		// The tool looks each entry up in the segment, and logs any mismatch.
		base := strings.TrimSuffix(o.segments(o.cluster.Node(1), "indexed-0")[0], ".log")
		o.runAsIs(dumpLog, "", fmt.Sprintf("--files %[1]s.index,%[1]s.timeindex,%[1]s.txnindex", base)).
			has("offset: 9 position: …").
			has("timestamp: %d offset: 9", start.Add(9*time.Minute).UnixMilli()).
			has("version: 0 producerId: %d firstOffset: 10 lastOffset: 12 lastStableOffset: 13", id).
			logsNothing()
	})
}
