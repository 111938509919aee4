package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard"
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

func shareCoordinatorKey(version int16, key string) (string, error) {
	if version < 6 {
		return "", wire.Errorf(kerr.InvalidRequest, "finding a share coordinator needs FindCoordinator v6")
	}
	return share.CanonicalKey(key)
}
