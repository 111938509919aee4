package fault

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ConsoleClientID is the client id of the console's requests.
const ConsoleClientID = "klamm-console"

// isOwn knows each client id with which Klamm calls one of clientAPIs, but for
// followers, whose fetches say what they are.
func isOwn(clientID string) bool {
	switch clientID {
	case ConsoleClientID, "klamm-lag", "klamm-share-groups", "klamm-transactions":
		return true
	}
	return strings.HasPrefix(clientID, "klamm-node-")
}

// topicAPIs are those whose answers have a place for one topic's error.
var topicAPIs = []kmsg.Key{
	kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.Metadata, kmsg.OffsetForLeaderEpoch, kmsg.DeleteRecords,
	kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete,
	kmsg.AddPartitionsToTxn, kmsg.TxnOffsetCommit, kmsg.WriteTxnMarkers, kmsg.DescribeProducers,
	kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.DescribeTopicPartitions,
	kmsg.DescribeConfigs, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
	kmsg.AlterReplicaLogDirs, kmsg.ElectLeaders, kmsg.AlterPartitionAssignments,
	kmsg.ShareFetch, kmsg.ShareAcknowledge, kmsg.DescribeShareGroupOffsets, kmsg.AlterShareGroupOffsets, kmsg.DeleteShareGroupOffsets,
}

// HasTopics reports whether a Request of that API is to list its topics.
func HasTopics(key kmsg.Key) bool { return slices.Contains(topicAPIs, key) }

// clientAPIs are those that a rule can hit.
var clientAPIs = slices.Concat(topicAPIs, []kmsg.Key{
	kmsg.ApiVersions, kmsg.DescribeCluster, kmsg.FindCoordinator,
	kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.DescribeGroups, kmsg.ListGroups, kmsg.DeleteGroups,
	kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe, kmsg.ShareGroupHeartbeat, kmsg.ShareGroupDescribe,
	kmsg.InitProducerID, kmsg.AddOffsetsToTxn, kmsg.EndTxn, kmsg.DescribeTransactions, kmsg.ListTransactions,
	kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.DescribeClientQuotas, kmsg.AlterClientQuotas,
	kmsg.DescribeUserSCRAMCredentials, kmsg.AlterUserSCRAMCredentials,
	kmsg.CreateDelegationToken, kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken, kmsg.DescribeDelegationToken,
	kmsg.DescribeLogDirs, kmsg.ListPartitionReassignments, kmsg.ListConfigResources, kmsg.UpdateFeatures,
	kmsg.DescribeQuorum, kmsg.AddRaftVoter, kmsg.RemoveRaftVoter, kmsg.UnregisterBroker, kmsg.UnregisterController,
})

// kafkaAPINames are the names that kmsg spells otherwise.
var kafkaAPINames = map[kmsg.Key]string{kmsg.AlterPartitionAssignments: "AlterPartitionReassignments"}

// requestCodes are never about one topic.
var requestCodes = []*kerr.Error{
	kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError,
	kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch, kerr.ShareSessionLimitReached, kerr.RebootstrapRequired,
}

// partitionCodes go with each partition or topic, also in an answer that has a code of its own.
var partitionCodes = []*kerr.Error{
	kerr.OffsetOutOfRange, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed,
	kerr.LeaderNotAvailable, kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch, kerr.KafkaStorageError,
	kerr.UnstableOffsetCommit, kerr.GroupSubscribedToTopic, kerr.InvalidReplicaAssignment, kerr.NoReassignmentInProgress,
	kerr.PreferredLeaderNotAvailable, kerr.EligibleLeadersNotAvailable, kerr.ElectionNotNeeded,
}

// place is where in an answer an error goes.
type place int

const (
	nowhere place = iota
	onTopics
	onRequest
)

// placeFor says where a broker would put a code, in the answer to a request that fails altogether.
func placeFor(code *kerr.Error, r *Request) place {
	wide := slices.Contains(requestCodes, code)
	switch r.Key {
	case kmsg.Produce, kmsg.DescribeTopicPartitions:
		return onTopics
	case kmsg.Fetch:
		return choose(wide, r.Version >= 7)
	case kmsg.Metadata:
		return choose(wide, r.Version >= 13)
	case kmsg.ShareFetch, kmsg.ShareAcknowledge:
		return choose(wide || code == kerr.GroupAuthorizationFailed || code == kerr.UnsupportedVersion, true)
	case kmsg.DescribeLogDirs:
		return choose(true, r.Version >= 3)
	}
	return choose(len(r.Topics) == 0 || !slices.Contains(partitionCodes, code), true)
}

func choose(whole, hasOwnCode bool) place {
	switch {
	case !whole:
		return onTopics
	case hasOwnCode:
		return onRequest
	}
	return nowhere
}
