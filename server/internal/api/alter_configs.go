package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

func (a *admin) alterConfigs(ctx context.Context, req *kmsg.AlterConfigsRequest) kmsg.Response {
	ours, refused := *req, []kmsg.AlterConfigsResponseResource(nil)
	ours.Resources = slices.DeleteFunc(slices.Clone(req.Resources), func(r kmsg.AlterConfigsRequestResource) bool {
		err := a.vetBroker(r.ResourceType, r.ResourceName, replacements(r), true)
		if err != nil {
			refused = append(refused, kmsg.AlterConfigsResponseResource{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
			})
		}
		return err != nil
	})
	resp := a.change(ctx, &ours).(*kmsg.AlterConfigsResponse)
	resp.Resources = append(resp.Resources, refused...)
	return resp
}

func (a *admin) incrementalAlterConfigs(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	stored, loggers := split(req.Resources, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
		return r.ResourceType == kmsg.ConfigResourceTypeBrokerLogger
	})
	ours, refused := *req, []kmsg.IncrementalAlterConfigsResponseResource(nil)
	ours.Resources = slices.DeleteFunc(stored, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
		err := a.vetBroker(r.ResourceType, r.ResourceName, setsAndDeletes(r), false)
		if err != nil {
			refused = append(refused, kmsg.IncrementalAlterConfigsResponseResource{
				ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
			})
		}
		return err != nil
	})
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	if len(ours.Resources) > 0 {
		resp = a.change(ctx, &ours).(*kmsg.IncrementalAlterConfigsResponse)
	}
	resp.Resources = slices.Concat(resp.Resources, refused, a.alterLoggers(loggers, req.ValidateOnly))
	return resp
}

// vetBroker has a broker check its own settings and refuse another's, as in Kafka.
// A controller may alter any.
func (a *admin) vetBroker(kind kmsg.ConfigResourceType, name string, edits map[string]*string, replace bool) error {
	switch id, err := strconv.ParseInt(name, 10, 32); {
	case a.broker == nil || kind != kmsg.ConfigResourceTypeBroker || err != nil:
		return nil
	case int32(id) != a.node.ID:
		return a.errOtherNode()
	}
	return a.broker.tryStores(edits, replace)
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
