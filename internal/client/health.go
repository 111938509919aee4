package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
)

// Health is the state of a cluster, as far as the user may see it.
type Health struct {
	Healthy         bool        `json:"healthy"`
	ClusterID       string      `json:"cluster_id"`
	Controller      *int32      `json:"controller"` // nil if there is none, or the user may not ask
	Brokers         []Broker    `json:"brokers"`
	Topics          int         `json:"topics"`
	Partitions      int         `json:"partitions"`
	Offline         []Partition `json:"offline"`
	UnderMinISR     []Partition `json:"under_min_isr"`
	UnderReplicated []Partition `json:"under_replicated"`
	Moving          []Partition `json:"moving"`
	Problems        []string    `json:"problems"` // a sentence each
}

// Broker is one broker, with what it holds.
type Broker struct {
	ID       int32  `json:"id"`
	Address  string `json:"address"`
	Rack     string `json:"rack"`
	Up       bool   `json:"up"`
	Leaders  int    `json:"leaders"`
	Replicas int    `json:"replicas"`
}

// Brokers lists the brokers by id, those that are down too, with their shares of topics.
func Brokers(ctx context.Context, cl *kgo.Client, topics kadm.TopicDetails) (brokers []Broker, clusterID string, err error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	answer, err := request.RequestWith(ctx, cl)
	if err == nil {
		err = RefusalOf(answer.ErrorCode, answer.ErrorMessage)
	}
	if err != nil {
		return nil, "", err
	}
	byID := map[int32]Broker{}
	for _, b := range answer.Brokers {
		byID[b.NodeID] = Broker{Address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), Rack: *cmp.Or(b.Rack, new("")), Up: !b.IsFenced}
	}
	topics.EachPartition(func(p kadm.PartitionDetail) {
		for _, id := range p.Replicas {
			b := byID[id]
			if b.Replicas++; id == p.Leader {
				b.Leaders++
			}
			byID[id] = b
		}
	})
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		b := byID[id]
		b.ID = id
		brokers = append(brokers, b)
	}
	return brokers, answer.ClusterID, nil
}

// Reassignments returns the partitions whose replicas are being moved.
func Reassignments(ctx context.Context, cl *kgo.Client) (map[Partition]kmsg.ListPartitionReassignmentsResponseTopicPartition, error) {
	answer, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, cl)
	if err != nil {
		return nil, err
	}
	moving := map[Partition]kmsg.ListPartitionReassignmentsResponseTopicPartition{}
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			moving[Partition{t.Topic, p.Partition}] = p
		}
	}
	return moving, RefusalOf(answer.ErrorCode, answer.ErrorMessage)
}

// CheckHealth fails only if the cluster cannot be asked at all. A broker that is
// down counts as a problem while it holds replicas. Asking the controller needs
// Describe on the cluster, and brokers log each refusal.
func CheckHealth(ctx context.Context, cl *kgo.Client, askController bool) (Health, error) {
	h := Health{Offline: []Partition{}, UnderMinISR: []Partition{}, UnderReplicated: []Partition{}, Moving: []Partition{}, Problems: []string{}}
	topics, err := Topics(ctx, cl)
	if topics == nil {
		return h, err
	}
	if h.Brokers, h.ClusterID, err = Brokers(ctx, cl, topics); err != nil {
		return h, err
	}
	var moving map[Partition]kmsg.ListPartitionReassignmentsResponseTopicPartition
	if askController {
		if h.Controller, err = activeController(ctx, cl); err == nil {
			moving, _ = Reassignments(ctx, cl) // Without it, a move only looks like a lagging replica.
		} else if !errors.Is(err, kerr.ClusterAuthorizationFailed) {
			h.Problems = append(h.Problems, "No controller answers, so topics and leaders cannot change.")
		}
	}
	h.Topics = len(topics)
	for _, t := range topics.Sorted() {
		for _, p := range t.Partitions.Sorted() {
			h.Partitions++
			name := Partition{p.Topic, p.Partition}
			move, isMoving := moving[name]
			if isMoving {
				h.Moving = append(h.Moving, name)
			}
			if p.Leader < 0 {
				h.Offline = append(h.Offline, name)
			} else if len(p.ISR) < len(p.Replicas)-len(move.AddingReplicas) {
				h.UnderReplicated = append(h.UnderReplicated, name)
			}
		}
	}
	h.findUnderMinISR(ctx, cl, topics)
	h.conclude()
	return h, ctx.Err()
}

// activeController asks the quorum, since Metadata names any broker as the controller.
func activeController(ctx context.Context, cl *kgo.Client) (*int32, error) {
	ctx, cancel := context.WithTimeout(ctx, DialTimeout)
	defer cancel()
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	answer, err := request.RequestWith(ctx, cl)
	if err != nil {
		return nil, err
	}
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 && p.LeaderID >= 0 {
				return &p.LeaderID, nil
			}
		}
	}
	return nil, cmp.Or[error](kerr.ErrorForCode(answer.ErrorCode), kerr.NotController)
}

// findUnderMinISR passes over topics whose settings the user may not read.
func (h *Health) findUnderMinISR(ctx context.Context, cl *kgo.Client, topics kadm.TopicDetails) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for i, p := range h.UnderReplicated {
		if i == 0 || p.Topic != h.UnderReplicated[i-1].Topic {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.Topic, ConfigNames: []string{"min.insync.replicas"},
			})
		}
	}
	if len(request.Resources) == 0 {
		return
	}
	answer, err := request.RequestWith(ctx, cl)
	if err != nil {
		return
	}
	least := map[string]int{}
	for _, r := range answer.Resources {
		for _, c := range r.Configs {
			least[r.ResourceName], _ = strconv.Atoi(*cmp.Or(c.Value, new("")))
		}
	}
	for _, p := range h.UnderReplicated {
		if len(topics[p.Topic].Partitions[p.Number].ISR) < least[p.Topic] {
			h.UnderMinISR = append(h.UnderMinISR, p)
		}
	}
}

func (h *Health) conclude() {
	for _, b := range h.Brokers {
		if !b.Up && b.Replicas > 0 {
			h.Problems = append(h.Problems, fmt.Sprintf("Broker %d is down.", b.ID))
		}
	}
	report := func(what string, partitions []Partition) {
		if len(partitions) > 0 {
			h.Problems = append(h.Problems, fmt.Sprintf("%s: %s.", what, byTopic(partitions)))
		}
	}
	report("Without a leader", h.Offline)
	report("Below min.insync.replicas, so acks=all is refused", h.UnderMinISR)
	report("With replicas out of sync", h.UnderReplicated)
	h.Healthy = len(h.Problems) == 0
}

// byTopic names partitions in a few words, so that one large topic does not hide the others.
func byTopic(partitions []Partition) string {
	const shown = 5
	partitions = order.Sorted(slices.Values(partitions), func(a, b Partition) int { return InternalLast(a.Topic, b.Topic) })
	var parts []string
	for len(partitions) > 0 && len(parts) < shown {
		n := 1
		for n < len(partitions) && partitions[n].Topic == partitions[0].Topic {
			n++
		}
		if n == 1 {
			parts = append(parts, partitions[0].String())
		} else {
			parts = append(parts, fmt.Sprintf("%d partitions of %s", n, partitions[0].Topic))
		}
		partitions = partitions[n:]
	}
	if len(partitions) > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", len(partitions)))
	}
	return strings.Join(parts, ", ")
}
