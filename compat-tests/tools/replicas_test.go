package tools

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

// withSpares is a cluster that keeps its quorum without the brokers 2 and 3.
func withSpares() []broker.NodeConfig {
	return []broker.NodeConfig{{}, {Roles: broker.BrokerOnly}, {Roles: broker.BrokerOnly}}
}

func TestReassignPartitionsMovesListsAndCancels(t *testing.T) {
	onOwn(t, withSpares(), nil, func(o *operator) {
		const throttled = "leader.replication.throttled.replicas"
		o.createTopic("moved", []int32{1})
		o.fill("moved", 100)
		proposal := o.run(reassignPartitions, "--generate --broker-list 2 --topics-to-move-json-file %s",
			o.file(`{"version": 1, "topics": [{"topic": "moved"}]}`)).has(`…"replicas":[1]…`).has(`…"replicas":[2]…`).lines()
		plan := o.file(proposal[len(proposal)-1])
		o.run(reassignPartitions, "--execute --throttle 5000000 --reassignment-json-file %s", plan).
			has("Successfully started partition reassignment for moved-0")
		o.awaitSetting(kmsg.ConfigResourceTypeTopic, "moved", throttled, "0:1")
		o.awaitReplicas("moved", []int32{2})
		o.run(reassignPartitions, "--verify --reassignment-json-file %s", plan).has("Reassignment of partition moved-0 is completed.")
		o.awaitSetting(kmsg.ConfigResourceTypeTopic, "moved", throttled, "")
		o.awaitLeaders("moved", 2)
		for i, r := range o.read("moved", 100) {
			if want := fmt.Sprint("0-", i); string(r.Value) != want {
				o.Fatalf("offset %d holds %q, want %q", r.Offset, r.Value, want)
			}
		}

		// A move to a stopped broker cannot end.
		must.OK(o.T, o.cluster.Node(3).Stop(o.ctx))
		stuck := o.file(`{"version": 1, "partitions": [{"topic": "moved", "partition": 0, "replicas": [3]}]}`)
		altered, err := o.admin.AlterPartitionAssignments(o.ctx, map[string]map[int32][]int32{"moved": {0: {3}}})
		must.OK(o.T, errors.Join(err, altered.Error()))
		o.awaitReplicas("moved", []int32{3, 2})
		o.run(reassignPartitions, "--list").has("moved-0: replicas: 3,2. adding: 3. removing: 2.")
		o.run(reassignPartitions, "--cancel --preserve-throttles --reassignment-json-file %s", stuck).
			has("Successfully cancelled partition reassignment for: moved-0")
		o.awaitReplicas("moved", []int32{2})
	})
}

func TestLeaderElectionPreferredAndUnclean(t *testing.T) {
	// Kafka takes a stopped broker back only once its session has ended.
	onOwn(t, withSpares(), map[string]string{"broker.session.timeout.ms": "9000"}, func(o *operator) {
		const elect = "--topic led --partition 0 --election-type"
		inSync := func(want int) {
			o.Helper()
			awaitPartitions(o, "led", "the ISR's size", func(p kmsg.MetadataResponseTopicPartition) int { return len(p.ISR) }, want)
		}
		o.createTopic("led", []int32{2, 3})
		must.OK(o.T, o.cluster.Node(2).Stop(o.ctx))
		o.awaitLeaders("led", 3)
		o.run(topics, "--describe --under-replicated-partitions").is("Topic: led Partition: 0 Leader: 3 Replicas: 2,3 Isr: 3 Elr: LastKnownElr:")
		o.fail(leaderElection, "%s preferred", elect).has("…PreferredLeaderNotAvailableException…")
		must.OK(o.T, o.cluster.Node(2).Start(o.ctx))
		inSync(2)
		o.run(leaderElection, "%s preferred", elect).has("Successfully completed leader election (PREFERRED) for partitions led-0")
		o.awaitLeaders("led", 2)

		// Broker 3 misses the last records, and is the only one to come back.
		o.fill("led", 5)
		must.OK(o.T, o.cluster.Node(3).Stop(o.ctx))
		inSync(1)
		o.fill("led", 5)
		must.OK(o.T, o.cluster.Node(2).Stop(o.ctx))
		must.OK(o.T, o.cluster.Node(3).Start(o.ctx))
		o.awaitLeaders("led", -1)
		o.run(leaderElection, "%s unclean", elect).has("Successfully completed leader election (UNCLEAN) for partitions led-0")
		o.awaitLeaders("led", 3)
		o.awaitOffsets(o.admin.ListEndOffsets, "led", 5)
	})
}
