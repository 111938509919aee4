package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/loglevel"
	"github.com/klamm-broker/klamm/server/internal/reconcile"
)

// admin answers the requests that need only metadata. As in Kafka, both kinds of
// listener serve them.
type admin struct {
	access   *guard.Authorizer
	node     *config.Node
	control  *control.Node
	logLevel *loglevel.Switch
	broker   *Broker // nil on a controller listener
}

func (a *admin) view() *reconcile.View {
	if a.broker != nil {
		return a.broker.Views.View()
	}
	return &reconcile.View{Image: a.control.Image(), Settings: a.control.Settings()}
}

// change has the active controller decide req. A controller listener does not wait
// for the brokers to act on the outcome, as a controller cannot call them.
func (a *admin) change(ctx context.Context, req kmsg.Request) kmsg.Response {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), controllerTimeout(a.view().Settings, req))
	defer cancel()
	if a.broker != nil {
		return a.broker.change(ctx, req)
	}
	resp, err := a.control.Do(ctx, req)
	if err != nil {
		return control.Refusal(req, err)
	}
	return resp
}
