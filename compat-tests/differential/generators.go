package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const nodeID = 1

// generator fills in a request whose version is set.
type generator func(*world, kmsg.Request)

type registration struct {
	key  kmsg.Key
	fill generator
}

func on[R kmsg.Request](fill func(*world, R)) registration {
	var none R
	return registration{kmsg.Key(none.Key()), func(w *world, req kmsg.Request) { fill(w, req.(R)) }}
}

var generators = func() map[kmsg.Key]generator {
	all := map[kmsg.Key]generator{}
	for _, r := range slices.Concat(dataGenerators, transactionGenerators, classicGenerators, offsetGenerators,
		memberGenerators, shareGenerators, topicGenerators, configGenerators, clusterGenerators, securityGenerators) {
		all[r.key] = r.fill
	}
	return all
}()

// theme is the APIs that a sequence dwells on. One that is listed twice comes twice as often.
type theme struct {
	opening []kmsg.Key // valid requests that come first
	keys    []kmsg.Key
	shared  bool // Some of its sequences change what all share.
}

func times(n int, keys ...kmsg.Key) []kmsg.Key { return slices.Repeat(keys, n) }

var (
	create  = []kmsg.Key{kmsg.CreateTopics}
	reading = []kmsg.Key{kmsg.Fetch, kmsg.Fetch, kmsg.ListOffsets, kmsg.DescribeProducers}
	offsets = []kmsg.Key{kmsg.OffsetCommit, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetFetch, kmsg.OffsetDelete, kmsg.ListGroups, kmsg.DeleteGroups}
	classic = []kmsg.Key{kmsg.JoinGroup, kmsg.JoinGroup, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.DescribeGroups}
	resize  = []kmsg.Key{kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.DeleteTopics}
	configs = []kmsg.Key{kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.IncrementalAlterConfigs, kmsg.DescribeConfigs, kmsg.DescribeConfigs}

	records = theme{opening: create, keys: slices.Concat(times(14, kmsg.Produce), times(4, reading...), times(6, kmsg.Fetch), resize,
		times(2, kmsg.InitProducerID, kmsg.DeleteRecords, kmsg.OffsetForLeaderEpoch), times(1, kmsg.IncrementalAlterConfigs, kmsg.DescribeLogDirs))}
	transactions = theme{opening: []kmsg.Key{kmsg.CreateTopics, kmsg.InitProducerID}, keys: slices.Concat(times(8, kmsg.Produce), times(2, reading...),
		times(4, kmsg.AddPartitionsToTxn, kmsg.EndTxn), times(2, kmsg.InitProducerID, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.OffsetFetch, kmsg.DescribeTransactions),
		times(1, kmsg.ListTransactions, kmsg.WriteTxnMarkers, kmsg.OffsetCommit))}
	classicGroups  = theme{opening: create, keys: slices.Concat(times(4, classic...), times(2, offsets...), times(3, kmsg.LeaveGroup), times(1, kmsg.FindCoordinator))}
	consumerGroups = theme{opening: create, keys: slices.Concat(times(20, kmsg.ConsumerGroupHeartbeat), times(5, kmsg.ConsumerGroupDescribe), times(2, offsets...), resize)}
	mixedGroups    = theme{opening: create, keys: slices.Concat(times(8, kmsg.ConsumerGroupHeartbeat), times(3, classic...), offsets,
		times(2, kmsg.ConsumerGroupDescribe, kmsg.LeaveGroup), times(1, kmsg.ShareGroupHeartbeat, kmsg.ShareGroupDescribe, kmsg.TxnOffsetCommit))}
	shareGroups = theme{opening: []kmsg.Key{kmsg.CreateTopics, kmsg.AlterShareGroupOffsets, kmsg.ShareGroupHeartbeat}, keys: slices.Concat(times(10, kmsg.ShareFetch), times(5, kmsg.Produce, kmsg.ShareAcknowledge, kmsg.ShareGroupHeartbeat),
		times(2, kmsg.ShareGroupDescribe, kmsg.DescribeShareGroupOffsets), times(1, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets, kmsg.DeleteGroups, kmsg.ListGroups))}
	shareState = theme{opening: create, keys: slices.Concat(times(2, kmsg.InitializeShareGroupState, kmsg.ReadShareGroupState, kmsg.WriteShareGroupState, kmsg.ReadShareGroupStateSummary),
		times(1, kmsg.DeleteShareGroupState, kmsg.FindCoordinator, kmsg.ApiVersions, kmsg.DescribeCluster, kmsg.DescribeQuorum, kmsg.UpdateFeatures, kmsg.AddRaftVoter, kmsg.RemoveRaftVoter))}
	topicAdmin = theme{keys: slices.Concat(times(2, resize...), times(4, kmsg.CreateTopics, kmsg.Metadata), configs, times(2, kmsg.DescribeTopicPartitions),
		times(1, kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.ListPartitionReassignments, kmsg.DescribeLogDirs, kmsg.AlterReplicaLogDirs, kmsg.Produce, kmsg.ListConfigResources))}
	settings = theme{opening: create, shared: true, keys: slices.Concat(times(3, configs...), times(1, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.Produce, kmsg.ListConfigResources, kmsg.DeleteACLs, kmsg.CreateACLs, kmsg.CreateACLs, kmsg.DescribeACLs))}
	security = theme{keys: slices.Concat(times(2, kmsg.CreateACLs, kmsg.DescribeACLs, kmsg.AlterClientQuotas, kmsg.DescribeClientQuotas, kmsg.AlterUserSCRAMCredentials, kmsg.DescribeUserSCRAMCredentials),
		times(1, kmsg.CreateDelegationToken, kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken, kmsg.DescribeDelegationToken, kmsg.SASLHandshake, kmsg.SASLAuthenticate))}

	themes = []theme{
		records, transactions, classicGroups, consumerGroups, shareGroups, topicAdmin, mixedGroups, shareState, security,
		records, transactions, classicGroups, consumerGroups, shareGroups, settings, records, transactions,
	}
)
