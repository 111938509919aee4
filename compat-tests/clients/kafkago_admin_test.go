package clients

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
)

type kafkaGoAdmin struct {
	ctx    context.Context
	client *kafka.Client
	topic  string
}

func openKafkaGoAdmin(t *testing.T, of topic) admin {
	transport := &kafka.Transport{MetadataTTL: 250 * time.Millisecond}
	t.Cleanup(transport.CloseIdleConnections)
	return kafkaGoAdmin{expect.Within(t, patience), &kafka.Client{Addr: kafka.TCP(of.brokers...), Transport: transport}, of.name}
}

func (a kafkaGoAdmin) brokers() ([]string, error) {
	metadata, err := a.client.Metadata(a.ctx, &kafka.MetadataRequest{})
	if err != nil {
		return nil, err
	}
	return each(metadata.Brokers, func(b kafka.Broker) string { return fmt.Sprintf("%d@%s:%d", b.ID, b.Host, b.Port) }), nil
}

func (a kafkaGoAdmin) create(partitions int32, replicas int16, key, value string) error {
	created, err := a.client.CreateTopics(a.ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: a.topic, NumPartitions: int(partitions), ReplicationFactor: int(replicas),
		ConfigEntries: []kafka.ConfigEntry{{ConfigName: key, ConfigValue: value}},
	}}})
	if err != nil {
		return err
	}
	code, _ := errors.AsType[kafka.Error](created.Errors[a.topic])
	return kerr.ErrorForCode(int16(code))
}

func (a kafkaGoAdmin) grow(total int32) error {
	grown, err := a.client.CreatePartitions(a.ctx, &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: a.topic, Count: total}}})
	if err != nil {
		return err
	}
	return grown.Errors[a.topic]
}

func (a kafkaGoAdmin) partitions() ([]string, error) {
	metadata, err := a.client.Metadata(a.ctx, &kafka.MetadataRequest{Topics: []string{a.topic}})
	if err != nil {
		return nil, err
	}
	id := func(b kafka.Broker) int32 { return int32(b.ID) }
	return each(metadata.Topics[0].Partitions, func(p kafka.Partition) string {
		return placement(int32(p.ID), id(p.Leader), each(p.Replicas, id))
	}), nil
}

func (a kafkaGoAdmin) set(key, value string) error {
	altered, err := a.client.IncrementalAlterConfigs(a.ctx, &kafka.IncrementalAlterConfigsRequest{
		Resources: []kafka.IncrementalAlterConfigsRequestResource{{
			ResourceType: kafka.ResourceTypeTopic, ResourceName: a.topic,
			Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: key, Value: value, ConfigOperation: kafka.ConfigOperationSet}},
		}},
	})
	if err != nil {
		return err
	}
	return altered.Resources[0].Error
}

func (a kafkaGoAdmin) get(key string) ([]string, error) {
	described, err := a.client.DescribeConfigs(a.ctx, &kafka.DescribeConfigsRequest{
		Resources: []kafka.DescribeConfigRequestResource{{ResourceType: kafka.ResourceTypeTopic, ResourceName: a.topic, ConfigNames: []string{key}}},
	})
	if err != nil {
		return nil, err
	}
	resource := described.Resources[0]
	return each(resource.ConfigEntries, func(e kafka.DescribeConfigResponseConfigEntry) string { return e.ConfigValue }), resource.Error
}

func (kafkaGoAdmin) trim(int64) error { return errors.ErrUnsupported }

func (a kafkaGoAdmin) delete() error {
	deleted, err := a.client.DeleteTopics(a.ctx, &kafka.DeleteTopicsRequest{Topics: []string{a.topic}})
	if err != nil {
		return err
	}
	return deleted.Errors[a.topic]
}

func (a kafkaGoAdmin) groups() ([]string, error) {
	listed, err := a.client.ListGroups(a.ctx, &kafka.ListGroupsRequest{})
	if err != nil {
		return nil, err
	}
	return each(listed.Groups, func(g kafka.ListGroupsResponseGroup) string { return g.GroupID }), listed.Error
}

func (a kafkaGoAdmin) members(group string) ([]string, error) {
	described, err := a.client.DescribeGroups(a.ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{group}})
	if err != nil {
		return nil, err
	}
	return each(described.Groups[0].Members, func(m kafka.DescribeGroupsResponseMember) string { return m.MemberID }), described.Groups[0].Error
}

func (a kafkaGoAdmin) offsets(group string) ([]string, error) {
	fetched, err := a.client.OffsetFetch(a.ctx, &kafka.OffsetFetchRequest{GroupID: group})
	if err != nil {
		return nil, err
	}
	return each(fetched.Topics[a.topic], func(p kafka.OffsetFetchPartition) string {
		return fmt.Sprintf("%d:%d", p.Partition, p.CommittedOffset)
	}), fetched.Error
}

func (a kafkaGoAdmin) deleteGroup(group string) error {
	deleted, err := a.client.DeleteGroups(a.ctx, &kafka.DeleteGroupsRequest{GroupIDs: []string{group}})
	if err != nil {
		return err
	}
	return deleted.Errors[group]
}
