//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func newClient(seed *broker.Node, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(seed.Addr()), kgo.MetadataMinAge(10 * time.Millisecond)}, opts...)...)
}

// createTopic makes a topic of one partition and one replica, and waits until it is served.
func createTopic(ctx context.Context, node *broker.Node, topic string, configs map[string]*string) error {
	return createWideTopic(ctx, node, topic, 1, 1, configs)
}

// createWideTopic is createTopic for more partitions, or else for more replicas and no configs.
func createWideTopic(ctx context.Context, node *broker.Node, topic string, partitions int32, replicas int16, configs map[string]*string) error {
	client, err := newClient(node)
	if err != nil {
		return err
	}
	defer client.Close()
	if replicas > 1 {
		err = createLedByFirst(node, topic, replicas)
	} else {
		_, err = kadm.NewClient(client).CreateTopic(ctx, partitions, replicas, configs, topic)
	}
	if err != nil {
		return err
	}
	_, err = awaitServed(ctx, client, topic)
	return err
}

// createLedByFirst makes one partition, whose leader is the node that earlier runs have warmed up as one.
func createLedByFirst(node *broker.Node, topic string, replicas int16) error {
	client := &rawClient{addr: node.Addr(), timeout: time.Minute}
	defer client.close()
	return client.createTopic(topic, []int32{1, 2, 3}[:replicas]...)
}

func deleteTopic(ctx context.Context, node *broker.Node, topic string) error {
	client, err := newClient(node)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = kadm.NewClient(client).DeleteTopic(ctx, topic)
	return err
}

// awaitServed waits until the topic's partitions answer, and returns where the first ends.
func awaitServed(ctx context.Context, client *kgo.Client, topic string) (end int64, err error) {
	err = retry(ctx, 20*time.Millisecond, func() error {
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
		listed, ok := ends.Lookup(topic, 0)
		if !ok {
			return errors.Join(fmt.Errorf("%s is not listed", topic), err, ends.Error())
		}
		end = listed.Offset
		return ends.Error()
	})
	return end, err
}

func configure(ctx context.Context, node *broker.Node, topic, name, value string) error {
	client, err := newClient(node)
	if err != nil {
		return err
	}
	defer client.Close()
	altered, err := kadm.NewClient(client).AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	if err != nil {
		return err
	}
	return altered[0].Err
}
