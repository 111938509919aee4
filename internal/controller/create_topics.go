package controller

import (
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// maxCreations is Kafka's bound on the partitions, topics and topic
	// settings, taken together, that one request may create.
	maxCreations = 10_000
	useDefault   = -1
)

func tooManyCreations() error {
	return wire.Errorf(kerr.PolicyViolation, "one request may create at most %d partitions, less one for each new topic and setting", maxCreations)
}

func repeatedTopic(name string) error {
	return wire.Errorf(kerr.InvalidRequest, "the request names topic %q more than once", name)
}

func (b *batch) createTopics(req *kmsg.CreateTopicsRequest) (kmsg.Response, error) {
	mentions := tally(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	var total int64
	for _, topic := range req.Topics {
		if mentions[topic.Topic] == 1 && topic.Topic != metadata.QuorumTopic {
			total += int64(max(b.partitionCount(topic), 0))
		}
	}
	if total > maxCreations {
		return nil, tooManyCreations()
	}

	placer := b.newPlacer()
	resp := kmsg.NewPtrCreateTopicsResponse()
	for _, topic := range req.Topics {
		switch mentions[topic.Topic] {
		case 0: // a repeated name is answered once
		case 1:
			answer, err := b.createTopic(placer, topic, req)
			if err != nil {
				answer = refusedTopic(topic.Topic, err)
			}
			resp.Topics = append(resp.Topics, answer)
		default:
			resp.Topics = append(resp.Topics, refusedTopic(topic.Topic, repeatedTopic(topic.Topic)))
		}
		delete(mentions, topic.Topic)
	}
	if countCreations(b.records) > maxCreations {
		return nil, tooManyCreations()
	}
	if req.ValidateOnly {
		b.records = nil
	}
	return resp, nil
}

func countCreations(records []metadata.Record) int {
	n := len(records)
	for _, r := range records {
		if topic, ok := r.(metadata.TopicRecord); ok {
			n += len(topic.Configs)
		}
	}
	return n
}

func refusedTopic(name string, err error) kmsg.CreateTopicsResponseTopic {
	answer := kmsg.NewCreateTopicsResponseTopic()
	answer.Topic, answer.ErrorCode, answer.ErrorMessage = name, wire.ErrorCode(err), wire.ErrorMessage(err)
	answer.Configs = []kmsg.CreateTopicsResponseTopicConfig{} // empty, not null
	return answer
}

func (b *batch) partitionCount(topic kmsg.CreateTopicsRequestTopic) int {
	switch {
	case len(topic.ReplicaAssignment) > 0:
		return len(topic.ReplicaAssignment)
	case topic.NumPartitions == useDefault:
		return b.Settings.NumPartitions
	}
	return int(topic.NumPartitions)
}

func (b *batch) createTopic(placer *placer, topic kmsg.CreateTopicsRequestTopic, req *kmsg.CreateTopicsRequest) (answer kmsg.CreateTopicsResponseTopic, err error) {
	if err := b.checkNewName(topic.Topic); err != nil {
		return answer, err
	}
	configs, err := newTopicConfigs(topic.Configs)
	if err != nil {
		return answer, err
	}
	assignments, err := b.assign(placer, topic)
	if err != nil {
		return answer, err
	}
	if err := b.checkRoom(topic.Topic, len(assignments)); err != nil {
		return answer, err
	}
	id, err := b.newTopicID()
	if err != nil {
		return answer, err
	}
	if b.TakeTopicID != nil && !req.ValidateOnly {
		if former, found := b.TakeTopicID(topic.Topic); found {
			id = former
		}
	}
	b.records = append(b.records, metadata.TopicRecord{Name: topic.Topic, ID: id, Configs: configs})
	b.addPartitions(id, 0, assignments)

	answer.Topic, answer.TopicID = topic.Topic, id
	answer.NumPartitions, answer.ReplicationFactor = int32(len(assignments)), int16(len(assignments[0]))
	if req.Version >= 5 {
		answer.Configs = describeNewTopic(b.Settings, configs)
	}
	return answer, nil
}

// checkRoom keeps the cluster within max.partitions. Groups and transactions must still be
// able to make their topics.
func (b *batch) checkRoom(topic string, added int) error {
	total := b.c.census.partitions + b.newPartitions + added
	if limit := b.Settings.Limits.Partitions; total > limit && (!metadata.IsInternalTopic(topic) || b.Image.Topic(topic) != nil) {
		return wire.Errorf(kerr.PolicyViolation, "the cluster would have %d partitions, and max.partitions is %d", total, limit)
	}
	b.newPartitions += added
	return nil
}

func (b *batch) checkNewName(name string) error {
	if name == metadata.QuorumTopic {
		return wire.Errorf(kerr.InvalidRequest, "the name %q is reserved", name)
	}
	if b.Image.Topic(name) != nil {
		return wire.Errorf(kerr.TopicAlreadyExists, "topic %q already exists", name)
	}
	if err := metadata.CheckTopicName(name); err != nil {
		return wire.Errorf(kerr.InvalidTopicException, "%v", err)
	}
	if b.c.census.lookalikes[foldName(name)] > 0 {
		return wire.Errorf(kerr.InvalidTopicException, "%q differs from an existing topic's name only in '.' and '_'", name)
	}
	return nil
}

func newTopicConfigs(given []kmsg.CreateTopicsRequestTopicConfig) (map[string]string, error) {
	if len(given) == 0 {
		return nil, nil
	}
	configs := make(map[string]string)
	for _, c := range given {
		if c.Value == nil {
			return nil, wire.Errorf(kerr.InvalidConfig, "the value of %q is null", c.Name)
		}
		configs[c.Name] = *c.Value
	}
	return configs, configError(config.Validate(config.ScopeTopic, configs))
}

// describeNewTopic lists a topic's effective settings. Unlike DescribeConfigs,
// Kafka shows the topic's own values here as they were typed.
func describeNewTopic(settings *config.Broker, configs map[string]string) []kmsg.CreateTopicsResponseTopicConfig {
	entries := settings.DescribeNewTopic(configs)
	described := make([]kmsg.CreateTopicsResponseTopicConfig, len(entries))
	for i, e := range entries {
		if typed, own := configs[e.Name]; own && !e.Sensitive {
			e.Value = &typed
		}
		described[i] = kmsg.CreateTopicsResponseTopicConfig{
			Name: e.Name, Value: e.Value, ReadOnly: e.ReadOnly, Source: int8(e.Source), IsSensitive: e.Sensitive,
		}
	}
	return described
}

// assign returns the replicas of each partition of a new topic.
func (b *batch) assign(placer *placer, topic kmsg.CreateTopicsRequestTopic) ([][]int32, error) {
	if len(topic.ReplicaAssignment) > 0 {
		return assignAsAsked(placer, topic)
	}
	count, factor := b.partitionCount(topic), int(topic.ReplicationFactor)
	if factor == useDefault {
		factor = b.Settings.DefaultReplicationFactor
	}
	if factor < 1 {
		return nil, wire.Errorf(kerr.InvalidReplicationFactor, "the replication factor is %d; give a positive one, or -1 for the default", factor)
	}
	if count < 1 {
		return nil, wire.Errorf(kerr.InvalidPartitions, "the partition count is %d; give a positive one, or -1 for the default", count)
	}
	return placer.place(make(loads), count, factor)
}

func assignAsAsked(placer *placer, topic kmsg.CreateTopicsRequestTopic) ([][]int32, error) {
	if topic.NumPartitions != useDefault || topic.ReplicationFactor != useDefault {
		return nil, wire.Errorf(kerr.InvalidRequest, "with a replica assignment, the partition count and replication factor must be -1")
	}
	assignments := make([][]int32, len(topic.ReplicaAssignment))
	for _, a := range topic.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(assignments) || assignments[a.Partition] != nil {
			return nil, wire.Errorf(kerr.InvalidReplicaAssignment, "the assignment must name each partition from 0 to %d once", len(assignments)-1)
		}
		assignments[a.Partition] = a.Replicas
	}
	return assignments, placer.accept(assignments, len(assignments[0]))
}

// newTopicID draws a version 4 UUID, which is never one of the reserved ids.
func (b *batch) newTopicID() (id [16]byte, err error) {
	if _, err := io.ReadFull(b.c.random, id[:]); err != nil {
		return id, fmt.Errorf("drawing a topic id: %w", err)
	}
	id[0] &= 0x7f // in base64 it then cannot start with '-', which tools take for a flag
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return id, nil
}
