package api

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator"
	"github.com/klamm-broker/klamm/server/internal/presence"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// createWithinCluster lowers the replication factors that are above the number of brokers.
// min.insync.replicas stays as asked: as in Kafka, no more than a partition's replicas count.
func (b *Broker) createWithinCluster(ctx context.Context, req kmsg.CreateTopicsRequest) kmsg.Response {
	const useDefault = -1
	view := b.Views.View()
	brokers, asked := b.expectedBrokers(view.Image), map[string]int{}
	req.Topics = slices.Clone(req.Topics)
	for i, t := range req.Topics {
		factor := int(t.ReplicationFactor)
		if factor == useDefault {
			factor = view.Settings.DefaultReplicationFactor
		}
		if factor > brokers && len(t.ReplicaAssignment) == 0 {
			asked[t.Topic], req.Topics[i].ReplicationFactor = factor, int16(brokers)
		}
	}
	resp := b.decide(ctx, &req).(*kmsg.CreateTopicsResponse)
	for _, t := range resp.Topics {
		if asked[t.Topic] > 0 && t.ErrorCode == 0 && !req.ValidateOnly {
			b.Logger.Info("dev mode lowered a replication factor to the number of brokers", "topic", t.Topic, "asked", asked[t.Topic], "given", brokers)
		}
	}
	return resp
}

// dismiss removes a member that has hung up, unless it is static or has left already.
func (b *Broker) dismiss(ctx context.Context, gone presence.Member) {
	n, _ := b.Groups.Expel(ctx, gone.Group, func(m coordinator.Member) bool { return m.ID == gone.ID && m.InstanceID == "" })
	if n > 0 { // After a failure, the member's session ends as usual.
		b.Logger.Info("dev mode removed a group member whose connections have all closed", "group", gone.Group, "member", gone.ID)
	}
}

// hear ties a member to a connection.
func (dev *devMode) hear(call *session.Request, sign presence.Sign) {
	if client := call.Client; dev.members != nil && sign.ID != "" && dev.members.Heard(client, sign) {
		call.AtHangUp(func(byClient bool) { dev.members.Closed(client, byClient) })
	}
}

// spare keeps a fault from costing a client its membership.
func (dev *devMode) spare(call *session.Request, req kmsg.Request) {
	if dev.members != nil {
		dev.members.Spare(call.Client, senderOf(req))
	}
}

// senderOf is zero for a request that does not keep a membership up.
func senderOf(req kmsg.Request) presence.Member {
	switch req := req.(type) {
	case *kmsg.JoinGroupRequest:
		return presence.Member{Group: req.Group, ID: req.MemberID}
	case *kmsg.SyncGroupRequest:
		return presence.Member{Group: req.Group, ID: req.MemberID}
	case *kmsg.HeartbeatRequest:
		return presence.Member{Group: req.Group, ID: req.MemberID}
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return presence.Member{Group: req.Group, ID: req.MemberID}
	case *kmsg.ShareGroupHeartbeatRequest:
		return presence.Member{Group: req.GroupID, ID: req.MemberID}
	}
	return presence.Member{}
}

// signBefore is for the requests that wait for other members, since a client may die meanwhile.
func signBefore(req kmsg.Request) presence.Sign {
	switch req.(type) {
	case *kmsg.JoinGroupRequest, *kmsg.SyncGroupRequest:
		return presence.Sign{Member: senderOf(req)}
	}
	return presence.Sign{}
}

func signAfter(req kmsg.Request, resp kmsg.Response) presence.Sign {
	sign := presence.Sign{Member: senderOf(req)}
	told := func(code int16, id *string, epoch, intervalMillis int32) presence.Sign {
		if code != 0 || epoch < 0 || id == nil {
			return presence.Sign{}
		}
		sign.ID, sign.Interval = *id, time.Duration(intervalMillis)*time.Millisecond
		return sign
	}
	switch resp := resp.(type) {
	case *kmsg.JoinGroupResponse:
		if sign.ID = resp.MemberID; resp.ErrorCode == 0 || resp.ErrorCode == kerr.MemberIDRequired.Code {
			return sign
		}
	case *kmsg.SyncGroupResponse:
		if resp.ErrorCode == 0 {
			return sign
		}
	case *kmsg.HeartbeatResponse:
		if sign.Heartbeat = true; resp.ErrorCode == 0 || resp.ErrorCode == kerr.RebalanceInProgress.Code {
			return sign
		}
	case *kmsg.ConsumerGroupHeartbeatResponse:
		return told(resp.ErrorCode, resp.MemberID, resp.MemberEpoch, resp.HeartbeatIntervalMillis)
	case *kmsg.ShareGroupHeartbeatResponse:
		return told(resp.ErrorCode, resp.MemberID, resp.MemberEpoch, resp.HeartbeatIntervalMillis)
	}
	return presence.Sign{}
}
