package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var topicGenerators = []registration{
	on((*world).createTopics),
	on(func(w *world, req *kmsg.DeleteTopicsRequest) {
		req.TimeoutMillis = longTimeout
		for range mostly(w, 1, 2) {
			name, id, _ := w.topic()
			req.TopicNames = append(req.TopicNames, name)
			if t := add(&req.Topics); w.chance(50) {
				t.Topic = &name
			} else {
				t.TopicID = id
			}
		}
	}),
	on(func(w *world, req *kmsg.CreatePartitionsRequest) {
		req.TimeoutMillis, req.ValidateOnly = longTimeout, w.chance(20)
		t := add(&req.Topics)
		t.Topic, _, t.Count = w.topic()
		if t.Count++; w.chance(30) {
			add(&t.Assignment).Replicas = w.replicas()
		}
	}),
	on(func(w *world, req *kmsg.MetadataRequest) {
		req.AllowAutoTopicCreation, req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = w.chance(20), w.chance(30), w.chance(30)
		byID := req.Version >= 10 && w.chance(30)
		for range w.IntN(3) {
			name, id, _ := w.topic()
			if t := add(&req.Topics); byID {
				t.TopicID = id
			} else {
				t.Topic = new(mostly(w, name, topicNames[2], "__consumer_offsets"))
			}
		}
	}),
	on(func(w *world, req *kmsg.DescribeTopicPartitionsRequest) {
		// Pages over all topics would depend on the other sequences.
		for range 1 + w.IntN(3) {
			add(&req.Topics).Topic = w.topicName()
		}
		if req.ResponsePartitionLimit = pick[int32](w, 2000, 2000, 1, 2, 3); w.chance(30) {
			req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: req.Topics[0].Topic, Partition: w.Int32N(3)}
		}
	}),
	on(func(w *world, req *kmsg.ElectLeadersRequest) {
		if req.ElectionType, req.TimeoutMillis = pick[int8](w, 0, 1), longTimeout; w.chance(85) {
			fillNumbers(w, &req.Topics)
		}
	}),
	on(func(w *world, req *kmsg.AlterPartitionAssignmentsRequest) {
		req.TimeoutMillis, req.AllowReplicationFactorChange = longTimeout, w.chance(70)
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.AlterPartitionAssignmentsRequestTopicPartition, _ partition) {
			p.Replicas = pick(w, nil, w.replicas(), w.replicas())
		})
	}),
	on(func(w *world, req *kmsg.ListPartitionReassignmentsRequest) {
		if req.TimeoutMillis = longTimeout; w.chance(70) {
			fillNumbers(w, &req.Topics)
		}
	}),
	on(func(w *world, req *kmsg.DescribeLogDirsRequest) {
		if w.chance(80) {
			fillNumbers(w, &req.Topics)
		}
	}),
	on(func(w *world, req *kmsg.AlterReplicaLogDirsRequest) {
		d := add(&req.Dirs)
		d.Dir = mostly(w, canonicalDir, "/nowhere", "relative")
		fillNumbers(w, &d.Topics)
	}),
}

func (w *world) replicas() []int32 {
	return mostly(w, []int32{nodeID}, []int32{}, []int32{nodeID, nodeID}, []int32{nodeID, 7})
}

func (w *world) createTopics(req *kmsg.CreateTopicsRequest) {
	req.TimeoutMillis, req.ValidateOnly = longTimeout, w.chance(15)
	names := some(w, 2, topicNames...)
	if w.strict {
		names = topicNames[:2]
	}
	for _, name := range names {
		t := add(&req.Topics)
		t.Topic = mostly(w, name, mark+"a.b", mark+"a_b", mark+"bad name", mark+strings.Repeat("n", 241), mark+strings.Repeat("n", 242))
		t.NumPartitions, t.ReplicationFactor = pick[int32](w, -1, 1, 2, 2), pick[int16](w, -1, 1)
		if w.chance(20) {
			t.NumPartitions, t.ReplicationFactor = -1, -1
			for i := range 1 + w.Int32N(2) {
				a := add(&t.ReplicaAssignment)
				a.Partition, a.Replicas = i, w.replicas()
			}
		}
		for w.chance(35) {
			c := add(&t.Configs)
			c.Name, c.Value = w.setting(kmsg.ConfigResourceTypeTopic)
		}
		if w.strict && w.IntN(4) == 0 {
			s := pick(w, topicSettings[:3]...)
			c := add(&t.Configs)
			c.Name, c.Value = s.name, new(pick(w, s.values...))
		}
	}
}

var clusterGenerators = []registration{
	on(func(w *world, req *kmsg.ApiVersionsRequest) {
		req.ClientSoftwareName, req.ClientSoftwareVersion = mostly(w, "tester", "bad name", "-"), "1.0"
		if w.chance(40) {
			req.ClusterID, req.NodeID = new(canonicalCluster), nodeID
		}
	}),
	on(func(w *world, req *kmsg.DescribeClusterRequest) {
		req.IncludeClusterAuthorizedOperations, req.IncludeFencedBrokers, req.EndpointType = w.chance(50), w.chance(50), mostly[int8](w, 1, 2)
	}),
	on(func(w *world, req *kmsg.DescribeQuorumRequest) {
		t := add(&req.Topics)
		t.Topic = "__cluster_metadata"
		add(&t.Partitions)
	}),
	on(func(w *world, req *kmsg.UnregisterBrokerRequest) { req.BrokerID = pick[int32](w, 7, -1) }),
	on(func(w *world, req *kmsg.UnregisterControllerRequest) { req.ControllerID = pick[int32](w, 7, -1) }),
	on(func(w *world, req *kmsg.UpdateFeaturesRequest) {
		req.TimeoutMillis, req.ValidateOnly = longTimeout, true
		for _, name := range some(w, 2, "transaction.version", "group.version", "share.version", "metadata.version", "nonsense") {
			u := add(&req.FeatureUpdates)
			u.Feature, u.MaxVersionLevel, u.UpgradeType, u.AllowDowngrade = name, pick[int16](w, 0, 1, 2, 99), pick[int8](w, 1, 1, 2, 3), w.chance(30)
		}
	}),
	on(func(w *world, req *kmsg.AddRaftVoterRequest) {
		req.ClusterID, req.TimeoutMillis, req.VoterID, req.VoterDirectoryID = new(canonicalCluster), longTimeout, nodeID, [16]byte{'?'}
		l := add(&req.Listeners)
		l.Name, l.Host, l.Port = "CONTROLLER", "127.0.0.1", 1
	}),
	on(func(w *world, req *kmsg.RemoveRaftVoterRequest) {
		req.ClusterID, req.VoterID, req.VoterDirectoryID = new(canonicalCluster), 7, [16]byte{'?'}
	}),
}

// lowersFeature tells an update that may turn a feature off for all sequences. Version 0 cannot.
func lowersFeature(u kmsg.UpdateFeaturesRequestFeatureUpdate) bool { return u.UpgradeType > 1 }
