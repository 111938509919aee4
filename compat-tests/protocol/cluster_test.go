package protocol

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDescribeClusterAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		host, port := c.hostAndPort()
		c.eachVersion(kmsg.DescribeCluster, func(c *client, version int16) {
			req := &kmsg.DescribeClusterRequest{Version: version, EndpointType: 1, IncludeFencedBrokers: true}
			equal(c, "answer", call(c, req), &kmsg.DescribeClusterResponse{
				Version: version, EndpointType: 1, ClusterID: c.cluster.ID, ControllerID: nodeID,
				Brokers:                     []kmsg.DescribeClusterResponseBroker{{NodeID: nodeID, Host: host, Port: port}},
				ClusterAuthorizedOperations: notAsked,
			})
			req.IncludeClusterAuthorizedOperations = true
			equal(c, "authorized operations", call(c, req).ClusterAuthorizedOperations, allClusterOperations())
		})
	})
}

func TestBrokerDescribesOnlyBrokerEndpoints(t *testing.T) {
	standard.run(t, func(c *client) {
		for endpoint, want := range map[int8]*kerr.Error{2: kerr.MismatchedEndpointType, 3: kerr.UnsupportedEndpointType} {
			c.wantCode("DescribeCluster", call(c, &kmsg.DescribeClusterRequest{Version: 1, EndpointType: endpoint}).ErrorCode, want)
		}
	})
}

func describePartitionsRequest(limit int32, names ...string) *kmsg.DescribeTopicPartitionsRequest {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: limit}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	return req
}

func TestDescribeTopicPartitions(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		equal(c, "answer", call(c, describePartitionsRequest(10, topic.name)), &kmsg.DescribeTopicPartitionsResponse{
			Topics: []kmsg.DescribeTopicPartitionsResponseTopic{{
				Topic: &topic.name, TopicID: topic.id, AuthorizedOperations: allTopicOperations(),
				Partitions: []kmsg.DescribeTopicPartitionsResponseTopicPartition{
					{LeaderID: nodeID, Replicas: []int32{nodeID}, ISR: []int32{nodeID}},
				},
			}},
		})
		unknown := freshName()
		for name, want := range map[string]*kerr.Error{unknown: kerr.UnknownTopicOrPartition, "a b": kerr.InvalidTopicException} {
			c.wantCode(name, only(c, call(c, describePartitionsRequest(10, name)).Topics).ErrorCode, want)
		}
		c.wantNoTopic(unknown)

		all := describePartitionsRequest(1)
		all.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: topic.name}
		equal(c, "all topics, from a cursor", text(call(c, all).Topics[0].Topic), topic.name)
	})
}

func TestDescribeTopicPartitionsPagesInOrderOfName(t *testing.T) {
	standard.run(t, func(c *client) {
		stem := freshName()
		for suffix, partitions := range map[string]int32{"a": 3, "b": 1, "c": 2} {
			c.newTopicNamed(stem+suffix, partitions)
		}
		req := describePartitionsRequest(2, stem+"c", stem+"a", stem+"b")
		for _, want := range [][]string{{"a0", "a1", "next a2"}, {"a2", "b0", "next c0"}, {"c0", "c1"}} {
			resp := call(c, req)
			var page []string
			for _, topic := range resp.Topics {
				for _, p := range topic.Partitions {
					page = append(page, fmt.Sprint(text(topic.Topic)[len(stem):], p.Partition))
				}
			}
			if next := resp.NextCursor; next != nil {
				page = append(page, fmt.Sprint("next ", next.Topic[len(stem):], next.Partition))
				req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: next.Topic, Partition: next.Partition}
			}
			equal(c, "page", page, want)
		}

		for name, cursor := range map[string]kmsg.DescribeTopicPartitionsRequestCursor{
			"cursor outside the list": {Topic: freshName()},
			"negative cursor":         {Topic: stem + "a", Partition: -1},
		} {
			req := describePartitionsRequest(2, stem+"a")
			req.Cursor = &cursor
			c.wantCode(name, only(c, call(c, req).Topics).ErrorCode, kerr.InvalidRequest)
		}
	})
}

func TestDescribeLogDirsAtEveryVersion(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(3)
		c.wantStoredAt("Produce", c.produce(topic, batchOfSize(1234)), 0)
		sizes := func(dir kmsg.DescribeLogDirsResponseDir) map[int32]int64 {
			sizes := map[int32]int64{}
			for _, entry := range dir.Topics {
				for _, p := range entry.Partitions {
					if entry.Topic == topic.name && p.OffsetLag == 0 && !p.IsFuture {
						sizes[p.Partition] = p.Size
					}
				}
			}
			return sizes
		}
		c.eachVersion(kmsg.DescribeLogDirs, func(c *client, version int16) {
			req := &kmsg.DescribeLogDirsRequest{Version: version}
			equal(c, "sizes of all partitions", sizes(only(c, call(c, req).Dirs)), map[int32]int64{0: 1234, 1: 0, 2: 0})

			req.Topics = []kmsg.DescribeLogDirsRequestTopic{
				{Topic: topic.name, Partitions: []int32{0, 1, 9}}, {Topic: freshName(), Partitions: []int32{0}},
			}
			dir := only(c, call(c, req).Dirs)
			c.wantCode("folder", dir.ErrorCode, nil)
			equal(c, "path", dir.Dir, c.cluster.Node(nodeID).DataDir)
			equal(c, "topics", len(dir.Topics), 1)
			equal(c, "sizes of named partitions", sizes(dir), map[int32]int64{0: 1234, 1: 0})
			equal(c, "cordoned", dir.IsCordoned, false)
			if version >= 4 && (dir.UsableBytes <= 0 || dir.TotalBytes < dir.UsableBytes) {
				c.Errorf("%d of %d bytes are usable", dir.UsableBytes, dir.TotalBytes)
			}

			req.Topics = req.Topics[:0]
			equal(c, "topics when none is named", only(c, call(c, req).Dirs).Topics, nil)
		})
	})
}

func TestListConfigResources(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		list := func(version int16, types ...int8) []resource {
			resp := call(c, &kmsg.ListConfigResourcesRequest{Version: version, ResourceTypes: types})
			c.mustSucceed("ListConfigResources", resp.ErrorCode)
			var resources []resource
			for _, r := range resp.ConfigResources {
				resources = append(resources, resource{kmsg.ConfigResourceType(r.Type), r.Name})
			}
			return resources
		}
		equal(c, "v0, which lists only client metrics", list(0), nil)
		equal(c, "brokers", list(1, int8(kmsg.ConfigResourceTypeBroker)), []resource{thisBroker()})
		topics, all := list(1, int8(kmsg.ConfigResourceTypeTopic)), list(1)
		equal(c, "the topic is among topics", slices.Contains(topics, topic.resource()), true)
		equal(c, "the broker is among topics", slices.Contains(topics, thisBroker()), false)
		equal(c, "both are among all", slices.Contains(all, topic.resource()) && slices.Contains(all, thisBroker()), true)

		unknown := call(c, &kmsg.ListConfigResourcesRequest{Version: 1, ResourceTypes: []int8{99}})
		c.wantCode("unknown type", unknown.ErrorCode, kerr.UnsupportedVersion)
	})
}
