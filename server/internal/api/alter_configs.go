package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/wire"
)

func (a *admin) alterConfigs(ctx context.Context, req *kmsg.AlterConfigsRequest) kmsg.Response {
	ours, theirs := *req, *req
	ours.Resources, theirs.Resources = split(req.Resources, func(r kmsg.AlterConfigsRequestResource) bool {
		return a.isOtherBroker(r.ResourceType, r.ResourceName)
	})
	resp := a.change(ctx, &ours).(*kmsg.AlterConfigsResponse)
	refused := control.Refusal(&theirs, a.errOtherNode()).(*kmsg.AlterConfigsResponse)
	resp.Resources = append(resp.Resources, refused.Resources...)
	return resp
}

func (a *admin) incrementalAlterConfigs(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	stored, loggers := split(req.Resources, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
		return r.ResourceType == kmsg.ConfigResourceTypeBrokerLogger
	})
	ours, theirs := *req, *req
	ours.Resources, theirs.Resources = split(stored, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
		return a.isOtherBroker(r.ResourceType, r.ResourceName)
	})
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	if len(ours.Resources) > 0 {
		resp = a.change(ctx, &ours).(*kmsg.IncrementalAlterConfigsResponse)
	}
	refused := control.Refusal(&theirs, a.errOtherNode()).(*kmsg.IncrementalAlterConfigsResponse)
	resp.Resources = slices.Concat(resp.Resources, refused.Resources, a.alterLoggers(loggers, req.ValidateOnly))
	return resp
}

// isOtherBroker reports whether a broker is asked to alter another's settings.
// Kafka has each broker check its own, and so refuses that. A controller may alter any.
func (a *admin) isOtherBroker(kind kmsg.ConfigResourceType, name string) bool {
	id, err := strconv.ParseInt(name, 10, 32)
	return a.broker != nil && kind == kmsg.ConfigResourceTypeBroker && err == nil && int32(id) != a.node.ID
}

func (a *admin) checkIsThisNode(name string) error {
	if id, err := strconv.ParseInt(name, 10, 32); err != nil || int32(id) != a.node.ID {
		return a.errOtherNode()
	}
	return nil
}

func (a *admin) errOtherNode() error {
	return wire.Errorf(kerr.InvalidRequest, "this is node %d; a node's settings are described and altered through that node", a.node.ID)
}

func split[T any](items []T, matches func(T) bool) (others, matching []T) {
	for _, item := range items {
		if matches(item) {
			matching = append(matching, item)
		} else {
			others = append(others, item)
		}
	}
	return others, matching
}
