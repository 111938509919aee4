package protocol

import (
	"cmp"
	"net/netip"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// metadataRequest creates no topic, at the versions that can say so. With no names it asks for all.
func metadataRequest(version int16, names ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: version}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return req
}

func (c *client) describeTopic(name string) kmsg.MetadataResponseTopic {
	c.Helper()
	return only(c, call(c, metadataRequest(12, name)).Topics)
}

func (c *client) hostAndPort() (string, int32) {
	addr := netip.MustParseAddrPort(c.cluster.Addrs()[0])
	return addr.Addr().String(), int32(addr.Port())
}

func allTopicOperations() int32 {
	return operations(kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs)
}

func allClusterOperations() int32 {
	return operations(kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite)
}

func TestMetadataAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(2)
		host, port := c.hostAndPort()
		c.eachVersion(kmsg.Metadata, func(c *client, version int16) {
			var partitions []kmsg.MetadataResponseTopicPartition
			for i := range int32(2) {
				partitions = append(partitions, kmsg.MetadataResponseTopicPartition{
					Partition: i, Leader: nodeID, LeaderEpoch: since[int32](version, 7, 0, -1),
					Replicas: []int32{nodeID}, ISR: []int32{nodeID},
				})
			}
			got := call(c, metadataRequest(version, topic.name))
			slices.SortFunc(only(c, got.Topics).Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
				return cmp.Compare(a.Partition, b.Partition)
			})
			equal(c, "answer", got, &kmsg.MetadataResponse{
				Version:      version,
				Brokers:      []kmsg.MetadataResponseBroker{{NodeID: nodeID, Host: host, Port: port}},
				ClusterID:    since(version, 2, &c.cluster.ID, nil),
				ControllerID: since[int32](version, 1, nodeID, -1),
				Topics: []kmsg.MetadataResponseTopic{{
					Topic: &topic.name, TopicID: since(version, 10, topic.id, [16]byte{}),
					Partitions: partitions, AuthorizedOperations: notAsked,
				}},
				AuthorizedOperations: notAsked,
			})
		})
	})
}

func TestMetadataReportsAuthorizedOperationsOnRequest(t *testing.T) {
	standard.run(t, func(c *client) {
		req := metadataRequest(10, c.newTopic(1).name)
		req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
		resp := call(c, req)
		equal(c, "cluster", resp.AuthorizedOperations, allClusterOperations())
		equal(c, "topic", only(c, resp.Topics).AuthorizedOperations, allTopicOperations())
	})
}

func TestEmptyTopicListMeansAllOnlyAtVersion0(t *testing.T) {
	standard.run(t, func(c *client) {
		name := c.newTopic(1).name
		isOurs := func(t kmsg.MetadataResponseTopic) bool { return text(t.Topic) == name }
		req := metadataRequest(1)
		equal(c, "null at v1 lists the topic", slices.ContainsFunc(call(c, req).Topics, isOurs), true)
		req.Topics = []kmsg.MetadataRequestTopic{}
		equal(c, "empty at v1", call(c, req).Topics, nil)
		req.Version = 0
		equal(c, "empty at v0 lists the topic", slices.ContainsFunc(call(c, req).Topics, isOurs), true)
	})
}

func TestMetadataCreatesATopicIfAllowed(t *testing.T) {
	standard.run(t, func(c *client) {
		asked, implied := metadataRequest(12, freshName()), metadataRequest(3, freshName())
		c.wantNoTopic(*asked.Topics[0].Topic)
		c.wantNoTopic(*asked.Topics[0].Topic)
		asked.AllowAutoTopicCreation = true
		for _, req := range []*kmsg.MetadataRequest{asked, implied} {
			// Kafka creates the topic after answering; a broker may also do so before.
			first := only(c, call(c, req).Topics)
			c.wantCode("first answer", first.ErrorCode, kerr.UnknownTopicOrPartition, kerr.LeaderNotAvailable, nil)
			c.waitForPartitions(*req.Topics[0].Topic, 1)
		}
	})
}

func TestMetadataCreatesNoTopicIfTheBrokerForbidsIt(t *testing.T) {
	tuned.run(t, func(c *client) {
		name := freshName()
		req := metadataRequest(12, name)
		req.AllowAutoTopicCreation = true
		equal(c, "answer", call(c, req).Topics, []kmsg.MetadataResponseTopic{{
			ErrorCode: kerr.UnknownTopicOrPartition.Code, Topic: &name, AuthorizedOperations: notAsked,
		}})
		c.wantNoTopic(name)
	})
}

func TestMetadataRefusesAnIllegalName(t *testing.T) {
	standard.run(t, func(c *client) {
		req := metadataRequest(12, "two words")
		for _, req.AllowAutoTopicCreation = range []bool{false, true} {
			c.wantCode("Metadata", only(c, call(c, req).Topics).ErrorCode, kerr.InvalidTopicException)
		}
	})
}

func TestMetadataByTopicID(t *testing.T) {
	standard.run(t, func(c *client) {
		topic, unknown := c.newTopic(1), freshID()
		req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: topic.id}}}
		equal(c, "known id", only(c, call(c, req).Topics), c.describeTopic(topic.name))
		req.Topics[0].TopicID = unknown
		equal(c, "unknown id", call(c, req).Topics, []kmsg.MetadataResponseTopic{{
			ErrorCode: kerr.UnknownTopicID.Code, TopicID: unknown, AuthorizedOperations: notAsked,
		}})
	})
}

func TestMetadataAnswersARepeatedNameOnce(t *testing.T) {
	standard.run(t, func(c *client) {
		for _, name := range []string{c.newTopic(1).name, freshName()} {
			equal(c, "entries", len(call(c, metadataRequest(12, name, name)).Topics), 1)
		}
	})
}
