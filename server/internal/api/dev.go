package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/presence"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// devMode is what dev mode adds to a broker.
type devMode struct {
	faults  *fault.Set
	members *presence.Tracker[*session.Client] // nil unless members leave on disconnect
}

// EnterDev turns dev mode on, and must precede Dispatcher. stop must follow
// the end of the broker's connections.
func (b *Broker) EnterDev(faults *fault.Set) (stop func()) {
	b.dev = &devMode{faults: faults}
	if !b.Node.LeaveOnDisconnect {
		return func() {}
	}
	b.dev.members = presence.New[*session.Client](b.dismiss)
	return b.dev.members.Close
}

// serveInDev does what guarded does, but applies the faults and keeps an eye on group members.
func (d *Dispatcher) serveInDev(ctx context.Context, r *route, call *session.Request, req kmsg.Request) (kmsg.Response, session.Reply) {
	if v := d.broker.judge(call, req); v != nil {
		d.dev.spare(call, req)
		if v.Delay(ctx); v.Ends() || ctx.Err() != nil {
			return d.carryOut(ctx, v, r, call, req)
		}
	}
	d.dev.hear(call, signBefore(req))
	resp, reply := d.guarded(ctx, r, call, req)
	d.dev.hear(call, signAfter(req, resp))
	return resp, reply
}
