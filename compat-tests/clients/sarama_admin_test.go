package clients

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/must"
)

type saramaAdmin struct {
	client sarama.ClusterAdmin
	topic  string
}

func openSaramaAdmin(t *testing.T, of topic) admin {
	config := sarama.NewConfig()
	config.Admin.Timeout = config.Net.ReadTimeout
	client, err := sarama.NewClusterAdmin(of.brokers, config)
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, client.Close()) })
	return saramaAdmin{client, of.name}
}

func (a saramaAdmin) brokers() ([]string, error) {
	brokers, _, err := a.client.DescribeCluster()
	return each(brokers, func(b *sarama.Broker) string { return fmt.Sprintf("%d@%s", b.ID(), b.Addr()) }), err
}

func (a saramaAdmin) create(partitions int32, replicas int16, key, value string) error {
	detail := &sarama.TopicDetail{NumPartitions: partitions, ReplicationFactor: replicas, ConfigEntries: map[string]*string{key: &value}}
	err := a.client.CreateTopic(a.topic, detail, false)
	if code, refused := errors.AsType[sarama.KError](err); refused {
		return kerr.ErrorForCode(int16(code))
	}
	return err
}

func (a saramaAdmin) grow(total int32) error {
	return a.client.CreatePartitions(a.topic, total, nil, false)
}

func (a saramaAdmin) partitions() ([]string, error) {
	topics, err := a.client.DescribeTopics([]string{a.topic})
	if err != nil {
		return nil, err
	}
	return each(topics[0].Partitions, func(p *sarama.PartitionMetadata) string { return placement(p.ID, p.Leader, p.Replicas) }), nil
}

func (a saramaAdmin) set(key, value string) error {
	change := map[string]sarama.IncrementalAlterConfigsEntry{key: {Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}}
	return a.client.IncrementalAlterConfig(sarama.TopicResource, a.topic, change, false)
}

func (a saramaAdmin) get(key string) ([]string, error) {
	resources := []*sarama.ConfigResource{{Type: sarama.TopicResource, Name: a.topic, ConfigNames: []string{key}}}
	described, err := a.client.DescribeConfigs(resources, sarama.DescribeConfigsOptions{})
	if err != nil {
		return nil, err
	}
	return each(described[0].Configs, func(e sarama.ConfigEntry) string { return e.Value }), nil
}

func (a saramaAdmin) trim(offset int64) error {
	return a.client.DeleteRecords(a.topic, map[int32]int64{0: offset})
}

func (a saramaAdmin) delete() error { return a.client.DeleteTopic(a.topic) }

func (a saramaAdmin) groups() ([]string, error) {
	groups, err := a.client.ListConsumerGroups()
	return slices.Collect(maps.Keys(groups)), err
}

func (a saramaAdmin) members(group string) ([]string, error) {
	described, err := a.client.DescribeConsumerGroups([]string{group})
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(described[0].Members)), kerr.ErrorForCode(described[0].ErrorCode)
}

func (a saramaAdmin) offsets(group string) (offsets []string, err error) {
	fetched, err := a.client.ListConsumerGroupOffsets(group, nil)
	if err != nil {
		return nil, err
	}
	for partition, block := range fetched.Blocks[a.topic] {
		offsets = append(offsets, fmt.Sprintf("%d:%d", partition, block.Offset))
	}
	return offsets, nil
}

func (a saramaAdmin) deleteGroup(group string) error { return a.client.DeleteConsumerGroup(group) }
