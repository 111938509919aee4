package servertest_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/servertest"
	"github.com/klamm-broker/klamm/wire"
)

func TestAnErrorFailsOnlyItsTopicAndClient(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.create("hit", 1)
	b.create("spared", 1)
	id := b.AddFault(servertest.Fault{API: "Produce", Topic: "hit", ClientID: "app", Error: "POLICY_VIOLATION"})
	app := b.client(kgo.ClientID("app"))
	for _, result := range app.ProduceSync(b.ctx, &kgo.Record{Topic: "hit"}, &kgo.Record{Topic: "spared"}) {
		if errors.Is(result.Err, kerr.PolicyViolation) != (result.Record.Topic == "hit") {
			t.Errorf("%s: %v", result.Record.Topic, result.Err)
		}
	}
	b.expectEnd("hit", 0)
	b.expectEnd("spared", 1)
	b.client().write("hit", "of-another-client")
	if hits := b.FaultHits(id); hits != 1 {
		t.Errorf("the rule has hit %d times", hits)
	}
	b.RemoveFault(id)
	app.write("hit", "after-the-fault")
}

func TestAProducerWritesOnceThroughErrorsDropsAndLostAcks(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3))
	b.create("t", 1)
	b.AddFault(servertest.Fault{API: "Produce", Error: "NOT_LEADER_OR_FOLLOWER", Count: 2})
	b.AddFault(servertest.Fault{API: "Produce", Drop: true, Count: 1})
	b.AddFault(servertest.Fault{Topic: "t", LoseAck: true, Count: 2})
	b.client().write("t", "once")
	b.expectEnd("t", 1)
	for _, f := range b.controls.Faults() {
		if f.Hits != f.Count || f.Active {
			t.Errorf("%+v is not used up", f)
		}
	}

	b.AddFault(servertest.Fault{LoseAck: true, Count: 1})
	b.client(kgo.DisableIdempotentWrite()).write("t", "twice")
	b.expectEnd("t", 3)
}

func rawProduce(topic string) *kmsg.ProduceRequest {
	var batch wire.BatchBuilder
	batch.Add(time.Now().UnixMilli(), nil, []byte("v"))
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build()}}},
	}}
}

func TestALostAckEndsAPipeline(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.create("lost", 1)
	b.create("other", 1)
	b.AddFault(servertest.Fault{Topic: "missing", LoseAck: true})
	id := b.AddFault(servertest.Fault{Topic: "lost", LoseAck: true})
	conn, before := b.raw(b.addrs[0]), rawProduce("other")
	if resp := conn.call(rawProduce("missing")).(*kmsg.ProduceResponse); resp.Topics[0].Partitions[0].ErrorCode == 0 || b.controls.Faults()[0].Hits > 0 {
		t.Errorf("a write that fails by itself gave %+v", resp)
	}
	hold := b.AddFault(servertest.Fault{API: "Produce", Topic: "lost", Delay: time.Hour})
	conn.send(before, rawProduce("lost"), rawProduce("other"))
	_, err := conn.receive(before)
	must.OK(b.t, err)
	b.WaitFault(hold, 1)
	b.RemoveFault(hold)
	if _, err := conn.receive(before); err == nil {
		t.Error("the ack arrived")
	}
	b.WaitFault(id, 1)
	b.expectEnd("lost", 1)
	b.expectEnd("other", 1)
}

func TestADelayHoldsARequestUntilItsRuleIsRemoved(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.create("t", 1)
	id := b.AddFault(servertest.Fault{API: "Produce", Delay: time.Hour})
	conn, req := b.raw(b.addrs[0]), rawProduce("t")
	conn.send(req)
	b.WaitFault(id, 1)
	b.expectEnd("t", 0)
	b.RemoveFault(id)
	_, err := conn.receive(req)
	must.OK(b.t, err)
	b.expectEnd("t", 1)
}

func TestAFaultReachesATopicThatOnlyASessionNames(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"Fetch", "ShareFetch"} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			b.create("t", 1)
			b.create("spared", 1)
			b.shareFromStart("g")
			opts := []kgo.Opt{kgo.ConsumeTopics("t", "spared")}
			if api == "ShareFetch" {
				opts = append(opts, kgo.ShareGroup("g"))
			}
			consumer, producer := b.client(opts...), b.client()
			// By the third fetch, an idle consumer's requests name no topic.
			b.WaitFault(b.AddFault(servertest.Fault{API: api, Topic: "t", Delay: 1, Count: 3}), 0)

			id := b.AddFault(servertest.Fault{API: api, Topic: "t", Error: "TOPIC_AUTHORIZATION_FAILED"})
			b.WaitFault(id, 1)
			producer.write("t", "withheld")
			producer.write("spared", "served")
			for failed, served := false, false; !failed || !served; must.OK(b.t, b.ctx.Err()) {
				fetches := consumer.PollFetches(b.ctx)
				fetches.EachError(func(topic string, _ int32, err error) {
					failed = failed || topic == "t" && errors.Is(err, kerr.TopicAuthorizationFailed)
				})
				for _, r := range fetches.Records() {
					if served = true; r.Topic != "spared" {
						t.Fatalf("a record of %s was served", r.Topic)
					}
				}
			}
			b.RemoveFault(id)
			for consumer.PollFetches(b.ctx).NumRecords() == 0 {
				must.OK(b.t, b.ctx.Err())
			}
		})
	}
}

func TestAConsumerRecoversFromErrorsOfItsGroupAndSession(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.create("t", 1)
	b.client().write("t", "a")
	for api, code := range map[string]string{
		"ApiVersions": "UNSUPPORTED_VERSION", "Metadata": "LEADER_NOT_AVAILABLE", "FindCoordinator": "COORDINATOR_NOT_AVAILABLE",
		"JoinGroup": "COORDINATOR_LOAD_IN_PROGRESS", "SyncGroup": "REBALANCE_IN_PROGRESS", "OffsetFetch": "NOT_COORDINATOR",
		"ListOffsets": "NOT_LEADER_OR_FOLLOWER", "Fetch": "INVALID_FETCH_SESSION_EPOCH", "OffsetCommit": "NOT_COORDINATOR",
	} {
		b.AddFault(servertest.Fault{API: api, ClientID: "m", Error: code, Count: 1})
	}
	b.AddFault(servertest.Fault{API: "OffsetCommit", LoseAck: true, Count: 1})
	m := b.join("classic", "g", "m")
	must.OK(b.t, m.CommitRecords(b.ctx, m.read(1)...))
	for _, f := range b.controls.Faults() {
		if f.Hits != 1 {
			t.Errorf("%+v was not met", f)
		}
	}
}

func TestFaultsSpareKlammsOwnTraffic(t *testing.T) {
	t.Parallel()
	b := newBench(t, servertest.Brokers(3), servertest.TLS())
	b.AddFault(servertest.Fault{Drop: true})
	b.RestartBroker(1)
	console := b.client(kgo.ClientID(fault.ConsoleClientID), kgo.TransactionalID("x"), kgo.DialTLSConfig(b.TLSConfig()))
	b.admin = console.admin
	b.create("t", 3, "min.insync.replicas", "3")
	must.OK(b.t, console.BeginTransaction())
	for partition := range int32(3) {
		must.OK(b.t, console.ProduceSync(b.ctx, &kgo.Record{Topic: "t", Partition: partition}).FirstErr())
	}
	b.ExpireTransaction("x")
	b.expectEnd("t", 2)
	if hits := b.controls.Faults()[0].Hits; hits > 0 {
		t.Errorf("%d requests were hit", hits)
	}
}
