package clients

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
)

type franzAdmin struct {
	ctx    context.Context
	client *kadm.Client
	topic  string
}

func openFranzAdmin(t *testing.T, of topic) admin {
	return franzAdmin{expect.Within(t, patience), kadm.NewClient(newClient(t, of.brokers)), of.name}
}

func (a franzAdmin) brokers() ([]string, error) {
	brokers, err := a.client.ListBrokers(a.ctx)
	return each(brokers, func(b kadm.BrokerDetail) string { return fmt.Sprintf("%d@%s:%d", b.NodeID, b.Host, b.Port) }), err
}

func (a franzAdmin) create(partitions int32, replicas int16, key, value string) error {
	_, err := a.client.CreateTopic(a.ctx, partitions, replicas, map[string]*string{key: &value}, a.topic)
	return err
}

func (a franzAdmin) grow(total int32) error {
	grown, err := a.client.UpdatePartitions(a.ctx, int(total), a.topic)
	return cmp.Or(err, grown.Error())
}

func (a franzAdmin) partitions() ([]string, error) {
	topics, err := a.client.ListTopics(a.ctx, a.topic)
	return each(topics[a.topic].Partitions.Sorted(), func(p kadm.PartitionDetail) string {
		return placement(p.Partition, p.Leader, p.Replicas)
	}), err
}

func (a franzAdmin) set(key, value string) error {
	altered, err := a.client.AlterTopicConfigs(a.ctx, []kadm.AlterConfig{{Name: key, Value: &value}}, a.topic)
	if err != nil {
		return err
	}
	return altered[0].Err
}

func (a franzAdmin) get(key string) (values []string, err error) {
	described, err := a.client.DescribeTopicConfigs(a.ctx, a.topic)
	for _, resource := range described {
		for _, config := range resource.Configs {
			if config.Key == key {
				values = append(values, config.MaybeValue())
			}
		}
	}
	return values, err
}

func (a franzAdmin) trim(offset int64) error {
	trimmed, err := a.client.DeleteRecords(a.ctx, kadm.OffsetsList{{Topic: a.topic, At: offset}}.Offsets())
	return cmp.Or(err, trimmed.Error())
}

func (a franzAdmin) delete() error {
	_, err := a.client.DeleteTopic(a.ctx, a.topic)
	return err
}

func (a franzAdmin) groups() ([]string, error) {
	listed, err := a.client.ListGroups(a.ctx)
	return listed.Groups(), err
}

func (a franzAdmin) members(group string) ([]string, error) {
	described, err := a.client.DescribeGroups(a.ctx, group)
	return each(described[group].Members, func(m kadm.DescribedGroupMember) string { return m.MemberID }), cmp.Or(err, described.Error())
}

func (a franzAdmin) offsets(group string) ([]string, error) {
	offsets, err := a.client.FetchOffsets(a.ctx, group)
	return each(offsets.Sorted(), func(o kadm.OffsetResponse) string { return fmt.Sprintf("%d:%d", o.Partition, o.At) }), err
}

func (a franzAdmin) deleteGroup(group string) error {
	_, err := a.client.DeleteGroup(a.ctx, group)
	return err
}
