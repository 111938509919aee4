package api

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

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
