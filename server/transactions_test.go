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
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

// readCommitted returns the values in partition 0 of "orders" from an offset on, up to last.
func readCommitted(t *testing.T, s *server.Server, from int64, maxBytes int32, last string) (values []string) {
	t.Helper()
	client := connect(t, s.Addrs(), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxPartitionBytes(maxBytes),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"orders": {0: kgo.NewOffset().At(from)}}))
	defer client.Close()
	for ctx := bounded(t); !slices.Contains(values, last); {
		fetches := client.PollFetches(ctx)
		must.OK(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, strings.TrimSpace(string(r.Value))) })
	}
	return values
}

// rotateLeader gives partition 0 of a topic to its next replica.
func rotateLeader(t *testing.T, adm *kadm.Client, topic string) {
	t.Helper()
	ctx := bounded(t)
	replicas := must.Get(adm.Metadata(ctx, topic))(t).Topics[topic].Partitions[0].Replicas
	preferNext := func() error {
		replicas = slices.Concat(replicas[1:], replicas[:1])
		must.OK(t, must.Get(adm.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}}))(t).Error())
		return must.Get(adm.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}}))(t)[topic][0].Err
	}
	err := preferNext()
	if errors.Is(err, kerr.ElectionNotNeeded) { // The client's metadata was one rotation behind.
		err = preferNext()
	}
	must.OK(t, err)
}

func TestTransactionsStayWholeWhileLeadersAndCoordinatorsMove(t *testing.T) {
	t.Parallel()
	for protocol, versions := range map[string]*kversion.Versions{"older": kversion.V3_7_0(), "newer": kversion.Stable()} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := start(t, options(t, 3, map[string]string{"transaction.state.log.num.partitions": "1"}))
			adm, ctx := kadm.NewClient(connect(t, s.Addrs(), kgo.MetadataMinAge(10*time.Millisecond))), bounded(t)
			must.Get(adm.CreateTopic(ctx, 1, 3, map[string]*string{"segment.bytes": new("1048576")}, "orders"))(t)
			producer := connect(t, s.Addrs(), kgo.MaxVersions(versions), kgo.TransactionalID("t"), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
				kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
			// Three of these fill a segment, so transactions span segments.
			padding := strings.Repeat(" ", 300_000)
			committed := map[int64]string{}
			for round := range 5 {
				must.OK(t, producer.BeginTransaction())
				commit := round%2 == 0
				for i, moved := range []string{"orders", metadata.TransactionsTopic} {
					value := fmt.Sprint(round, ".", i)
					written := must.Get(producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte(value + padding)}).First())(t)
					if commit {
						committed[written.Offset] = value
					}
					rotateLeader(t, adm, moved)
				}
				must.OK(t, producer.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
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
				if got := readCommitted(t, s, from, limit, "4.1"); !slices.Equal(got, want) {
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
		must.OK(t, adm.FindTxnCoordinators(ctx, "t").Error())
		partitions := must.Get(adm.ListTopicsWithInternal(ctx))(t)[metadata.TransactionsTopic].Partitions
		configs := must.Get(adm.DescribeTopicConfigs(ctx, metadata.TransactionsTopic))(t)[0].Configs
		got := configs[slices.IndexFunc(configs, func(c kadm.Config) bool { return c.Key == "min.insync.replicas" })].MaybeValue()
		if len(partitions) != 50 || partitions.NumReplicas() != brokers || got != minISR {
			t.Errorf("%d brokers: %d partitions of %d replicas, of which %s must be in sync", brokers, len(partitions), partitions.NumReplicas(), got)
		}
	}
}

func TestAfterARestartAnAbandonedTransactionEndsWithoutAnyWrite(t *testing.T) {
	t.Parallel()
	o := options(t, 1, map[string]string{"create.topics": "orders:1", "transaction.partition.verification.enable": "false"})
	s, p := start(t, o), &rawProducer{t: t}
	p.connect(s)
	p.init(time.Second)
	p.write(11, 0, 0, nil, 0)
	produce(t, connect(t, s.Addrs()), "orders", []string{"behind it"})
	p.addPartition() // This starts the timeout. It comes last, so that a stall cannot fence the write.
	must.OK(t, s.Close())

	s = start(t, o)
	if got := readCommitted(t, s, 0, 1, "behind it"); len(got) != 1 {
		t.Fatalf("read %q", got)
	}
	if stable := must.Get(admin(t, s).ListCommittedOffsets(bounded(t), "orders"))(t)["orders"][0].Offset; stable != 3 {
		t.Fatalf("the last stable offset is %d, want 3", stable)
	}
}

func TestAProducerIsRememberedAfterItsRecordsAreDeleted(t *testing.T) {
	t.Parallel()
	o := options(t, 1, map[string]string{"create.topics": "orders:1"})
	s, p := start(t, o), &rawProducer{t: t}
	p.connect(s)
	p.init(time.Minute)
	p.write(12, 0, 0, nil, 0)
	p.complete(0, true)
	p.write(12, 1, 0, nil, 2)
	must.OK(t, must.Get(admin(t, s).DeleteRecords(bounded(t), kadm.Offsets{"orders": {0: {Topic: "orders", At: 3}}}))(t).Error())
	must.OK(t, s.Close())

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
	p.init(time.Minute)
	p.addPartition()
	p.write(11, 0, 1, kerr.OutOfOrderSequenceNumber, -1)
	p.write(11, 0, 0, nil, 1)
	p.write(11, 0, 1, nil, 2)
}
