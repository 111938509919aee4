package controller

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type newTopic = kmsg.CreateTopicsRequestTopic

func sized(name string, partitions int32, factor int16) newTopic {
	return newTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: factor}
}

func assigned(name string, partitions ...[]int32) newTopic {
	topic := sized(name, -1, -1)
	for i, replicas := range partitions {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	return topic
}

// split reads "key=value", or "key" for a null value.
func split(setting string) (string, *string) {
	if key, value, found := strings.Cut(setting, "="); found {
		return key, &value
	}
	return setting, nil
}

func configured(topic newTopic, settings ...string) newTopic {
	for _, s := range settings {
		name, value := split(s)
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return topic
}

func creation(topics ...newTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 10_000, Topics: topics}
}

func grown(name string, count int32, assignments ...[]int32) kmsg.CreatePartitionsRequestTopic {
	topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
	for _, replicas := range assignments {
		topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	return topic
}

func growth(topics ...kmsg.CreatePartitionsRequestTopic) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: 10_000, Topics: topics}
}

func deletionByName(names ...string) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Version: 5, TimeoutMillis: 10_000, TopicNames: names}
}

type doomed = kmsg.DeleteTopicsRequestTopic

func deletion(topics ...doomed) *kmsg.DeleteTopicsRequest {
	return &kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 10_000, Topics: topics}
}

const (
	ofTopic  = kmsg.ConfigResourceTypeTopic
	ofBroker = kmsg.ConfigResourceTypeBroker

	opSet      = kmsg.IncrementalAlterConfigOpSet
	opDelete   = kmsg.IncrementalAlterConfigOpDelete
	opAppend   = kmsg.IncrementalAlterConfigOpAppend
	opSubtract = kmsg.IncrementalAlterConfigOpSubtract
)

func edit(kind kmsg.ConfigResourceType, name string, op kmsg.IncrementalAlterConfigOp, settings ...string) *kmsg.IncrementalAlterConfigsRequest {
	r := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, s := range settings {
		key, value := split(s)
		r.Configs = append(r.Configs, configEdit{Name: key, Op: op, Value: value})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{r}}
}

func replacement(kind kmsg.ConfigResourceType, name string, settings ...string) *kmsg.AlterConfigsRequest {
	r := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, s := range settings {
		key, value := split(s)
		r.Configs = append(r.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: key, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{r}}
}

func election(kind int8, topic string, partitions ...int32) *kmsg.ElectLeadersRequest {
	return &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: 10_000, ElectionType: kind,
		Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: partitions}}}
}

// move reassigns partition 0, or cancels if given no replicas.
func move(topic string, replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{Version: 1, TimeoutMillis: 10_000, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}},
		}}}
}

// altered returns req after a change.
func altered[R any](req R, change func(R)) R {
	change(req)
	return req
}
