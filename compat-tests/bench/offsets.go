//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	committingGroups = 100
	commitsEach      = 1000
)

func offsetsScenario() scenario {
	return scenario{
		name: "offsets",
		method: fmt.Sprintf("Each of %d groups, on a connection of its own, commits one partition's offset and waits for the "+
			"answer, %d times. The last offsets are then read back. Three such passes warm the broker up.", committingGroups, commitsEach),
		peers: []broker.Kind{kfake},
		rows: []row{
			{"Offset commits, rate", "1000/s", atLeastTimes(3, broker.Kafka)},
			{"Offset commits, per broker CPU", "1000/s", nil},
		},
		warm: warmOffsets,
	}
}

func groupName(number int) string { return fmt.Sprint("group-", number) }

func warmOffsets(ctx context.Context, t *trial) (pass, error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	const topic = "read"
	node := t.cluster.Node(1)
	if err := createTopic(ctx, node, topic, nil); err != nil {
		return nil, err
	}
	// Asking makes the offsets topic, and waits for its coordinators.
	if err := checkOffsets(ctx, node, topic, committingGroups, 0); err != nil {
		return nil, err
	}
	committed := 0
	return pass(func(ctx context.Context) ([]float64, error) {
		c, err := t.timed(ctx, func(context.Context) error {
			return sideBySide(committingGroups, func(group int) error {
				return commitEach(node, topic, commitsEach, func(i int) (string, int) { return groupName(group), committed + i + 1 })
			})
		})
		if err != nil {
			return nil, err
		}
		committed += commitsEach
		const thousands = committingGroups * commitsEach / 1000
		return []float64{thousands / c.wall.Seconds(), thousands / c.cpu.Seconds()}, checkOffsets(ctx, node, topic, committingGroups, int64(committed))
	}).after(ctx, 3)
}

func commitEach(node *broker.Node, topic string, count int, commit func(number int) (group string, offset int)) error {
	const version = 7
	response := &kmsg.OffsetCommitResponse{Version: version}
	return repeat(node, count, func(number int) []byte {
		group, offset := commit(number)
		return encode(&kmsg.OffsetCommitRequest{
			Version: version, Group: group, Generation: -1,
			Topics: []kmsg.OffsetCommitRequestTopic{{
				Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: int64(offset), LeaderEpoch: -1}},
			}},
		})
	}, decoding(response, func() int16 { return response.Topics[0].Partitions[0].ErrorCode }))
}

// checkOffsets checks that each group stands at the offset, where 0 is none.
func checkOffsets(ctx context.Context, node *broker.Node, topic string, groups int, want int64) error {
	client, err := newClient(node)
	if err != nil {
		return err
	}
	defer client.Close()
	for group := range groups {
		var offsets kadm.OffsetResponses
		err := retry(ctx, 20*time.Millisecond, func() (err error) {
			if offsets, err = kadm.NewClient(client).FetchOffsets(ctx, groupName(group)); errors.Is(err, kerr.GroupIDNotFound) {
				return nil
			}
			return errors.Join(err, offsets.Error())
		})
		if got, _ := offsets.Lookup(topic, 0); err != nil || got.At != want {
			return errors.Join(fmt.Errorf("%s stands at %d, not %d", groupName(group), got.At, want), err)
		}
	}
	return nil
}
