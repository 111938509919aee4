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

	"github.com/klamm-broker/klamm/server/servertest"
)

const twoRecords = "topics: [{name: t, records: [value: s1, value: s2]}]"

// quickGroups lets members learn soon that they must join again.
func quickGroups() servertest.Option {
	settings := map[string]string{"offsets.topic.num.partitions": "1", "share.coordinator.state.topic.num.partitions": "1", "group.initial.rebalance.delay.ms": "0"}
	for _, kind := range []string{"consumer", "share"} {
		settings["group."+kind+".heartbeat.interval.ms"], settings["group."+kind+".min.heartbeat.interval.ms"] = "50", "50"
	}
	return servertest.Settings(settings)
}

func TestAConsumerGoesOnFromTheFirstRecordThatDiffers(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		c := servertest.Start(t, brokers, servertest.Seed(twoRecords))
		producer, consumer := newApp(t, c, kgo.StopProducerOnDataLossDetected()), newApp(t, c, kgo.ConsumeTopics("t"))
		producer.send("t", "a1 a2")
		c.Snapshot("a")
		producer.send("t", "a3")
		consumer.expect("s1 s2 a1 a2 a3")

		c.Reset() // The new records reach past the consumer's position.
		producer.send("t", "b1 b2 b3 b4")
		consumer.expect("b1 b2 b3 b4")
		c.Snapshot("b")

		c.Restore("a") // The producer is known to this log, with an older sequence.
		producer.send("t", "a4")
		consumer.expect("a1 a2 a4")

		c.Restore("b") // This log is longer than the consumer has read, and has none of its last epochs.
		consumer.expect("b1 b2 b3 b4")
		holds(t, c, "t", "s1 s2 b1 b2 b3 b4")
	})
}

func TestClientsGoOnWithATopicThatIsCreatedAgainAfterAReset(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		c := servertest.Start(t, brokers)
		a := newApp(t, c, kgo.ConsumeTopics("t"), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
		create := func() kadm.TopicID {
			created, err := a.admin.CreateTopic(a.ctx, 1, -1, nil, "t")
			a.check(err)
			return created.ID
		}
		first := create()
		for _, words := range []string{"a1 a2", "b1 b2 b3", "c1"} {
			a.send("t", words)
			a.expect(words)
			c.Reset()
			create()
		}
		_, err := a.admin.DeleteTopic(a.ctx, "t")
		if a.check(err); create() == first {
			t.Error("a topic that a client deleted came back with its id")
		}
	})
}

func TestAMemberJoinsAgainAndReadsFromTheRestoredOffsets(t *testing.T) {
	t.Parallel()
	for protocol, option := range map[string]kgo.Opt{"classic": kgo.Balancers(kgo.RangeBalancer()), "consumer": kgo.ServerSideBalancer()} {
		t.Run(protocol, func(t *testing.T) {
			onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
				c := servertest.Start(t, brokers, servertest.Seed(twoRecords), quickGroups())
				lost := make(chan struct{}, 100)
				member := newApp(t, c, option, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.DisableAutoCommit(),
					kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { lost <- struct{}{} }))
				member.expect("s1")
				member.check(member.CommitUncommittedOffsets(member.ctx))
				c.Snapshot("halfway")
				member.expect("s2")

				c.Restore("halfway")
				member.expect("s2")
				c.Reset()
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
	c := servertest.Start(t, servertest.Seed(twoRecords), quickGroups())
	member := newApp(t, c, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
	member.expect("s1")
	c.Snapshot("joined")
	commit := kmsg.NewPtrOffsetCommitRequest()
	commit.Group = "g"
	commit.MemberID, commit.Generation = member.GroupMetadata()
	topics, err := member.admin.ListTopics(member.ctx, "t")
	member.check(err)
	commit.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: "t", TopicID: topics["t"].ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 2}}}}
	member.Close()

	for _, goBack := range []func(){func() { c.Restore("joined") }, c.Reset} {
		goBack()
		resp, err := commit.RequestWith(member.ctx, newApp(t, c))
		member.check(err)
		if code := resp.Topics[0].Partitions[0].ErrorCode; code != kerr.UnknownMemberID.Code {
			t.Errorf("the commit gives %v", kerr.ErrorForCode(code))
		}
	}
}

func TestAShareConsumerGetsRestoredRecordsAgain(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Seed(twoRecords), quickGroups())
	member := newApp(t, c)
	config := kmsg.NewPtrIncrementalAlterConfigsRequest()
	config.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "g",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	_, err := config.RequestWith(member.ctx, member)
	member.check(err)
	c.Snapshot("configured")
	member = newApp(t, c, kgo.ShareGroup("g"), kgo.ConsumeTopics("t"))
	member.expect("s1 s2")
	c.Restore("configured")
	member.expect("s1 s2")
}

func TestATransactionalProducerGoesOn(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		c := servertest.Start(t, brokers, servertest.Seed(twoRecords), servertest.Settings(map[string]string{"transaction.state.log.num.partitions": "2"}))
		a := newApp(t, c, kgo.TransactionalID("x"))
		transact := func(words string, commit kgo.TransactionEndTry) {
			t.Helper()
			a.check(a.BeginTransaction())
			a.send("t", words)
			a.check(a.EndTransaction(a.ctx, commit))
		}
		transact("a1", kgo.TryCommit)
		transact("aborted", kgo.TryAbort)
		transact("a2", kgo.TryCommit)
		c.Snapshot("a")

		c.CrashBroker(1)
		c.Reset()
		transact("b1 b2", kgo.TryCommit)
		holds(t, c, "t", "s1 s2 b1 b2")

		a.check(a.BeginTransaction())
		a.send("t", "open")
		c.Restore("a")
		a.check(a.EndTransaction(a.ctx, kgo.TryAbort))
		transact("a3", kgo.TryCommit)
		holds(t, c, "t", "s1 s2 a1 a2 a3")
	})
}

func TestAnUnfinishedTransactionLeavesNoMarkerAfterAReset(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Topic("t", 1), servertest.Settings(map[string]string{"transaction.state.log.num.partitions": "1"}))
	a := newApp(t, c, kgo.TransactionalID("x"), kgo.TransactionTimeout(10*time.Minute))
	a.check(a.BeginTransaction())
	a.send("t", "open")
	a.Close()
	c.Reset()
	c.ExpireTransaction("x")
	a = newApp(t, c)
	first, err := a.ProduceSync(a.ctx, &kgo.Record{Topic: "t"}).First()
	if a.check(err); first.Offset != 0 {
		t.Errorf("the first record has offset %d", first.Offset)
	}
}

// describeAll gives what a snapshot must hold besides records.
func describeAll(t *testing.T, c *servertest.Cluster) string {
	a := newApp(t, c)
	defer a.Close()
	metadata, err := a.admin.Metadata(a.ctx)
	a.check(err)
	text := metadata.Cluster
	for _, topic := range metadata.Topics.Sorted() {
		if topic.IsInternal {
			continue
		}
		configs, err := a.admin.DescribeTopicConfigs(a.ctx, topic.Topic)
		a.check(err)
		i := slices.IndexFunc(configs[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" })
		starts, err := a.admin.ListStartOffsets(a.ctx, topic.Topic)
		a.check(err)
		text += fmt.Sprintln(topic.Topic, topic.ID, len(topic.Partitions), configs[0].Configs[i].MaybeValue(), starts[topic.Topic][0].Offset)
	}
	offsets, _ := a.admin.FetchOffsets(a.ctx, "g") // The group may not exist.
	acls, err := a.admin.DescribeACLs(a.ctx, kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Operations())
	a.check(err)
	users, err := a.admin.DescribeUserSCRAMs(a.ctx)
	a.check(err)
	quotas, err := a.admin.DescribeClientQuotas(a.ctx, false, nil)
	a.check(err)
	return text + fmt.Sprintln(offsets["t"][0].At, acls[0].Described, users, quotas)
}

func TestARestoreBringsBackAllThatClientsCanChange(t *testing.T) {
	onOneBrokerAndThree(t, func(t *testing.T, brokers servertest.Option) {
		c := servertest.Start(t, brokers, servertest.Seed(twoRecords), quickGroups(), servertest.Settings(map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
		}))
		change := func(n int) string {
			a, name := newApp(t, c), fmt.Sprint("n", n)
			defer a.Close()
			must := func(_ any, err error) { a.check(err) }
			at := kadm.Offsets{"t": {0: {Topic: "t", At: int64(n), LeaderEpoch: -1}}}
			must(a.admin.CreateTopic(a.ctx, 2, -1, nil, name))
			must(a.admin.CreatePartitions(a.ctx, 1, "t"))
			must(a.admin.AlterTopicConfigs(a.ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new(fmt.Sprint(n, "00000000"))}}, "t"))
			must(a.admin.DeleteRecords(a.ctx, at))
			must(a.admin.CommitOffsets(a.ctx, "g", at))
			must(a.admin.CreateACLs(a.ctx, kadm.NewACLs().Topics(name).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:"+name).Operations(kadm.OpRead)))
			must(a.admin.AlterUserSCRAMs(a.ctx, nil, []kadm.UpsertSCRAM{{User: name, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: name}}))
			must(a.admin.AlterClientQuotas(a.ctx, []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("idle")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: float64(n)}},
			}}))
			c.Snapshot(name)
			c.Restore(name) // so that every broker has acted on it all
			return describeAll(t, c)
		}
		seeded, first, second := describeAll(t, c), change(1), change(2)
		if !strings.Contains(first, " 2 100000000 1\n1 [{User:n1 * TOPIC n1 LITERAL READ ALLOW}] map[n1:") || !strings.Contains(first, "producer_byte_rate") {
			t.Errorf("the first snapshot has\n%s", first)
		}
		for i, step := range []struct {
			goBack func()
			want   string
		}{{c.Reset, seeded}, {func() { c.Restore("n2") }, second}, {func() { c.Restore("n1") }, first}} {
			step.goBack()
			if got := describeAll(t, c); got != step.want {
				t.Errorf("step %d gives\n%swant\n%s", i, got, step.want)
			}
		}
		holds(t, c, "t", "s2")
	})
}

func TestAResetBringsEveryBrokerBack(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Brokers(3), servertest.Seed(twoRecords))
	newApp(t, c).send("t", "a")
	c.StopBroker(1)
	c.CutOffBroker(2)
	c.Reset()
	for broker := 1; broker <= 3; broker++ {
		c.MoveLeader("t", 0, broker)
		a := newApp(t, c, kgo.ConsumeTopics("t"))
		a.expect("s1 s2")
		a.Close()
	}
	holds(t, c, "t", "s1 s2")
}
