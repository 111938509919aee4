package workload

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	shareGroup    = "share"
	shareMembers  = 2
	deliveryLimit = 5
)

// share is a share group on the stream. Its members speak the protocol themselves: a client
// fetches ahead, which hides whether a record came before or after it was accepted.
type share struct {
	stream *stream

	deliveries [streamPartitions]*history.Deliveries

	accepted, rejected, released, redelivered, exhausted, starts *history.Counter
}

func (w *share) Start(ctx context.Context, env *Env) error {
	h := env.History
	w.accepted, w.rejected = h.Counter("shared records accepted", leastRecordsPerSecond), h.Counter("shared records rejected", 1)
	w.released, w.redelivered = h.Counter("shared records released", 1), h.Counter("shared records delivered again", 1)
	w.exhausted, w.starts = h.Counter("shared records at the delivery limit", 0.1), h.Counter("start offsets of the share group fetched", 1)
	for p := range w.deliveries {
		w.deliveries[p] = h.Deliveries(w.stream.partitionName(p)+" in the share group", deliveryLimit)
	}
	client, err := env.Client(kgo.RetryTimeout(requestTimeout))
	if err != nil {
		return err
	}
	if err := retry(ctx, func() error { return w.startAtEarliest(ctx, env, client) }); err != nil {
		return err
	}
	for i := range shareMembers {
		m := &shareMember{share: w, id: fmt.Sprint("member-", i)}
		nodes, err := env.Direct()
		if err != nil {
			return err
		}
		env.Every(time.Second, func(ctx context.Context) { m.heartbeat(ctx, client) })
		for id, node := range nodes {
			env.Every(sharePause, (&shareSession{shareMember: m, nodeID: id, node: node}).round)
		}
	}
	env.Every(2*sharePause, func(ctx context.Context) { w.watch(ctx, client) })
	return nil
}

// startAtEarliest fails until every node knows the setting.
func (w *share) startAtEarliest(ctx context.Context, env *Env, client *kgo.Client) error {
	const name, value = "share.auto.offset.reset", "earliest"
	alter := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: shareGroup,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: new(value)}},
	}}}
	altered, err := alter.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, node := range env.Cluster.Nodes() {
		describe := kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: shareGroup, ConfigNames: []string{name},
		}}}
		resp, err := describe.RequestWith(ctx, client.Broker(int(node.ID)))
		if err != nil {
			return err
		}
		if got := resp.Resources[0].Configs; len(got) != 1 || got[0].Value == nil || *got[0].Value != value {
			return errors.Join(fmt.Errorf("%s lacks the group's %s", node, name), kerr.ErrorForCode(altered.Resources[0].ErrorCode))
		}
	}
	return nil
}

// watch has the records judged that the group has left behind.
func (w *share) watch(ctx context.Context, client *kgo.Client) {
	req := kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: shareGroup}}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil || len(resp.Groups) != 1 {
		return
	}
	for _, topic := range resp.Groups[0].Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 && p.StartOffset > 0 {
				w.deliveries[p.Partition].Passed(p.StartOffset)
				w.starts.Add(1)
			}
		}
	}
}

func (w *share) Drain(context.Context) error { return nil }

func (w *share) Check(ctx context.Context) error {
	for p, deliveries := range w.deliveries {
		if err := retry(ctx, func() error { return deliveries.Owed(w.stream.ends[p]) }); err != nil {
			w.stream.env.History.Violatef(history.Live, "%v", err)
		}
	}
	return nil
}

type shareMember struct {
	*share
	id    string
	epoch int32
	// assigned is set by its first assignment. From then on it fetches from all partitions, as
	// a member may whose assignment is out of date, so that the members contend for records.
	assigned atomic.Bool
}

func (m *shareMember) heartbeat(ctx context.Context, client *kgo.Client) {
	req := kmsg.ShareGroupHeartbeatRequest{GroupID: shareGroup, MemberID: m.id, MemberEpoch: m.epoch, SubscribedTopicNames: []string{m.stream.topic}}
	switch resp, err := req.RequestWith(ctx, client); {
	case err != nil:
	case resp.ErrorCode == kerr.UnknownMemberID.Code || resp.ErrorCode == kerr.FencedMemberEpoch.Code:
		m.epoch = 0
	case resp.ErrorCode == 0:
		m.epoch = resp.MemberEpoch
		if resp.Assignment != nil && len(resp.Assignment.TopicPartitions) > 0 {
			m.assigned.Store(true)
		}
	}
}
