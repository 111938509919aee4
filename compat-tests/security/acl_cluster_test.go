package security

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// aclThreeBrokers log in to each other as "node", which is no super user.
func aclThreeBrokers(t *testing.T) *broker.Cluster {
	config := aclConfig(broker.Klamm, aclPeople(), map[string]string{
		"sasl.mechanism.inter.broker.protocol":      "PLAIN",
		"listener.name.peer.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="node" password="node" user_node="node";`,

		"share.coordinator.state.topic.replication.factor": "3",
		"min.insync.replicas":                              "3",
	})
	config.Nodes, config.Protocols[broker.Peer] = make([]broker.NodeConfig, 3), "SASL_PLAINTEXT"
	return broker.StartForTest(t, config)
}

func aclClient(t *testing.T, cluster *broker.Cluster, user string, options ...kgo.Opt) *kgo.Client {
	return newClient(t, append(options, kgo.SeedBrokers(cluster.AddrsOf(aclListener)...), kgo.SASL(plain.Auth{User: user, Pass: user}.AsMechanism()))...)
}

func TestBrokersWithOnlyClusterActionReplicateAndCoordinate(t *testing.T) {
	aclCheckClientsWork(t, aclThreeBrokers(t))
}

func TestASingleNodeNeedsNoPermissionOfItsOwn(t *testing.T) {
	aclCheckClientsWork(t, broker.StartForTest(t, aclConfig(broker.Klamm, aclPeople(), map[string]string{"super.users": "User:root"})))
}

// aclCheckClientsWork runs a transaction, a consumer group and a share group, each with the least permissions.
func aclCheckClientsWork(t *testing.T, cluster *broker.Cluster) {
	const partitions, topic, group = 6, kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	ctx := expect.Within(t, 5*patience)
	root := aclLogin(t, cluster, "root")
	root.succeed(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: aclSharers,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}})
	root.setRules(
		aclAllow("node", aclClusterAction, kmsg.ACLResourceTypeCluster, ""),
		aclAllow("ann", aclWrite, topic, aclTopic), aclAllow("ann", aclWrite, kmsg.ACLResourceTypeTransactionalId, aclProducer),
		aclAllow("bob", aclRead, topic, aclTopic), aclAllow("bob", aclRead, group, aclGroup),
	)
	// A denial is final, so no client may meet a broker that lacks the rules, or the setting before them.
	for _, node := range cluster.Nodes() {
		aclLoginFrom(t, node, "root", "127.0.0.1").awaitRules(root.countRules())
	}
	if _, err := kadm.NewClient(aclClient(t, cluster, "root")).CreateTopic(ctx, partitions, int16(len(cluster.Nodes())), nil, aclTopic); err != nil {
		t.Fatal(err)
	}

	producer := aclClient(t, cluster, "ann", kgo.TransactionalID(aclProducer), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	var records []*kgo.Record
	for i := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: aclTopic, Partition: i})
	}
	must.OK(t, errors.Join(producer.BeginTransaction(), producer.ProduceSync(ctx, records...).FirstErr(), producer.EndTransaction(ctx, kgo.TryCommit)))
	for _, membership := range []kgo.Opt{kgo.ConsumerGroup(aclGroup), kgo.ShareGroup(aclSharers)} {
		consumer := aclClient(t, cluster, "bob", membership, kgo.ConsumeTopics(aclTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
		for seen := map[int32]bool{}; len(seen) < partitions; {
			fetches := consumer.PollFetches(ctx)
			must.OK(t, fetches.Err())
			fetches.EachRecord(func(r *kgo.Record) { seen[r.Partition] = true })
		}
		consumer.Close()
	}

	for _, node := range cluster.Nodes() {
		must.OK(t, node.Restart(ctx))
	}
	// The log takes only so many denials in a second, and the nodes may have had some as they started.
	const denial = "principal=User:bob host=127.0.0.1 operation=IdempotentWrite resource=Cluster:kafka-cluster"
	await(t, "a log has: "+denial, func() bool {
		if err := aclClient(t, cluster, "bob").ProduceSync(ctx, &kgo.Record{Topic: aclTopic}).FirstErr(); !errors.Is(err, kerr.ClusterAuthorizationFailed) {
			t.Fatalf("after a restart, a reader's write gives %v", err)
		}
		return slices.ContainsFunc(cluster.Nodes(), func(n *broker.Node) bool { return strings.Contains(readFile(t, n.LogFile), denial) })
	})
}
