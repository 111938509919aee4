package protocol

import (
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicConfigs holds every config of a topic: its type, its default, and the broker config
// that is shown as its synonym, which only one with a default of its own is.
var topicConfigs = map[string]struct {
	kind             kmsg.ConfigType
	value, brokerKey string
}{
	"cleanup.policy":                          {kmsg.ConfigTypeList, "delete", "log.cleanup.policy"},
	"compression.gzip.level":                  {kmsg.ConfigTypeInt, "-1", "compression.gzip.level"},
	"compression.lz4.level":                   {kmsg.ConfigTypeInt, "9", "compression.lz4.level"},
	"compression.type":                        {kmsg.ConfigTypeString, "producer", "compression.type"},
	"compression.zstd.level":                  {kmsg.ConfigTypeInt, "3", "compression.zstd.level"},
	"delete.retention.ms":                     {kmsg.ConfigTypeLong, "86400000", "log.cleaner.delete.retention.ms"},
	"errors.deadletterqueue.group.enable":     {kmsg.ConfigTypeBoolean, "false", ""},
	"file.delete.delay.ms":                    {kmsg.ConfigTypeLong, "60000", "log.segment.delete.delay.ms"},
	"flush.messages":                          {kmsg.ConfigTypeLong, "9223372036854775807", "log.flush.interval.messages"},
	"flush.ms":                                {kmsg.ConfigTypeLong, "9223372036854775807", ""},
	"follower.replication.throttled.replicas": {kmsg.ConfigTypeList, "", ""},
	"index.interval.bytes":                    {kmsg.ConfigTypeInt, "4096", "log.index.interval.bytes"},
	"leader.replication.throttled.replicas":   {kmsg.ConfigTypeList, "", ""},
	"local.retention.bytes":                   {kmsg.ConfigTypeLong, "-2", "log.local.retention.bytes"},
	"local.retention.ms":                      {kmsg.ConfigTypeLong, "-2", "log.local.retention.ms"},
	"max.compaction.lag.ms":                   {kmsg.ConfigTypeLong, "9223372036854775807", "log.cleaner.max.compaction.lag.ms"},
	"max.decompressed.message.bytes":          {kmsg.ConfigTypeInt, "2147483639", "max.decompressed.message.bytes"},
	"max.message.bytes":                       {kmsg.ConfigTypeInt, "1048588", "message.max.bytes"},
	"message.timestamp.after.max.ms":          {kmsg.ConfigTypeLong, "3600000", "log.message.timestamp.after.max.ms"},
	"message.timestamp.before.max.ms":         {kmsg.ConfigTypeLong, "9223372036854775807", "log.message.timestamp.before.max.ms"},
	"message.timestamp.type":                  {kmsg.ConfigTypeString, "CreateTime", "log.message.timestamp.type"},
	"min.cleanable.dirty.ratio":               {kmsg.ConfigTypeDouble, "0.5", "log.cleaner.min.cleanable.ratio"},
	"min.compaction.lag.ms":                   {kmsg.ConfigTypeLong, "0", "log.cleaner.min.compaction.lag.ms"},
	"min.insync.replicas":                     {kmsg.ConfigTypeInt, "1", "min.insync.replicas"},
	"preallocate":                             {kmsg.ConfigTypeBoolean, "false", "log.preallocate"},
	"remote.copy.lag.bytes":                   {kmsg.ConfigTypeLong, "-1", "log.remote.copy.lag.bytes"},
	"remote.copy.lag.ms":                      {kmsg.ConfigTypeLong, "0", "log.remote.copy.lag.ms"},
	"remote.log.copy.disable":                 {kmsg.ConfigTypeBoolean, "false", ""},
	"remote.log.delete.on.disable":            {kmsg.ConfigTypeBoolean, "false", ""},
	"remote.storage.enable":                   {kmsg.ConfigTypeBoolean, "false", ""},
	"retention.bytes":                         {kmsg.ConfigTypeLong, "-1", "log.retention.bytes"},
	"retention.ms":                            {kmsg.ConfigTypeLong, "604800000", ""},
	"segment.bytes":                           {kmsg.ConfigTypeInt, "1073741824", "log.segment.bytes"},
	"segment.index.bytes":                     {kmsg.ConfigTypeInt, "10485760", "log.index.size.max.bytes"},
	"segment.jitter.ms":                       {kmsg.ConfigTypeLong, "0", ""},
	"segment.ms":                              {kmsg.ConfigTypeLong, "604800000", ""},
	"unclean.leader.election.enable":          {kmsg.ConfigTypeBoolean, "false", "unclean.leader.election.enable"},
}

func TestTopicConfigNamesDefaultsAndSynonyms(t *testing.T) {
	standard.run(t, func(c *client) {
		configs := c.describeConfigs(c.newTopic(1).resource())
		equal(c, "names", slices.Sorted(maps.Keys(configs)), slices.Sorted(maps.Keys(topicConfigs)))
		for key, want := range topicConfigs {
			source, chain := fromDefault, []synonym{{want.brokerKey, want.value, fromDefault}}
			switch want.brokerKey {
			case "":
				chain = nil
			case "min.insync.replicas":
				// A new cluster sets this one, since eligible leader replicas need all brokers to agree on it.
				source, chain = fromCluster, slices.Insert(chain, 0, synonym{key, want.value, fromCluster})
			}
			got := configs[key]
			equal(c, "synonyms of "+key, synonyms(got), chain)
			got.ConfigSynonyms = nil
			equal(c, key, got, kmsg.DescribeConfigsResponseResourceConfig{
				Name: key, Value: &want.value, Source: source, ConfigType: want.kind,
			})
		}
	})
}
