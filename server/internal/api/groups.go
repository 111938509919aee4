package api

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

const (
	coordinatesGroups       = 0
	coordinatesTransactions = 1
	coordinatesShares       = 2
)

func (b *Broker) findCoordinator(ctx context.Context, call *session.Request, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	if view, name := b.Views.View(), coordinatorTopic(req.CoordinatorType); name != "" && view.Image.Topic(name) == nil {
		b.createImplicitly(ctx, b.internalTopic(view, name))
	}
	dir := b.directory(b.Views.View().Image, call.Client)
	locate := func(key string) kmsg.FindCoordinatorResponseCoordinator {
		at, err := coordinatorOf(dir, req, key)
		if err != nil {
			at = address{id: -1, port: -1}
		}
		return kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: at.id, Host: at.host, Port: at.port,
			ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
		}
	}
	if req.Version < 4 {
		c := locate(req.CoordinatorKey)
		return &kmsg.FindCoordinatorResponse{NodeID: c.NodeID, Host: c.Host, Port: c.Port, ErrorCode: c.ErrorCode, ErrorMessage: c.ErrorMessage}
	}
	resp := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, locate(key))
	}
	return resp
}

// coordinatorTopic is empty for a kind of coordinator that does not exist.
func coordinatorTopic(kind int8) string {
	switch kind {
	case coordinatesGroups:
		return metadata.OffsetsTopic
	case coordinatesTransactions:
		return metadata.TransactionsTopic
	case coordinatesShares:
		return metadata.ShareStateTopic
	}
	return ""
}

func coordinatorOf(dir directory, req *kmsg.FindCoordinatorRequest, key string) (_ address, err error) {
	kind := req.CoordinatorType
	if kind == coordinatesShares {
		if key, err = shareCoordinatorKey(req.Version, key); err != nil {
			return address{}, err
		}
	}
	name := coordinatorTopic(kind)
	if name == "" {
		return address{}, wire.Errorf(kerr.InvalidRequest, "this broker has no coordinator of type %d", kind)
	}
	if at, ok := dir.live(shard.LeaderFor(key, dir.image.Topic(name))); ok {
		return at, nil
	}
	return address{}, kerr.CoordinatorNotAvailable
}

func groupClient(call *session.Request) coordinator.Client {
	client := coordinator.Client{ID: call.Header.ClientID}
	if from, ok := call.Client.RemoteAddr.(*net.TCPAddr); ok {
		client.Host = "/" + from.IP.String()
	}
	return client
}

func (b *Broker) joinGroup(ctx context.Context, call *session.Request, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	return b.Groups.JoinGroup(ctx, groupClient(call), req)
}

func (b *Broker) consumerGroupHeartbeat(ctx context.Context, call *session.Request, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	client := groupClient(call)
	if caller := b.Access.Caller(call.Client); caller.Checked() {
		client.MayDescribe = func(topic string) bool { return caller.May(guard.Describe, guard.Topic, topic) }
	}
	resp := b.Groups.ConsumerGroupHeartbeat(ctx, client, req)
	b.askToRejoin(req.MemberEpoch, &resp.ErrorCode)
	return resp
}

func (b *Broker) shareGroupHeartbeat(ctx context.Context, call *session.Request, req *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	if err := b.checkShareVersion(); err != nil {
		return &kmsg.ShareGroupHeartbeatResponse{ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	}
	resp := b.Groups.ShareGroupHeartbeat(ctx, groupClient(call), req)
	b.askToRejoin(req.MemberEpoch, &resp.ErrorCode)
	return resp
}

func (b *Broker) describeGroups(ctx context.Context, call *session.Request, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp := b.Groups.DescribeGroups(ctx, req)
	for i := range resp.Groups {
		group := &resp.Groups[i]
		group.AuthorizedOperations = operationsIf(req.IncludeAuthorizedOperations && group.ErrorCode == 0, b.Access.Caller(call.Client), guard.Group, group.Group)
	}
	return resp
}

func (b *Broker) consumerGroupDescribe(ctx context.Context, call *session.Request, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	resp := b.Groups.ConsumerGroupDescribe(ctx, req)
	for i := range resp.Groups {
		group := &resp.Groups[i]
		group.AuthorizedOperations = operationsIf(req.IncludeAuthorizedOperations && group.ErrorCode == 0, b.Access.Caller(call.Client), guard.Group, group.Group)
	}
	return resp
}

func (b *Broker) shareGroupDescribe(ctx context.Context, call *session.Request, req *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	resp := b.Groups.ShareGroupDescribe(ctx, req)
	for i := range resp.Groups {
		group := &resp.Groups[i]
		if err := b.checkShareVersion(); err != nil {
			*group = kmsg.ShareGroupDescribeResponseGroup{GroupID: group.GroupID, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
		}
		group.AuthorizedOperations = operationsIf(req.IncludeAuthorizedOperations && group.ErrorCode == 0, b.Access.Caller(call.Client), guard.Group, group.GroupID)
	}
	return resp
}
