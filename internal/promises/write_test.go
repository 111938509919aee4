package promises

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

// devBrokers gives three controllers and a broker that is none.
const devBrokers = 4

var firstTime = time.UnixMilli(1_700_000_000_000)

// writeNode stores one node as a kill and as a clean stop leave it. Its first run ends
// up in a Raft snapshot and below the recovery points, and its second comes after them.
func writeNode(t *testing.T, to string) {
	dir := t.TempDir()
	b := start(t, 1, nodeSettings(dir), map[string]string{
		"metadata.log.max.record.bytes.between.snapshots": "1", "log.cleaner.enable": "true", "log.cleaner.backoff.ms": "10",
		"transaction.partition.verification.enable": "false",
	})
	b.writeLogs()
	b.writeCompacted()
	b.writeTransactions()
	b.send(producer{id: b.newProducer(nil, 0).id, transactional: new("unknown")}, "hanging", 0, "never decided")
	b.writeSettings()
	b.writeSecurity()
	b.stop()

	b = start(t, 1, nodeSettings(dir), map[string]string{"broker.rack": "north"})
	b.produce(b.client, "orders", 2)
	b.changeMetadata()
	b.writeOffsets()
	b.writeClassicGroups()
	b.writeConsumerGroup()
	b.writeShareGroup()
	b.writeOlderTransactions()
	b.save(to, "node.txt")
	copyFiles(t, dir, filepath.Join(to, "crashed"))
	tearLastBatch(t, filepath.Join(to, "crashed"))
	b.stop()
	copyFiles(t, dir, filepath.Join(to, "stopped"))
}

// writeDevCluster stores a cluster that has gone on after a snapshot.
func writeDevCluster(t *testing.T, to string) {
	dir := t.TempDir()
	settings := map[string]string{"offsets.topic.replication.factor": "1", "transaction.state.log.replication.factor": "1", "transaction.state.log.min.isr": "1"}
	b := start(t, devBrokers, devSettings(dir), settings)
	ask[*kmsg.CreateTopicsResponse](b, b.client, &kmsg.CreateTopicsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: "orders", NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1, 2}}},
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new("2")}},
	}}})
	b.produce(b.client, "orders", 3)
	b.deleteRecords("orders", 1)
	b.transact(b.connect(kgo.TransactionalID("shop")), "orders", kgo.TryCommit, kgo.TryAbort)
	b.commit("idle", "orders", 0, 2)
	b.writeSecurity()
	b.call("POST", "/api/dev/snapshot", `{"name": "Before"}`)

	b.createTopic("later", 1)
	b.commit("idle", "orders", 0, 3)
	b.call("POST", "/api/dev/move-leader", `{"topic": "orders", "partition": 0}`)
	b.reconnect()
	b.produce(b.client, "orders", 1)
	b.changeMembers()
	b.save(to, "dev.txt")
	b.stop()
	copyFiles(t, dir, filepath.Join(to, "dev"))

	b = start(t, devBrokers, devSettings(dir))
	b.call("POST", "/api/dev/restore", `{"name": "Before"}`)
	b.reconnect()
	b.save(to, "dev-restored.txt")
}

func (b *broker) save(dir, name string) {
	must.OK(b.t, os.WriteFile(filepath.Join(dir, name), []byte(b.contents()), 0o644))
}

// tearLastBatch adds the start of a batch to a log, as a write that was cut short does.
func tearLastBatch(t *testing.T, dir string) {
	segments := must.Get(filepath.Glob(filepath.Join(dir, "*", "orders-0", "*.log")))(t)
	last := segments[len(segments)-1]
	batches := must.Get(os.ReadFile(last))(t)
	must.OK(t, os.WriteFile(last, append(batches, batches[:40]...), 0o644))
}

func (b *broker) createTopic(name string, partitions int32, settings ...string) {
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	whole(b.admin.CreateTopic(b.ctx, partitions, 1, configs, name))(b.t)
}

// produce writes records to partition 0, a batch for each, with times that rise with their offsets.
func (b *broker) produce(client *kgo.Client, topic string, count int64) {
	b.t.Helper()
	end := whole(b.admin.ListEndOffsets(b.ctx, topic))(b.t)[topic][0].Offset
	for offset := end; offset < end+count; offset++ {
		b.put(client, &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, "%s %d", topic, offset), Timestamp: firstTime.Add(time.Duration(offset) * time.Second)})
	}
}

func (b *broker) put(client *kgo.Client, records ...*kgo.Record) {
	b.t.Helper()
	must.OK(b.t, client.ProduceSync(b.ctx, records...).FirstErr())
}

func (b *broker) deleteRecords(topic string, before int64) {
	whole(b.admin.DeleteRecords(b.ctx, kadm.Offsets{topic: {0: {Topic: topic, At: before}}}))(b.t)
}

func (b *broker) writeLogs() {
	b.createTopic("orders", 3, "internal.segment.bytes=400", "index.interval.bytes=1")
	b.put(b.client,
		&kgo.Record{Topic: "orders", Timestamp: firstTime, Key: []byte("grüße"), Value: []byte("\x00\xff\r\n"),
			Headers: []kgo.RecordHeader{{Key: "twice", Value: []byte("1")}, {Key: "twice", Value: []byte{}}, {Key: "null"}}},
		&kgo.Record{Topic: "orders", Timestamp: firstTime, Key: []byte{}, Value: []byte{}},
	)
	for i, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		b.put(b.connect(kgo.ProducerBatchCompression(codec), kgo.DisableIdempotentWrite()),
			&kgo.Record{Topic: "orders", Timestamp: firstTime.Add(time.Duration(i+1) * time.Millisecond), Value: []byte(strings.Repeat("z", 100))})
	}
	b.produce(b.client, "orders", 2)

	b.createTopic("stamped", 1, "message.timestamp.type=LogAppendTime", "compression.type=snappy")
	b.produce(b.client, "stamped", 1)

	b.createTopic("trimmed", 1, "internal.segment.bytes=250")
	p := b.newProducer(nil, 0)
	b.send(p, "trimmed", 0, "first")
	b.send(p, "trimmed", 1, "again")
	b.produce(b.connect(kgo.DisableIdempotentWrite()), "trimmed", 4)
	b.deleteRecords("trimmed", 4)

	b.createTopic("hanging", 1)
	b.createTopic("recreated", 1)
	b.produce(b.client, "recreated", 1)
}

// writeCompacted leaves gaps, a tombstone with a horizon, and a batch that was emptied.
func (b *broker) writeCompacted() {
	b.createTopic("compacted", 1, "cleanup.policy=compact", "min.cleanable.dirty.ratio=0", "delete.retention.ms="+century, "internal.segment.bytes=450")
	record := func(key string, value []byte) *kgo.Record {
		return &kgo.Record{Topic: "compacted", Key: []byte(key), Value: value, Timestamp: firstTime}
	}
	b.put(b.connect(), record("a", []byte("old")))
	b.put(b.client, record("b", []byte("old")), record("c", []byte("kept")))
	b.put(b.client, record("a", []byte("new")))
	b.put(b.client, record("b", nil))
	b.put(b.connect(kgo.ProducerBatchCompression(kgo.NoCompression())), record("roll", []byte(strings.Repeat("r", 150))))
	b.await("compaction", func() bool { return len(b.read("compacted", 0, 0, 6, kgo.ReadUncommitted())) == 4 })
}

// transact writes a record in each of some transactions.
func (b *broker) transact(client *kgo.Client, topic string, ends ...kgo.TransactionEndTry) {
	for _, end := range ends {
		must.OK(b.t, client.BeginTransaction())
		b.produce(client, topic, 1)
		must.OK(b.t, client.EndTransaction(b.ctx, end))
		b.awaitMarkers()
	}
}

func (b *broker) awaitMarkers() {
	b.await("the markers", func() bool {
		return len(whole(b.admin.ListTransactions(b.ctx, nil, []string{"PrepareCommit", "PrepareAbort"}))(b.t)) == 0
	})
}

func (b *broker) writeTransactions() {
	b.createTopic("ledger", 1, "internal.segment.bytes=500")
	b.transact(b.connect(kgo.TransactionalID("shop")), "ledger", kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort)
}

// writeOlderTransactions uses the lower levels of transaction.version, and leaves one open.
func (b *broker) writeOlderTransactions() {
	b.createTopic(pendingTopic, 1)
	run := func(id, topic, value string, offset int64) producer {
		p := b.newProducer(&id, 15*time.Minute)
		ask[*kmsg.AddPartitionsToTxnResponse](b, b.older(kmsg.AddPartitionsToTxn, 3), &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}},
		})
		b.send(p, topic, 0, value)
		ask[*kmsg.AddOffsetsToTxnResponse](b, b.client, &kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "copier"})
		ask[*kmsg.TxnOffsetCommitResponse](b, b.older(kmsg.TxnOffsetCommit, 4), &kmsg.TxnOffsetCommitRequest{
			TransactionalID: id, Group: "copier", ProducerID: p.id, ProducerEpoch: p.epoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, Metadata: &value}}}},
		})
		return p
	}
	end := func(p producer, commit bool) {
		ask[*kmsg.EndTxnResponse](b, b.older(kmsg.EndTxn, 4), &kmsg.EndTxnRequest{TransactionalID: *p.transactional, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit})
		b.awaitMarkers()
	}
	const upgrade, downgrade = 1, 2
	whole(b.admin.UpdateFeatures(b.ctx, false, kadm.FeatureUpdate{Feature: "transaction.version", MaxVersionLevel: 0, UpgradeType: downgrade}))(b.t)
	end(run("older", "ledger", "committed", 2), true)
	whole(b.admin.UpdateFeatures(b.ctx, false, kadm.FeatureUpdate{Feature: "transaction.version", MaxVersionLevel: 1, UpgradeType: upgrade}))(b.t)
	end(run("older", "ledger", "aborted", 3), false)
	run("open", pendingTopic, "undecided", 4)
}

func (b *broker) set(kind kmsg.ConfigResourceType, name, key, value string) {
	ask[*kmsg.IncrementalAlterConfigsResponse](b, b.client, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}})
}

func (b *broker) writeSettings() {
	b.set(kmsg.ConfigResourceTypeBroker, "", "message.max.bytes", "2000000")
	b.set(kmsg.ConfigResourceTypeBroker, "1", "log.index.interval.bytes", "2048")
	b.set(kmsg.ConfigResourceTypeGroupConfig, "workers", "share.auto.offset.reset", "earliest")
}

func bobsACL() *kadm.ACLBuilder {
	return kadm.NewACLs().Allow("User:bob").AllowHosts("*").Groups("idle").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral)
}

func (b *broker) writeSecurity() {
	for _, user := range []kadm.UpsertSCRAM{
		{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "alice-secret"},
		{User: "alice", Mechanism: kadm.ScramSha512, Iterations: 4097, Password: "alice-secret"},
		{User: "bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "bob-secret"},
	} {
		whole(b.admin.AlterUserSCRAMs(b.ctx, nil, []kadm.UpsertSCRAM{user}))(b.t)
	}
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:alice").Topics("ord").Operations(kadm.OpRead, kadm.OpWrite).ResourcePatternType(kadm.ACLPatternPrefixed),
		kadm.NewACLs().Deny("User:*").DenyHosts("192.0.2.1").Clusters().TransactionalIDs("*").Operations(kadm.OpAll).ResourcePatternType(kadm.ACLPatternLiteral),
		bobsACL(),
	} {
		whole(b.admin.CreateACLs(b.ctx, acl))(b.t)
	}
	whole(b.admin.AlterClientQuotas(b.ctx, []kadm.AlterClientQuotaEntry{
		{Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("bob")}, {Type: "client-id"}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1e6}, {Key: "request_percentage", Value: 12.5}}},
		{Entity: kadm.ClientQuotaEntity{{Type: "ip", Name: new("192.0.2.1")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "connection_creation_rate", Value: 10}}},
	}))(b.t)
	b.newToken()
}

func (b *broker) newToken() kadm.DelegationToken {
	return whole(b.admin.CreateDelegationToken(b.ctx, kadm.CreateDelegationToken{
		Owner: &kadm.Principal{Type: "User", Name: "alice"}, Renewers: []kadm.Principal{{Type: "User", Name: adminName}}, MaxLifetime: -time.Millisecond,
	}))(b.t)
}

// changeMetadata writes the kinds of record that no Raft snapshot holds.
func (b *broker) changeMetadata() {
	whole(b.admin.DeleteTopics(b.ctx, "seeded", "recreated"))(b.t)
	b.createTopic("recreated", 1)
	whole(b.admin.CreatePartitions(b.ctx, 1, "recreated"))(b.t)
	b.set(kmsg.ConfigResourceTypeTopic, "orders", "max.message.bytes", "500000")
	whole(b.admin.DeleteACLs(b.ctx, bobsACL()))(b.t)
	whole(b.admin.AlterUserSCRAMs(b.ctx, []kadm.DeleteSCRAM{{User: "bob", Mechanism: kadm.ScramSha256}}, nil))(b.t)
	must.Get(b.admin.ExpireDelegationToken(b.ctx, b.newToken().HMAC, -time.Millisecond))(b.t)
}

// changeMembers writes the records of a reassignment, of a broker that leaves and comes
// back, and of a controller that does the same.
func (b *broker) changeMembers() {
	whole(b.admin.AlterPartitionAssignments(b.ctx, kadm.AlterPartitionAssignmentsReq{"orders": {0: {3, 4}}}))(b.t)
	b.await("the reassignment", func() bool {
		return len(whole(b.admin.ListPartitionReassignments(b.ctx, kadm.TopicsSet{"orders": {0: {}}}))(b.t)) == 0
	})
	b.call("POST", "/api/dev/stop-broker", `{"broker": 4}`)
	ask[*kmsg.UnregisterBrokerResponse](b, b.client.Broker(1), &kmsg.UnregisterBrokerRequest{BrokerID: 4})
	b.call("POST", "/api/dev/restart-broker", `{"broker": 4}`)
	b.reconnect()

	quorum := ask[*kmsg.DescribeQuorumResponse](b, b.client, &kmsg.DescribeQuorumRequest{
		Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}},
	})
	state := quorum.Topics[0].Partitions[0]
	voter := state.CurrentVoters[slices.IndexFunc(state.CurrentVoters, func(v kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
		return v.ReplicaID != state.LeaderID
	})]
	listener := quorum.Nodes[slices.IndexFunc(quorum.Nodes, func(n kmsg.DescribeQuorumResponseNode) bool { return n.NodeID == voter.ReplicaID })].Listeners[0]
	ask[*kmsg.RemoveRaftVoterResponse](b, b.client, &kmsg.RemoveRaftVoterRequest{VoterID: voter.ReplicaID, VoterDirectoryID: voter.ReplicaDirectoryID})
	ask[*kmsg.AddRaftVoterResponse](b, b.client, &kmsg.AddRaftVoterRequest{
		TimeoutMillis: 30_000, VoterID: voter.ReplicaID, VoterDirectoryID: voter.ReplicaDirectoryID, AckWhenCommitted: true,
		Listeners: []kmsg.AddRaftVoterRequestListener{{Name: listener.Name, Host: listener.Host, Port: listener.Port}},
	})
}
