package control

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/quorum"
)

type replicaState = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

// describeQuorum shows Raft indexes as offsets: a log ends one past its last entry.
func (n *Node) describeQuorum(ctx context.Context, term uint64, req *kmsg.DescribeQuorumRequest) (kmsg.Response, error) {
	progress, err := n.confirmedProgress(ctx, term)
	if err != nil {
		return nil, err
	}
	resp := &kmsg.DescribeQuorumResponse{Version: req.Version}
	if len(req.Topics) != 1 || req.Topics[0].Topic != metadata.QuorumTopic || len(req.Topics[0].Partitions) != 1 || req.Topics[0].Partitions[0].Partition != 0 {
		resp.Topics = unknownPartitions(req)
		return resp, nil
	}
	order.Sort(progress, func(a, b quorum.Progress) int { return cmp.Compare(a.NodeID, b.NodeID) })
	partition := kmsg.DescribeQuorumResponseTopicPartition{
		LeaderID: n.self.NodeID, LeaderEpoch: int32(term), Observers: n.observers.describe(),
	}
	for _, p := range progress {
		if p.ID == n.self.ID {
			partition.HighWatermark = int64(min(n.Image().Index(), p.Match)) + 1
		}
		if p.Voter {
			partition.CurrentVoters = append(partition.CurrentVoters, describeMember(p))
			resp.Nodes = append(resp.Nodes, kmsg.DescribeQuorumResponseNode{NodeID: p.NodeID, Listeners: n.describeListeners(p.Addr)})
		} else {
			partition.Observers = append(partition.Observers, describeMember(p))
		}
	}
	order.Sort(partition.Observers, func(a, b replicaState) int { return cmp.Compare(a.ReplicaID, b.ReplicaID) })
	resp.Topics = []kmsg.DescribeQuorumResponseTopic{{Topic: metadata.QuorumTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{partition}}}
	return resp, nil
}

func describeMember(p quorum.Progress) replicaState {
	state := replicaState{ReplicaID: p.NodeID, ReplicaDirectoryID: p.Directory, LogEndOffset: -1, LastFetchTimestamp: -1, LastCaughtUpTimestamp: -1}
	if p.Match > 0 {
		state.LogEndOffset = int64(p.Match) + 1
		state.LastFetchTimestamp = time.Now().Add(-p.Silence).UnixMilli()
	}
	if !p.CaughtUpAt.IsZero() {
		state.LastCaughtUpTimestamp = p.CaughtUpAt.UnixMilli()
	}
	return state
}

func (n *Node) describeListeners(addr string) []kmsg.DescribeQuorumResponseNodeListener {
	host, portText, _ := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil { // a lone node needs no listener
		return nil
	}
	return []kmsg.DescribeQuorumResponseNodeListener{{Name: n.options.Node.ControllerListener, Host: host, Port: uint16(port)}}
}

func unknownPartitions(req *kmsg.DescribeQuorumRequest) []kmsg.DescribeQuorumResponseTopic {
	message := "the quorum has only partition 0 of " + metadata.QuorumTopic + ", which must be asked for alone"
	topics := make([]kmsg.DescribeQuorumResponseTopic, len(req.Topics))
	for i, topic := range req.Topics {
		topics[i].Topic = topic.Topic
		for _, p := range topic.Partitions {
			topics[i].Partitions = append(topics[i].Partitions, kmsg.DescribeQuorumResponseTopicPartition{
				Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code, ErrorMessage: &message,
			})
		}
	}
	return topics
}
