package differential

import "github.com/twmb/franz-go/pkg/kmsg"

// setting is a name with valid values. None of them starts a timer that could fire within a sequence.
type setting struct {
	name   string
	values []string
}

var (
	topicSettings = []setting{
		{"cleanup.policy", []string{"compact", "delete", "compact,delete"}},
		{"compression.type", []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"}},
		{"message.timestamp.type", []string{"CreateTime", "LogAppendTime"}},
		{"max.message.bytes", []string{"10", "100000"}},
		{"min.insync.replicas", []string{"1", "2"}},
		{"retention.ms", []string{"-1", "9000000000000"}},
		{"retention.bytes", []string{"-1", " +0100000000 "}},
		{"segment.bytes", []string{"1048576", "1048575"}},
		{"min.cleanable.dirty.ratio", []string{"0.25", "1e-1", "2"}},
		{"unclean.leader.election.enable", []string{"true", "FALSE"}},
		{"message.timestamp.before.max.ms", []string{"1000", "9000000000000"}},
		{"min.compaction.lag.ms", []string{"0", "9000000000000"}},
		{"max.compaction.lag.ms", []string{"8000000000000"}},
		{"compression.gzip.level", []string{"-1", "0", "9"}},
		{"leader.replication.throttled.replicas", []string{"*", "0:1", "0:1,1:1"}},
		{"preallocate", []string{"false"}},
	}
	groupSettings = []setting{
		{"consumer.session.timeout.ms", []string{"50000", "1000"}},
		{"consumer.heartbeat.interval.ms", []string{"6000", "100"}},
		{"share.auto.offset.reset", []string{"earliest", "latest", "by_duration:PT1H"}},
		{"share.isolation.level", []string{"read_committed", "read_uncommitted"}},
		{"share.record.lock.duration.ms", []string{"50000", "1"}},
		{"share.delivery.count.limit", []string{"2", "11"}},
	}
	brokerSettings = []setting{
		{"message.max.bytes", []string{"500000"}},
		{"compression.type", []string{"producer", "gzip"}},
		{"log.cleanup.policy", []string{"delete", "compact,delete"}},
		{"log.segment.bytes", []string{"2000000", "5"}},
		{"leader.replication.throttled.rate", []string{"1000000"}},
		{"num.partitions", []string{"2"}},
		{"auto.create.topics.enable", []string{"false"}},
		{"offsets.retention.minutes", []string{"100"}},
	}
)

func settingsOf(kind kmsg.ConfigResourceType) []setting {
	switch kind {
	case kmsg.ConfigResourceTypeBroker:
		return brokerSettings
	case kmsg.ConfigResourceTypeGroupConfig:
		return groupSettings
	}
	return topicSettings
}

func (w *world) setting(kind kmsg.ConfigResourceType) (name string, value *string) {
	s := pick(w, settingsOf(kind)...)
	return mostly(w, s.name, s.name, s.name, mark+"key"), mostly(w, new(pick(w, s.values...)), nil, new(""), new("nonsense"))
}

func (w *world) resource() (kmsg.ConfigResourceType, string) {
	switch {
	case w.alone && w.chance(35):
		return kmsg.ConfigResourceTypeBroker, mostly(w, pick(w, "", "1"), "7", "x")
	case w.chance(25):
		return kmsg.ConfigResourceTypeGroupConfig, w.group()
	}
	return kmsg.ConfigResourceTypeTopic, w.topicName()
}

var configGenerators = []registration{
	on(func(w *world, req *kmsg.DescribeConfigsRequest) {
		req.IncludeSynonyms, req.IncludeDocumentation = w.chance(50), w.chance(20)
		for range mostly(w, 1, 2) {
			r := add(&req.Resources)
			for r.ResourceType, r.ResourceName = w.resource(); w.chance(70); {
				name, _ := w.setting(r.ResourceType)
				r.ConfigNames = append(r.ConfigNames, name)
			}
		}
	}),
	on(func(w *world, req *kmsg.AlterConfigsRequest) {
		req.ValidateOnly = w.chance(15)
		for range mostly(w, 1, 2) {
			r := add(&req.Resources)
			r.ResourceType, r.ResourceName = w.resource()
			for range w.IntN(3) {
				c := add(&r.Configs)
				c.Name, c.Value = w.setting(r.ResourceType)
			}
		}
	}),
	on(func(w *world, req *kmsg.IncrementalAlterConfigsRequest) {
		req.ValidateOnly = w.chance(15)
		for range mostly(w, 1, 2) {
			r := add(&req.Resources)
			r.ResourceType, r.ResourceName = w.resource()
			for range pick(w, 1, 1, 2) {
				c := add(&r.Configs)
				c.Name, c.Value = w.setting(r.ResourceType)
				c.Op = pick[kmsg.IncrementalAlterConfigOp](w, 0, 0, 0, 0, 0, 1, 1, 2, 3)
			}
		}
	}),
	on(func(w *world, req *kmsg.ListConfigResourcesRequest) {
		if w.chance(70) {
			req.ResourceTypes = some[int8](w, 2, 2, 4, 8, 16, 32)
		}
	}),
}
