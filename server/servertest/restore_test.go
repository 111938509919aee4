package servertest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/servertest"
)

const twoRecords = "topics: [{name: t, records: [value: s1, value: s2]}]"

func TestAConsumerGoesOnFromTheFirstRecordThatDiffers(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		b := newBench(t, brokers, servertest.Seed(twoRecords))
		producer, consumer := b.client(kgo.StopProducerOnDataLossDetected()), b.client(kgo.ConsumeTopics("t"))
		producer.write("t", "a1 a2")
		b.Snapshot("a")
		producer.write("t", "a3")
		consumer.expect("s1 s2 a1 a2 a3")

		b.Reset() // The new records reach past the consumer's position.
		producer.write("t", "b1 b2 b3 b4")
		consumer.expect("b1 b2 b3 b4")
		b.Snapshot("b")

		b.Restore("a") // The producer is known to this log, with an older sequence.
		producer.write("t", "a4")
		consumer.expect("a1 a2 a4")

		b.Restore("b") // This log is longer than the consumer has read, and has none of its last epochs.
		consumer.expect("b1 b2 b3 b4")
		b.holds("t", "s1 s2 b1 b2 b3 b4")
	})
}

func TestClientsGoOnWithATopicThatIsCreatedAgainAfterAReset(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		b := newBench(t, brokers)
		a := b.client(kgo.ConsumeTopics("t"), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
		create := func() kadm.TopicID {
			created, err := a.admin.CreateTopic(b.ctx, 1, -1, nil, "t")
			must.OK(b.t, err)
			return created.ID
		}
		first := create()
		for _, words := range []string{"a1 a2", "b1 b2 b3", "c1"} {
			a.write("t", words)
			a.expect(words)
			b.Reset()
			create()
		}
		_, err := a.admin.DeleteTopic(b.ctx, "t")
		if must.OK(b.t, err); create() == first {
			t.Error("a topic that a client deleted came back with its id")
		}
	})
}

func TestAMemberJoinsAgainAndReadsFromTheRestoredOffsets(t *testing.T) {
	t.Parallel()
	for protocol, option := range map[string]kgo.Opt{"classic": kgo.Balancers(kgo.RangeBalancer()), "consumer": kgo.ServerSideBalancer()} {
		t.Run(protocol, func(t *testing.T) {
			onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
				b := newBench(t, brokers, servertest.Seed(twoRecords))
				lost := make(chan struct{}, 100)
				member := b.client(option, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(),
					kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { lost <- struct{}{} }))
				member.expect("s1")
				must.OK(b.t, member.CommitUncommittedOffsets(b.ctx))
				b.Snapshot("halfway")
				member.expect("s2")

				b.Restore("halfway")
				member.expect("s2")
				b.Reset()
				member.expect("s1 s2")
				if len(lost) < 2 {
					t.Errorf("the member lost its partitions %d times", len(lost))
				}
			})
		})
	}
}

func TestAFormerMembersCommitIsRefused(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Seed(twoRecords))
	member := b.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
	member.expect("s1")
	b.Snapshot("joined")
	commit := kmsg.NewPtrOffsetCommitRequest()
	commit.Group = "g"
	commit.MemberID, commit.Generation = member.GroupMetadata()
	topics, err := member.admin.ListTopics(b.ctx, "t")
	must.OK(b.t, err)
	commit.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: "t", TopicID: topics["t"].ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 2}}}}
	member.Close()

	for _, goBack := range []func(){func() { b.Restore("joined") }, b.Reset} {
		goBack()
		resp, err := commit.RequestWith(b.ctx, b.client())
		must.OK(b.t, err)
		if code := resp.Topics[0].Partitions[0].ErrorCode; code != kerr.UnknownMemberID.Code {
			t.Errorf("the commit gives %v", kerr.ErrorForCode(code))
		}
	}
}

func TestAShareConsumerGetsRestoredRecordsAgain(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Seed(twoRecords))
	b.shareFromStart("g")
	b.Snapshot("configured")
	member := b.client(kgo.ShareGroup("g"), kgo.ConsumeTopics("t"))
	member.expect("s1 s2")
	b.Restore("configured")
	member.expect("s1 s2")
}

func TestATransactionalProducerGoesOn(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		b := newBench(t, brokers, servertest.Seed(twoRecords), servertest.Settings(map[string]string{"transaction.state.log.num.partitions": "2"}))
		a := b.client(kgo.TransactionalID("x"))
		a.transact("a1", kgo.TryCommit)
		a.transact("aborted", kgo.TryAbort)
		a.transact("a2", kgo.TryCommit)
		b.Snapshot("a")

		b.CrashBroker(1)
		b.Reset()
		a.transact("b1 b2", kgo.TryCommit)
		b.holds("t", "s1 s2 b1 b2")

		must.OK(b.t, a.BeginTransaction())
		a.write("t", "open")
		b.Restore("a")
		must.OK(b.t, a.EndTransaction(b.ctx, kgo.TryAbort))
		a.transact("a3", kgo.TryCommit)
		b.holds("t", "s1 s2 a1 a2 a3")
	})
}

func TestAnUnfinishedTransactionLeavesNoMarkerAfterAReset(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Topic("t", 1))
	a := b.client(kgo.TransactionalID("x"), kgo.TransactionTimeout(10*time.Minute))
	must.OK(b.t, a.BeginTransaction())
	a.write("t", "open")
	a.Close()
	b.Reset()
	b.ExpireTransaction("x")
	a = b.client()
	first, err := a.ProduceSync(b.ctx, &kgo.Record{Topic: "t"}).First()
	if must.OK(b.t, err); first.Offset != 0 {
		t.Errorf("the first record has offset %d", first.Offset)
	}
}

// describeAll gives what a snapshot must hold besides records.
func (b *bench) describeAll() string {
	a := b.client()
	defer a.Close()
	metadata, err := a.admin.Metadata(b.ctx)
	must.OK(b.t, err)
	text := metadata.Cluster
	for _, topic := range metadata.Topics.Sorted() {
		if topic.IsInternal {
			continue
		}
		configs, err := a.admin.DescribeTopicConfigs(b.ctx, topic.Topic)
		must.OK(b.t, err)
		i := slices.IndexFunc(configs[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" })
		starts, err := a.admin.ListStartOffsets(b.ctx, topic.Topic)
		must.OK(b.t, err)
		text += fmt.Sprintln(topic.Topic, topic.ID, len(topic.Partitions), configs[0].Configs[i].MaybeValue(), starts[topic.Topic][0].Offset)
	}
	offsets, _ := a.admin.FetchOffsets(b.ctx, "g") // The group may not exist.
	acls, err := a.admin.DescribeACLs(b.ctx, kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Operations())
	must.OK(b.t, err)
	users, err := a.admin.DescribeUserSCRAMs(b.ctx)
	must.OK(b.t, err)
	quotas, err := a.admin.DescribeClientQuotas(b.ctx, false, nil)
	must.OK(b.t, err)
	return text + fmt.Sprintln(offsets["t"][0].At, acls[0].Described, users, quotas)
}

func TestARestoreBringsBackAllThatClientsCanChange(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		b := newBench(t, brokers, servertest.Seed(twoRecords), servertest.Settings(map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
		}))
		change := func(n int) string {
			a, name := b.client(), fmt.Sprint("n", n)
			defer a.Close()
			changed := func(_ any, err error) { must.OK(b.t, err) }
			at := kadm.Offsets{"t": {0: {Topic: "t", At: int64(n), LeaderEpoch: -1}}}
			changed(a.admin.CreateTopic(b.ctx, 2, -1, nil, name))
			changed(a.admin.CreatePartitions(b.ctx, 1, "t"))
			changed(a.admin.AlterTopicConfigs(b.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new(fmt.Sprint(n, "00000000"))}}, "t"))
			changed(a.admin.DeleteRecords(b.ctx, at))
			changed(a.admin.CommitOffsets(b.ctx, "g", at))
			changed(a.admin.CreateACLs(b.ctx, kadm.NewACLs().Topics(name).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:"+name).Operations(kadm.OpRead)))
			changed(a.admin.AlterUserSCRAMs(b.ctx, nil, []kadm.UpsertSCRAM{{User: name, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: name}}))
			changed(a.admin.AlterClientQuotas(b.ctx, []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("idle")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: float64(n)}},
			}}))
			b.Snapshot(name)
			b.Restore(name) // so that every broker has acted on it all
			return b.describeAll()
		}
		seeded, first, second := b.describeAll(), change(1), change(2)
		if !strings.Contains(first, " 2 100000000 1\n1 [{User:n1 * TOPIC n1 LITERAL READ ALLOW}] map[n1:") || !strings.Contains(first, "producer_byte_rate") {
			t.Errorf("the first snapshot has\n%s", first)
		}
		for i, step := range []struct {
			goBack func()
			want   string
		}{{b.Reset, seeded}, {func() { b.Restore("n2") }, second}, {func() { b.Restore("n1") }, first}} {
			step.goBack()
			if got := b.describeAll(); got != step.want {
				t.Errorf("step %d gives\n%swant\n%s", i, got, step.want)
			}
		}
		b.holds("t", "s2")
	})
}

func TestAResetBringsEveryBrokerBack(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3), servertest.Seed(twoRecords))
	b.client().write("t", "a")
	b.StopBroker(1)
	b.CutOffBroker(2)
	b.Reset()
	for broker := 1; broker <= 3; broker++ {
		b.MoveLeader("t", 0, broker)
		a := b.client(kgo.ConsumeTopics("t"))
		a.expect("s1 s2")
		a.Close()
	}
	b.holds("t", "s1 s2")
}
