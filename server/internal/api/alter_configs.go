package api

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/wire"
)

func (b *Broker) alterConfigs(ctx context.Context, req *kmsg.AlterConfigsRequest) kmsg.Response {
	ours, theirs := *req, *req
	ours.Resources, theirs.Resources = split(req.Resources, func(r kmsg.AlterConfigsRequestResource) bool {
		return b.isOtherBroker(r.ResourceType, r.ResourceName)
	})
	resp := b.change(ctx, &ours).(*kmsg.AlterConfigsResponse)
	refused := control.Refusal(&theirs, b.errOtherBroker()).(*kmsg.AlterConfigsResponse)
	resp.Resources = append(resp.Resources, refused.Resources...)
	return resp
}

func (b *Broker) incrementalAlterConfigs(ctx context.Context, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	ours, theirs := *req, *req
	ours.Resources, theirs.Resources = split(req.Resources, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
		return b.isOtherBroker(r.ResourceType, r.ResourceName)
	})
	resp := b.change(ctx, &ours).(*kmsg.IncrementalAlterConfigsResponse)
	refused := control.Refusal(&theirs, b.errOtherBroker()).(*kmsg.IncrementalAlterConfigsResponse)
	resp.Resources = append(resp.Resources, refused.Resources...)
	return resp
}

// isOtherBroker reports whether a resource is a broker other than this one.
// Kafka has each broker check its own settings, and so refuses those.
func (b *Broker) isOtherBroker(kind kmsg.ConfigResourceType, name string) bool {
	id, err := strconv.ParseInt(name, 10, 32)
	return kind == kmsg.ConfigResourceTypeBroker && err == nil && int32(id) != b.Node.ID
}

func (b *Broker) errOtherBroker() error {
	return wire.Errorf(kerr.InvalidRequest, "this is broker %d; a broker's settings are altered through that broker", b.Node.ID)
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
