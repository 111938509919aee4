package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/control"
)

// forwarding routes an API that the active controller answers.
func (a *admin) forwarding(key kmsg.Key, minVersion, maxVersion int16, maxBytes int) route {
	r := newRoute(key.Request, minVersion, maxVersion, maxBytes)
	r.respond = a.forwardWithinQuota
	return r
}

func (a *admin) forward(ctx context.Context, req kmsg.Request) kmsg.Response {
	switch req := req.(type) {
	case *kmsg.AlterConfigsRequest:
		return a.alterConfigs(ctx, req)
	case *kmsg.IncrementalAlterConfigsRequest:
		return a.incrementalAlterConfigs(ctx, req)
	case *kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest:
		return a.changeACLs(ctx, req)
	default:
		return a.change(ctx, req)
	}
}

// controllerTimeout is how long a request may wait for a quorum. One with no
// time of its own gets half of request.timeout.ms, so that the error arrives
// before a client with that same limit gives up.
func controllerTimeout(settings *config.Broker, req kmsg.Request) time.Duration {
	limit := settings.RequestTimeout / 2
	if timed, ok := req.(kmsg.TimeoutRequest); ok && timed.Timeout() > 0 {
		return min(limit, time.Duration(timed.Timeout())*time.Millisecond)
	}
	return limit
}

// change has the controller decide req, and waits until the brokers have acted
// on the outcome, so that the client's next request succeeds wherever it goes.
func (b *Broker) change(ctx context.Context, req kmsg.Request) kmsg.Response {
	if create, ok := req.(*kmsg.CreateTopicsRequest); ok && b.Node.LowerReplicationFactor {
		return b.createWithinCluster(ctx, *create)
	}
	return b.decide(ctx, req)
}

// decide is change for a request as it stands.
func (b *Broker) decide(ctx context.Context, req kmsg.Request) kmsg.Response {
	before := b.Views.View().Image.Index()
	resp, err := b.Control.Do(ctx, req)
	if err != nil {
		return control.Refusal(req, err)
	}
	if image := b.Control.Image(); image.Index() > before {
		b.awaitBrokers(ctx, image)
	}
	return resp
}

// ElectPreferred holds a preferred election for every partition, and reports
// whether all now have their preferred leaders.
func (b *Broker) ElectPreferred(ctx context.Context) bool {
	req := kmsg.NewPtrElectLeadersRequest()
	req.Version = req.MaxVersion()
	resp := b.change(ctx, req).(*kmsg.ElectLeadersResponse)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				return false
			}
		}
	}
	return resp.ErrorCode == 0
}
