package security

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// aclPermission is an operation on the scene's resources of one type.
type aclPermission struct {
	op       kmsg.ACLOperation
	resource kmsg.ACLResourceType
}

// aclNeed is met by any one of its permissions.
type aclNeed struct {
	anyOf []aclPermission
	// code answers a user who has everything else. If it is nil, the answer only leaves things out.
	code *kerr.Error
	// partial says that the request's other resources are served all the same.
	partial bool
}

func aclOn(resource kmsg.ACLResourceType, op kmsg.ACLOperation) aclNeed {
	return aclNeed{anyOf: []aclPermission{{op, resource}}, code: map[kmsg.ACLResourceType]*kerr.Error{
		kmsg.ACLResourceTypeTopic: kerr.TopicAuthorizationFailed, kmsg.ACLResourceTypeGroup: kerr.GroupAuthorizationFailed,
		kmsg.ACLResourceTypeCluster: kerr.ClusterAuthorizationFailed, kmsg.ACLResourceTypeUser: kerr.DelegationTokenAuthorizationFailed,
		kmsg.ACLResourceTypeTransactionalId: kerr.TransactionalIDAuthorizationFailed,
	}[resource]}
}

func (n aclNeed) or(other aclNeed) aclNeed {
	n.anyOf = append(n.anyOf[:len(n.anyOf):len(n.anyOf)], other.anyOf...)
	return n
}

func (n aclNeed) each() aclNeed               { n.partial = true; return n }
func (n aclNeed) gives(c *kerr.Error) aclNeed { n.code = c; return n }
func (n aclNeed) hides() aclNeed              { return n.gives(nil) }

// aclCase is one way of using an API.
type aclCase struct {
	key      kmsg.Key
	needs    []aclNeed
	from, to int16 // versions; to is 0 for no bound
	group    string
	change   func(s *aclScene, req kmsg.Request)
	shown    string // in the answer only with every permission
}

func aclUse(key kmsg.Key, needs ...aclNeed) aclCase { return aclCase{key: key, needs: needs} }

func (c aclCase) versions(from, to int16) aclCase { c.from, c.to = from, to; return c }
func (c aclCase) in(group string) aclCase         { c.group = group; return c }
func (c aclCase) shows(text string) aclCase       { c.shown = text; return c }

// aclWith is aclUse for a request that differs from what aclScene.at makes.
func aclWith[R kmsg.Request](change func(*aclScene, R), needs ...aclNeed) aclCase {
	var none R
	return aclCase{key: kmsg.Key(none.Key()), needs: needs, change: func(s *aclScene, req kmsg.Request) { change(s, req.(R)) }}
}

const (
	aclRead, aclWrite, aclCreate, aclDelete = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete
	aclAlter, aclDescribe, aclClusterAction = kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction
	aclAlterConfigs, aclDescribeConfigs     = kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationDescribeConfigs
)

func aclOnTopic(op kmsg.ACLOperation) aclNeed   { return aclOn(kmsg.ACLResourceTypeTopic, op) }
func aclOnGroup(op kmsg.ACLOperation) aclNeed   { return aclOn(kmsg.ACLResourceTypeGroup, op) }
func aclOnCluster(op kmsg.ACLOperation) aclNeed { return aclOn(kmsg.ACLResourceTypeCluster, op) }
func aclOnProducer(op kmsg.ACLOperation) aclNeed {
	return aclOn(kmsg.ACLResourceTypeTransactionalId, op)
}

// aclReadingCases come first, while the scene is whole.
func aclReadingCases() []aclCase {
	topics, groups, cluster := aclOnTopic(aclDescribe), aclOnGroup(aclDescribe), aclOnCluster(aclDescribe)
	find := func(kind int8, keys func(*aclScene) []string, need aclNeed) aclCase {
		return aclWith(func(s *aclScene, r *kmsg.FindCoordinatorRequest) {
			r.CoordinatorType, r.CoordinatorKey, r.CoordinatorKeys = kind, keys(s)[0], keys(s)
		}, need)
	}
	groupsOf, producersOf := func(s *aclScene) []string { return s.groups }, func(s *aclScene) []string { return s.producers }
	allOffsets := func(_ *aclScene, r *kmsg.OffsetFetchRequest) { r.Topics, r.Groups[0].Topics = nil, nil }
	return []aclCase{
		aclWith(func(_ *aclScene, r *kmsg.ApiVersionsRequest) {
			r.ClientSoftwareName, r.ClientSoftwareVersion = "test", "1"
		}),
		aclUse(kmsg.SASLHandshake), aclUse(kmsg.SASLAuthenticate), aclUse(kmsg.DescribeCluster),
		aclUse(kmsg.RenewDelegationToken), aclUse(kmsg.ExpireDelegationToken),

		aclUse(kmsg.Fetch, aclOnTopic(aclRead).each()).shows(aclSecret),
		aclWith(func(_ *aclScene, r *kmsg.FetchRequest) {
			if r.ReplicaID = 1; r.Version >= 15 {
				r.ReplicaState.ID = 1
			}
		}, aclOnCluster(aclClusterAction).gives(topics.code)),
		aclUse(kmsg.ListOffsets, topics.each()),
		aclUse(kmsg.OffsetForLeaderEpoch, topics.or(aclOnCluster(aclClusterAction)).each()),
		aclUse(kmsg.DescribeProducers, aclOnTopic(aclRead).each()),
		aclWith(func(_ *aclScene, r *kmsg.MetadataRequest) {
			for i := range r.Topics {
				r.Topics[i].TopicID = [16]byte{}
			}
		}, topics.each()),
		aclWith(func(_ *aclScene, r *kmsg.MetadataRequest) {
			for i := range r.Topics {
				r.Topics[i].Topic = nil
			}
		}, topics.each()).versions(12, 0).shows(aclTopic),
		aclWith(func(_ *aclScene, r *kmsg.MetadataRequest) { r.Topics = nil }, topics.hides()).shows(aclTopic),
		aclUse(kmsg.DescribeTopicPartitions, topics.each()),
		aclWith(func(_ *aclScene, r *kmsg.DescribeTopicPartitionsRequest) { r.Topics = nil }, topics.hides()).shows(aclTopic),
		aclDescribeConfigsOf(kmsg.ConfigResourceTypeTopic, aclOnTopic(aclDescribeConfigs).each()),
		aclDescribeConfigsOf(kmsg.ConfigResourceTypeGroupConfig, aclOnGroup(aclDescribeConfigs).each()),
		aclDescribeConfigsOf(kmsg.ConfigResourceTypeBroker, aclOnCluster(aclDescribeConfigs)),
		aclDescribeConfigsOf(kmsg.ConfigResourceTypeBrokerLogger, aclOnCluster(aclDescribeConfigs)),
		aclUse(kmsg.ListConfigResources, aclOnCluster(aclDescribeConfigs)),
		aclUse(kmsg.DescribeLogDirs, cluster).versions(3, 0).shows(aclTopic),
		aclWith(func(_ *aclScene, r *kmsg.DescribeLogDirsRequest) { r.Topics = nil }, cluster.hides()).versions(0, 2).shows(aclTopic),
		aclUse(kmsg.ListPartitionReassignments, cluster),
		aclWith(func(_ *aclScene, r *kmsg.DescribeQuorumRequest) { r.Topics[0].Topic = "__cluster_metadata" }, cluster),
		aclWith(func(_ *aclScene, r *kmsg.DescribeACLsRequest) {
			all := aclDescribeAll()
			all.Version = r.Version
			*r = *all
		}, cluster).shows(aclTopic),
		aclUse(kmsg.DescribeClientQuotas, aclOnCluster(aclDescribeConfigs)).shows(aclSecret),
		// Kafka leaves a refused request without an answer if its list is null.
		aclWith(func(_ *aclScene, r *kmsg.DescribeUserSCRAMCredentialsRequest) {
			r.Users = []kmsg.DescribeUserSCRAMCredentialsRequestUser{}
		}, cluster).shows(aclSecret),
		aclUse(kmsg.DescribeDelegationToken, aclOn(kmsg.ACLResourceTypeDelegationToken, aclDescribe).or(aclOn(kmsg.ACLResourceTypeUser, kmsg.ACLOperationDescribeTokens)).hides()).shows(aclOwner),

		find(0, groupsOf, groups).versions(0, 3), find(0, groupsOf, groups.each()).versions(4, 0),
		find(1, producersOf, aclOnProducer(aclDescribe)).versions(1, 3), find(1, producersOf, aclOnProducer(aclDescribe).each()).versions(4, 0),
		find(2, func(*aclScene) []string { return []string{aclSharers + ":AAAAAAAAAAAAAAAAAAAAAg:0"} }, aclOnCluster(aclClusterAction)).versions(6, 0),
		aclUse(kmsg.OffsetFetch, groups, topics.each()).versions(0, 7).shows(aclSecret),
		aclUse(kmsg.OffsetFetch, groups.each(), topics.each()).versions(8, 0).shows(aclSecret),
		aclWith(allOffsets, groups, topics.hides()).versions(2, 0).shows(aclSecret),
		aclUse(kmsg.DescribeGroups, groups.each()),
		aclUse(kmsg.ListGroups, groups.or(cluster).hides()).shows(aclGroup),
		aclUse(kmsg.ConsumerGroupDescribe, groups.each(), topics).in(aclConsumers).shows(aclSecret),
		aclUse(kmsg.ShareGroupDescribe, groups.each(), topics).in(aclSharers).shows(aclSecret),
		aclUse(kmsg.DescribeShareGroupOffsets, groups.each(), topics.each()).in(aclSharers),
		aclWith(func(_ *aclScene, r *kmsg.DescribeShareGroupOffsetsRequest) { r.Groups[0].Topics = nil }, groups, topics.hides()).in(aclSharers).shows(aclTopic),
		aclUse(kmsg.DescribeTransactions, aclOnProducer(aclDescribe).each(), topics.hides()).shows(aclTopic),
		aclUse(kmsg.ListTransactions, aclOnProducer(aclDescribe).hides()).shows(aclProducer),
	}
}

// aclConfigured names the scene's resources of a kind.
func aclConfigured(s *aclScene, kind kmsg.ConfigResourceType) []string {
	return map[kmsg.ConfigResourceType][]string{
		kmsg.ConfigResourceTypeTopic: s.topics, kmsg.ConfigResourceTypeGroupConfig: s.groups,
		kmsg.ConfigResourceTypeBroker: {""}, kmsg.ConfigResourceTypeBrokerLogger: {"1"},
	}[kind]
}

func aclDescribeConfigsOf(kind kmsg.ConfigResourceType, need aclNeed) aclCase {
	return aclWith(func(s *aclScene, r *kmsg.DescribeConfigsRequest) {
		for _, name := range aclConfigured(s, kind) {
			r.Resources = append(r.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
		}
	}, need)
}

func aclAlterConfigsOf(kind kmsg.ConfigResourceType, setting, value string, need aclNeed) []aclCase {
	return []aclCase{aclWith(func(s *aclScene, r *kmsg.IncrementalAlterConfigsRequest) {
		for _, name := range aclConfigured(s, kind) {
			r.Resources = append(r.Resources, kmsg.IncrementalAlterConfigsRequestResource{
				ResourceType: kind, ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting, Value: &value}},
			})
		}
	}, need), aclWith(func(s *aclScene, r *kmsg.AlterConfigsRequest) {
		for _, name := range aclConfigured(s, kind) {
			r.Resources = append(r.Resources, kmsg.AlterConfigsRequestResource{
				ResourceType: kind, ResourceName: name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: setting, Value: &value}},
			})
		}
	}, need)}
}

func aclClientCases() []aclCase {
	member, reader, producer, node := aclOnGroup(aclRead), aclOnTopic(aclRead).each(), aclOnProducer(aclWrite), aclOnCluster(aclClusterAction)
	return []aclCase{
		aclUse(kmsg.Produce, aclOnTopic(aclWrite).each()).versions(3, 0),
		aclWith(func(s *aclScene, r *kmsg.ProduceRequest) {
			r.TransactionID, r.Acks, r.Topics[0].Partitions[0].Records = new(aclProducer), -1, aclTransactionalBatch(s.producer)
		}, producer, aclOnTopic(aclWrite)).versions(3, 0),
		aclUse(kmsg.AddPartitionsToTxn, producer, aclOnTopic(aclWrite)).versions(0, 3),
		aclUse(kmsg.AddPartitionsToTxn, node).versions(4, 0),
		aclUse(kmsg.AddOffsetsToTxn, producer, member),
		aclWith(func(_ *aclScene, r *kmsg.TxnOffsetCommitRequest) { r.Topics[0].Partitions[0].Offset = 1 }, producer, member, reader),
		aclUse(kmsg.EndTxn, producer),
		aclUse(kmsg.WriteTxnMarkers, node.or(aclOnCluster(aclAlter))),
		aclUse(kmsg.InitProducerID, producer),
		aclWith(func(_ *aclScene, r *kmsg.InitProducerIDRequest) {
			r.TransactionalID, r.ProducerID, r.ProducerEpoch = nil, -1, -1
		},
			aclOnCluster(kmsg.ACLOperationIdempotentWrite).or(aclOn(aclAnyTopic, aclWrite))),

		aclWith(func(_ *aclScene, r *kmsg.JoinGroupRequest) {
			r.Group, r.SessionTimeoutMillis, r.RebalanceTimeoutMillis = fmt.Sprint(aclGroup, "-joined-", r.Version), 10_000, 10_000
			r.ProtocolType, r.Protocols = "consumer", []kmsg.JoinGroupRequestProtocol{{Name: "range"}}
		}, member),
		aclWith(func(_ *aclScene, r *kmsg.SyncGroupRequest) {
			r.ProtocolType, r.Protocol = new("consumer"), new("range")
		}, member),
		aclUse(kmsg.Heartbeat, member),
		aclWith(func(_ *aclScene, r *kmsg.LeaveGroupRequest) {
			r.Members = []kmsg.LeaveGroupRequestMember{{MemberID: "gone"}}
		}, member),
		aclWith(func(_ *aclScene, r *kmsg.OffsetCommitRequest) { r.Topics[0].Partitions[0].Offset = 1 }, member, reader),
		aclWith(func(_ *aclScene, r *kmsg.ConsumerGroupHeartbeatRequest) {
			r.MemberID, r.RebalanceTimeoutMillis, r.Topics = "newcomer", 10_000, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		}, member, aclOnTopic(aclDescribe)).in(aclConsumers),
		aclWith(func(_ *aclScene, r *kmsg.ShareGroupHeartbeatRequest) { r.MemberID = "newcomer" }, member, aclOnTopic(aclDescribe)).in(aclSharers),
		aclWith(func(_ *aclScene, r *kmsg.ShareFetchRequest) {
			r.MemberID, r.MaxRecords, r.BatchSize = new("newcomer"), 1, 1
		}, member, aclOnTopic(aclRead)).in(aclSharers),
		aclWith(func(_ *aclScene, r *kmsg.ShareAcknowledgeRequest) {
			r.MemberID, r.ShareSessionEpoch, r.Topics = new("newcomer"), 1, nil
		}, member).in(aclSharers),
		aclUse(kmsg.AlterShareGroupOffsets, member, reader).in(aclIdleSharers),
		aclUse(kmsg.InitializeShareGroupState, node), aclUse(kmsg.ReadShareGroupState, node), aclUse(kmsg.WriteShareGroupState, node),
		aclUse(kmsg.ReadShareGroupStateSummary, node), aclUse(kmsg.DeleteShareGroupState, node),
	}
}

func aclAdminCases() []aclCase {
	const nobody = 99
	admin, creator := aclOnCluster(aclAlter), aclOnTopic(aclCreate).or(aclOnCluster(aclCreate))
	deleter := aclOnTopic(aclDelete).or(aclOnCluster(aclDelete)).each()
	return []aclCase{
		aclWith(func(_ *aclScene, r *kmsg.CreateTopicsRequest) {
			for i, t := range r.Topics {
				r.Topics[i] = kmsg.CreateTopicsRequestTopic{Topic: fmt.Sprint(t.Topic, "-created-", r.Version), NumPartitions: 1, ReplicationFactor: 1}
			}
		}, creator),
		aclWith(func(_ *aclScene, r *kmsg.MetadataRequest) {
			r.AllowAutoTopicCreation, r.Topics = true, []kmsg.MetadataRequestTopic{{Topic: new(fmt.Sprint(aclTopic, "-implied-", r.Version))}}
		}, aclOnTopic(aclDescribe), creator),
		aclWith(func(_ *aclScene, r *kmsg.CreatePartitionsRequest) { r.Topics[0].Count = 2 }, aclOnTopic(aclAlter).each()),
		aclUse(kmsg.AlterReplicaLogDirs, admin), aclUse(kmsg.ElectLeaders, admin), aclUse(kmsg.AlterPartitionAssignments, admin),
		aclWith(func(_ *aclScene, r *kmsg.UnregisterBrokerRequest) { r.BrokerID = nobody }, admin),
		aclWith(func(_ *aclScene, r *kmsg.UnregisterControllerRequest) { r.ControllerID = nobody }, admin),
		aclUse(kmsg.AddRaftVoter, admin), aclUse(kmsg.RemoveRaftVoter, admin),
		aclWith(func(_ *aclScene, r *kmsg.UpdateFeaturesRequest) {
			r.FeatureUpdates = []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "unknown.version", MaxVersionLevel: 1, UpgradeType: 1}}
		}, admin),
		aclWith(func(_ *aclScene, r *kmsg.CreateACLsRequest) {
			r.Creations = []aclRule{aclAllow("stranger", aclRead, kmsg.ACLResourceTypeTopic, "*")}
		}, admin),
		aclWith(func(_ *aclScene, r *kmsg.DeleteACLsRequest) {
			r.Filters = []aclFilter{aclAnyFilter()}
			r.Filters[0].Principal = new("User:" + aclSecret)
		}, admin),
		aclWith(func(_ *aclScene, r *kmsg.AlterClientQuotasRequest) {
			r.Entries = append(r.Entries, aclQuota("stranger"))
		}, aclOnCluster(aclAlterConfigs)),
		aclWith(func(_ *aclScene, r *kmsg.AlterUserSCRAMCredentialsRequest) {
			r.Upsertions = append(r.Upsertions, aclScramUser("stranger"))
		}, admin),
		aclUse(kmsg.CreateDelegationToken).versions(0, 2),
		aclUse(kmsg.CreateDelegationToken, aclOn(kmsg.ACLResourceTypeUser, kmsg.ACLOperationCreateTokens)).versions(3, 0),

		aclWith(func(_ *aclScene, r *kmsg.DeleteRecordsRequest) { r.Topics[0].Partitions[0].Offset = 1 }, aclOnTopic(aclDelete).each()),
		aclUse(kmsg.OffsetDelete, aclOnGroup(aclDelete), aclOnTopic(aclRead).each()),
		aclUse(kmsg.DeleteShareGroupOffsets, aclOnGroup(aclDelete), aclOnTopic(aclRead).each()).in(aclIdleSharers),
		aclUse(kmsg.DeleteGroups, aclOnGroup(aclDelete).each()),
		aclWith(func(s *aclScene, r *kmsg.DeleteTopicsRequest) {
			for i, name := range s.topics {
				r.Topics[i].TopicID = [16]byte{}
				s.createTopic(name)
			}
		}, deleter),
		aclWith(func(s *aclScene, r *kmsg.DeleteTopicsRequest) {
			for i, name := range s.topics {
				s.createTopic(name)
				r.Topics[i] = kmsg.DeleteTopicsRequestTopic{TopicID: s.ids[name]}
			}
		}, deleter).versions(6, 0),
	}
}
