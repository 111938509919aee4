package security

import (
	"errors"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// aclCheckSessionsAndPatterns covers what outlasts a request, and so a permission.
func aclCheckSessionsAndPatterns(t *testing.T, kind broker.Kind, cluster *broker.Cluster, s *aclScene) {
	const topic, group = kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup
	ann := aclLogin(t, cluster, "ann")
	s.root.setRules(aclAllow("*", aclRead, topic, "*"), aclAllow("*", aclRead, group, "*"), aclDeny("ann", aclDescribe, topic, aclOpenTopic))

	fetch := s.at(kmsg.Fetch, 16).(*kmsg.FetchRequest)
	fetch.SessionEpoch = 0
	fetch.SessionID = ann.succeed(fetch).(*kmsg.FetchResponse).SessionID
	fetch.SessionEpoch, fetch.Topics = 1, nil
	shareFetch := s.in(aclSharers).at(kmsg.ShareFetch, 1).(*kmsg.ShareFetchRequest)
	shareFetch.MemberID, shareFetch.MaxRecords, shareFetch.BatchSize = new(aclSecret), 1, 1
	ann.succeed(shareFetch)
	shareFetch.ShareSessionEpoch, shareFetch.Topics = 1, nil

	if kind == broker.Klamm { // Kafka lets anyone use a session who knows its id.
		bob := aclLogin(t, cluster, "bob")
		bob.want("another's fetch session", fetch, kerr.FetchSessionIDNotFound)
		bob.want("another's share session", shareFetch, kerr.ShareSessionNotFound)
	}

	member := ann.joinConsumers(aclOpenGroup+"-of-patterns", "matcher", func(req *kmsg.ConsumerGroupHeartbeatRequest) {
		req.SubscribedTopicRegex = new(aclTopic + "|" + aclOpenTopic)
	})
	member.await(s.ids[aclTopic])

	s.root.addRules(aclDeny("ann", aclRead, topic, aclTopic))
	ann.want("a fetch session", fetch, kerr.TopicAuthorizationFailed)
	ann.want("a share session", shareFetch, kerr.TopicAuthorizationFailed)
	acknowledge := s.in(aclSharers).at(kmsg.ShareAcknowledge, 1).(*kmsg.ShareAcknowledgeRequest)
	acknowledge.MemberID, acknowledge.ShareSessionEpoch = shareFetch.MemberID, 2
	acknowledge.Topics[0].Partitions[0].AcknowledgementBatches = []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{AcknowledgeTypes: []int8{1}}}
	ann.want("an acknowledgement", acknowledge, kerr.TopicAuthorizationFailed)
}

// aclCheckWhatDescribeShows covers the answers that tell more to a user with a second permission.
func aclCheckWhatDescribeShows(t *testing.T, cluster *broker.Cluster, s *aclScene) {
	const topic = kmsg.ACLResourceTypeTopic
	ann, bob := aclLogin(t, cluster, "ann"), aclLogin(t, cluster, "bob")
	s.root.setRules(aclAllow("*", aclCreate, topic, "*"), aclAllow("ann", aclDescribe, topic, "*"), aclAllow("ann", aclDescribeConfigs, topic, "*"))

	missing := &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"missing"}, TimeoutMillis: 30_000}
	ann.want("deleting a missing topic with Describe", missing, kerr.UnknownTopicOrPartition)
	bob.want("deleting a missing topic", missing, kerr.TopicAuthorizationFailed)
	bob.want("a missing topic's metadata", &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("missing")}}}, kerr.TopicAuthorizationFailed)
	bob.want("fetching a missing topic", s.about("missing").at(kmsg.Fetch, 12), kerr.TopicAuthorizationFailed)
	bob.want("producing to a missing topic", s.about("missing").at(kmsg.Produce, 12), kerr.TopicAuthorizationFailed)

	for c, told := range map[*aclConn]bool{ann: true, bob: false} {
		byID := &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: s.ids[aclTopic]}}, TimeoutMillis: 30_000}
		if name := c.want("deleting by id", byID, kerr.TopicAuthorizationFailed).(*kmsg.DeleteTopicsResponse).Topics[0].Topic; (name != nil) != told {
			t.Errorf("with Describe %v, the name of a topic that may not be deleted is %v", told, name)
		}
		created := c.succeed(&kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: true, TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{
			{Topic: "planned", NumPartitions: 1, ReplicationFactor: 1},
		}}).(*kmsg.CreateTopicsResponse).Topics[0]
		if (len(created.Configs) > 0) != told || (created.NumPartitions == 1) != told || (created.ConfigErrorCode == kerr.TopicAuthorizationFailed.Code) == told {
			t.Errorf("with DescribeConfigs %v, a new topic is described as %+v", told, created)
		}
	}

	s.root.setRules(aclAllow("ann", aclWrite, kmsg.ACLResourceTypeTransactionalId, "*"), aclAllow("ann", aclWrite, topic, aclOpenTopic))
	ann.want("adding a refused and an open topic", s.about(aclTopic, aclOpenTopic).at(kmsg.AddPartitionsToTxn, 3), kerr.TopicAuthorizationFailed, kerr.OperationNotAttempted)
	unanswered := s.at(kmsg.Produce, 12).(*kmsg.ProduceRequest)
	unanswered.Acks = 0
	if _, err := ann.exchange(unanswered); !errors.Is(err, io.EOF) {
		t.Errorf("a refused Produce with acks=0 gave %v, want the connection closed", err)
	}
}
