package server_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/wire"
)

func transactor(t *testing.T, s *server.Server, id string, opts ...kgo.Opt) *kgo.Client {
	return connect(t, s.Addrs(), append(opts, kgo.TransactionalID(id), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
}

// readCommitted returns the values in partition 0 from an offset on, up to last.
func readCommitted(t *testing.T, s *server.Server, topic string, from int64, maxBytes int32, last string) (values []string) {
	t.Helper()
	client := connect(t, s.Addrs(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxPartitionBytes(maxBytes),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(from)}}))
	defer client.Close()
	for ctx := bounded(t); !slices.Contains(values, last); {
		fetches := client.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, strings.TrimSpace(string(r.Value))) })
	}
	return values
}

// rotateLeader gives partition 0 of a topic to its next replica.
func rotateLeader(t *testing.T, adm *kadm.Client, topic string) {
	t.Helper()
	ctx := bounded(t)
	replicas := must(adm.Metadata(ctx, topic))(t).Topics[topic].Partitions[0].Replicas
	preferNext := func() error {
		replicas = slices.Concat(replicas[1:], replicas[:1])
		check(t, must(adm.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}}))(t).Error())
		return must(adm.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}}))(t)[topic][0].Err
	}
	err := preferNext()
	if errors.Is(err, kerr.ElectionNotNeeded) { // The client's metadata was one rotation behind.
		err = preferNext()
	}
	check(t, err)
}

func TestTransactionsStayWholeWhileLeadersAndCoordinatorsMove(t *testing.T) {
	t.Parallel()
	for protocol, versions := range map[string]*kversion.Versions{"older": kversion.V3_7_0(), "newer": kversion.Stable()} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := start(t, options(t, 3, map[string]string{"transaction.state.log.num.partitions": "1"}))
			adm, ctx := kadm.NewClient(connect(t, s.Addrs(), kgo.MetadataMinAge(10*time.Millisecond))), bounded(t)
			must(adm.CreateTopic(ctx, 1, 3, map[string]*string{"segment.bytes": new("1048576")}, "orders"))(t)
			producer := transactor(t, s, "t", kgo.MaxVersions(versions))
			// Three of these fill a segment, so transactions span segments.
			padding := strings.Repeat(" ", 300_000)
			committed := map[int64]string{}
			for round := range 5 {
				check(t, producer.BeginTransaction())
				commit := round%2 == 0
				for i, moved := range []string{"orders", metadata.TransactionsTopic} {
					value := fmt.Sprint(round, ".", i)
					written := must(producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte(value + padding)}).First())(t)
					if commit {
						committed[written.Offset] = value
					}
					rotateLeader(t, adm, moved)
				}
				check(t, producer.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
			}

			offsets := slices.Sorted(maps.Keys(committed))
			for from := range offsets[len(offsets)-1] {
				var want []string
				for _, offset := range offsets {
					if offset >= from {
						want = append(want, committed[offset])
					}
				}
				limit := []int32{1, 400_000, 1 << 20}[from%3]
				if got := readCommitted(t, s, "orders", from, limit, "4.1"); !slices.Equal(got, want) {
					t.Fatalf("from offset %d, in fetches of %d bytes: got %q, want %q", from, limit, got, want)
				}
			}
		})
	}
}

func TestTransactionsTopicFitsTheCluster(t *testing.T) {
	t.Parallel()
	for brokers, minISR := range map[int]string{1: "1", 3: "2"} {
		s := start(t, options(t, brokers, nil))
		adm, ctx := admin(t, s), bounded(t)
		check(t, adm.FindTxnCoordinators(ctx, "t").Error())
		partitions := must(adm.ListTopicsWithInternal(ctx))(t)[metadata.TransactionsTopic].Partitions
		configs := must(adm.DescribeTopicConfigs(ctx, metadata.TransactionsTopic))(t)[0].Configs
		got := configs[slices.IndexFunc(configs, func(c kadm.Config) bool { return c.Key == "min.insync.replicas" })].MaybeValue()
		if len(partitions) != 50 || partitions.NumReplicas() != brokers || got != minISR {
			t.Errorf("%d brokers: %d partitions of %d replicas, of which %s must be in sync", brokers, len(partitions), partitions.NumReplicas(), got)
		}
	}
}

func TestAfterARestartAnAbandonedTransactionEndsWithoutAnyWrite(t *testing.T) {
	t.Parallel()
	o := options(t, 1, map[string]string{"create.topics": "orders:1"})
	s := must(server.Start(bounded(t), o))(t)
	abandoned := transactor(t, s, "t", kgo.TransactionTimeout(time.Second))
	check(t, abandoned.BeginTransaction())
	produce(t, abandoned, "orders", []string{"abandoned"})
	produce(t, connect(t, s.Addrs()), "orders", []string{"behind it"})
	abandoned.Close()
	check(t, s.Close())

	s = start(t, o)
	if got := readCommitted(t, s, "orders", 0, 1, "behind it"); len(got) != 1 {
		t.Fatalf("read %q", got)
	}
	if stable := must(admin(t, s).ListCommittedOffsets(bounded(t), "orders"))(t)["orders"][0].Offset; stable != 3 {
		t.Fatalf("the last stable offset is %d, want 3", stable)
	}
}

// rawProducer sends exactly the requests that a test names, to a lone broker.
type rawProducer struct {
	t    *testing.T
	conn *peer.Client
	id   int64
}

func (p *rawProducer) connect(s *server.Server) { p.conn = direct(p.t, s.Addrs()[0]) }

func (p *rawProducer) call(req kmsg.Request) kmsg.Response {
	return must(p.conn.Call(bounded(p.t), req))(p.t)
}

func (p *rawProducer) init() {
	p.call(&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorType: 1, CoordinatorKey: "t"})
	p.id = p.call(&kmsg.InitProducerIDRequest{TransactionalID: new("t"), TransactionTimeoutMillis: 60_000}).(*kmsg.InitProducerIDResponse).ProducerID
}

func (p *rawProducer) write(version, epoch int16, sequence int32, wantErr error, wantOffset int64) {
	p.t.Helper()
	var batch wire.BatchBuilder
	batch.SetProducer(p.id, epoch, sequence, true)
	batch.Add(time.Now().UnixMilli(), nil, []byte("v"))
	got := p.call(&kmsg.ProduceRequest{Version: version, TransactionID: new("t"), Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build()}}},
	}}).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if got.ErrorCode != wire.ErrorCode(wantErr) || got.BaseOffset != wantOffset {
		p.t.Fatalf("epoch %d, sequence %d: error %d at offset %d, want %v at %d", epoch, sequence, got.ErrorCode, got.BaseOffset, wantErr, wantOffset)
	}
}

func TestAProducerIsRememberedAfterItsRecordsAreDeleted(t *testing.T) {
	t.Parallel()
	o := options(t, 1, map[string]string{"create.topics": "orders:1"})
	s, p := must(server.Start(bounded(t), o))(t), &rawProducer{t: t}
	p.connect(s)
	p.init()
	p.write(12, 0, 0, nil, 0)
	p.call(&kmsg.EndTxnRequest{Version: 5, TransactionalID: "t", ProducerID: p.id, Commit: true})
	p.write(12, 1, 0, nil, 2)
	check(t, must(admin(t, s).DeleteRecords(bounded(t), kadm.Offsets{"orders": {0: {Topic: "orders", At: 3}}}))(t).Error())
	check(t, s.Close())

	p.connect(start(t, o))
	p.write(12, 1, 0, nil, 2)
	p.write(12, 0, 1, kerr.InvalidProducerEpoch, -1)
	p.write(12, 1, 1, nil, 3)
}

func TestASecondBatchWaitsForAFirstThatCouldNotBeVerified(t *testing.T) {
	t.Parallel()
	s, p := start(t, options(t, 1, map[string]string{"create.topics": "orders:1"})), &rawProducer{t: t}
	produce(t, connect(t, s.Addrs()), "orders", []string{"from another producer"})
	p.connect(s)
	p.write(11, 0, 0, kerr.NotEnoughReplicas, -1) // There is no coordinator yet.
	p.init()
	p.call(&kmsg.AddPartitionsToTxnRequest{TransactionalID: "t", ProducerID: p.id, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "orders", Partitions: []int32{0}}}})
	p.write(11, 0, 1, kerr.OutOfOrderSequenceNumber, -1)
	p.write(11, 0, 0, nil, 1)
	p.write(11, 0, 1, nil, 2)
}
