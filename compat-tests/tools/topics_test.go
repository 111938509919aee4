package tools

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestTopicsCreatesDescribesGrowsAndDeletes(t *testing.T) {
	onShared(t, func(o *operator) {
		o.run(topics, "--create --topic orders --replica-assignment 1:2:3,3:1:2 --config retention.ms=7200000").is("Created topic orders.")
		o.awaitReplicas("orders", []int32{1, 2, 3}, []int32{3, 1, 2})
		o.awaitSetting(kmsg.ConfigResourceTypeTopic, "orders", "retention.ms", "7200000")
		o.fail(topics, "--create --topic orders").has("…TopicExistsException…")
		o.fail(topics, "--create --topic wide --replication-factor 4").has("…InvalidReplicationFactorException…")

		o.run(topics, "--list").has("orders").hasTimes(0, "wide")
		o.run(topics, "--describe --topic orders").
			has("Topic: orders TopicId: … PartitionCount: 2 ReplicationFactor: 3 Configs: …retention.ms=7200000…").
			has("Topic: orders Partition: 0 Leader: 1 Replicas: 1,2,3 Isr: 1,2,3 Elr: LastKnownElr:").
			has("Topic: orders Partition: 1 Leader: 3 Replicas: 3,1,2 Isr: 3,1,2 Elr: LastKnownElr:")

		o.run(topics, "--alter --topic orders --partitions 3 --replica-assignment 1:2:3,3:1:2,2:3:1")
		o.awaitReplicas("orders", []int32{1, 2, 3}, []int32{3, 1, 2}, []int32{2, 3, 1})
		o.run(topics, "--delete --topic ord.*")
		o.awaitReplicas("orders")
	})
}

func TestGetOffsetsAndDeleteRecords(t *testing.T) {
	onShared(t, func(o *operator) {
		o.createTopic("trimmed", []int32{1, 2, 3}, []int32{2, 3, 1})
		start := o.fill("trimmed", 10, 20)
		o.run(getOffsets, "--topic trimmed").is("trimmed:0:10", "trimmed:1:20")
		o.run(getOffsets, "--topic trimmed --time max-timestamp").is("trimmed:0:9", "trimmed:1:19")
		// Partition 0 has no record that late.
		o.run(getOffsets, "--topic trimmed --time %d", start.Add(14*time.Minute+time.Second).UnixMilli()).is("trimmed:1:15")

		plan := o.file(`{"version": 1, "partitions": [
			{"topic": "trimmed", "partition": 0, "offset": 4}, {"topic": "trimmed", "partition": 1, "offset": -1}]}`)
		o.run(deleteRecords, "--offset-json-file %s", plan).
			has("partition: trimmed-0 low_watermark: 4").
			has("partition: trimmed-1 low_watermark: 20")
		o.awaitOffsets(o.admin.ListStartOffsets, "trimmed", 4, 20)
		o.run(getOffsets, "--topic-partitions trimmed:0-2 --time earliest").is("trimmed:0:4", "trimmed:1:20")
	})
}

func TestLogDirsGivesEachReplicasSize(t *testing.T) {
	onShared(t, func(o *operator) {
		o.createTopic("sized", []int32{1, 3})
		o.fill("sized", 100)
		lines := o.run(logDirs, "--describe --topic-list sized").lines()
		var report struct {
			Brokers []struct {
				Broker  int32
				LogDirs []struct {
					LogDir     string
					Partitions []struct {
						Partition string
						Size      int64
					}
				}
			}
		}
		must.OK(o.T, json.Unmarshal([]byte(lines[len(lines)-1]), &report))
		if len(report.Brokers) != 3 {
			o.Fatalf("got %q, want 3 brokers", lines)
		}
		for _, b := range report.Brokers {
			n, dir := o.cluster.Node(b.Broker), b.LogDirs[0]
			size := int64(0)
			for _, p := range dir.Partitions {
				size += p.Size
			}
			if want := o.sizeOf(o.segments(n, "sized-0")); dir.LogDir != n.DataDir || size != want || (size == 0) != (n.ID == 2) {
				o.Errorf("%s has %+v, want %d bytes in %s", n, dir, want, n.DataDir)
			}
		}
	})
}
