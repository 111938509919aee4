package api

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/quota"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/server/internal/shape"
	"github.com/klamm-broker/klamm/wire"
)

// Dispatcher serves one table of APIs, and ApiVersions for it.
type Dispatcher struct {
	nodeID int32
	image  func() *metadata.Image
	access *guard.Authorizer
	routes map[int16]*route
	listed []kmsg.ApiVersionsResponseApiKey

	settings func() *config.Broker
	shapes   shape.Counter
	quotas   quota.Enforcer
	broker   *Broker  // nil on a controller listener
	dev      *devMode // likewise, and outside dev mode
}

func newDispatcher(nodeID int32, node *control.Node, access *guard.Authorizer, routes ...route) *Dispatcher {
	d := &Dispatcher{nodeID: nodeID, image: node.Image, settings: node.Settings, access: access, routes: make(map[int16]*route)}
	routes = append(routes, answering(0, 5, fewFields, d.apiVersions).needs(guard.Open()),
		answering(0, 1, fewFields, saslHandshake).needs(guard.Open()), answering(0, 2, longLists, saslAuthenticate).needs(guard.Open()))
	for i := range routes {
		d.routes[routes[i].key] = &routes[i]
	}
	d.listed = listVersions(routes)
	return d
}

func (r *route) supports(version int16) bool { return r.min <= version && version <= r.max }

// Admit refuses what the table lacks. As in Kafka, that costs the connection,
// except for ApiVersions, by which a client finds out what it may send.
func (d *Dispatcher) Admit(key, version int16) (session.Policy, error) {
	r := d.routes[key]
	switch {
	case r == nil:
		return session.Policy{}, unserved("API %d (%s) is not served on this listener", key, kmsg.NameForKey(key))
	case !r.supports(version) && key != kmsg.ApiVersions.Int16():
		return session.Policy{}, unserved("%s v%d is not served; use v%d to v%d", kmsg.NameForKey(key), version, r.min, r.max)
	case d.access != nil && r.rule.Needs == "":
		return session.Policy{}, fmt.Errorf("API %d (%s) has no rule for ACLs, and so is not served", key, kmsg.NameForKey(key))
	}
	// A fault may hold a request for long, and earlier answers must not wait for it.
	return session.Policy{MaxBytes: r.maxBytes, RunsAhead: r.runsAhead && (d.dev == nil || !d.dev.faults.Live())}, nil
}

func unserved(format string, args ...any) error {
	return incident.Refusal{Kind: incident.Unserved, Err: fmt.Errorf(format, args...)}
}

// Serve decodes an admitted request and runs its handler.
func (d *Dispatcher) Serve(ctx context.Context, call *session.Request) session.Reply {
	call.Began = time.Now()
	if login := call.Client.Login; login != nil && login.Claims(call.Header) {
		return login.Serve(ctx, call)
	}
	r := d.routes[call.Header.Key]
	if !r.supports(call.Header.Version) {
		return session.Reply{Response: wire.EncodeResponse(call.Header.CorrelationID, unsupportedAPIVersions(r))}
	}
	if err := d.reserve(call); err != nil {
		return session.Reply{Close: err}
	}
	d.beginUsage(call)
	req := r.newRequest()
	if refusal := d.refuseStranger(r, call, req); refusal != nil {
		return d.finish(call, req, refusal, session.Reply{})
	}
	if err := wire.DecodeRequest(call.Header, call.Body, req); err != nil {
		return session.Reply{Close: err}
	}
	if err := cmp.Or(checkMentions(req), checkACLCodes(req)); err != nil {
		return session.Reply{Close: fmt.Errorf("a %s request is refused: %w", kmsg.NameForKey(r.key), err)}
	}
	if err := checkBreadth(req, d.image); err != nil {
		return session.Reply{Close: err}
	}
	keepLastMentions(req)
	d.exemptNodes(call, r, req)
	if d.dev != nil {
		resp, reply := d.serveInDev(ctx, r, call, req)
		return d.finish(call, req, resp, reply)
	}
	resp, reply := d.guarded(ctx, r, call, req)
	return d.finish(call, req, resp, reply)
}

// refuseStranger applies the rule of one of Klamm's own messages before that is decoded,
// since no budget covers their decoding. It returns nil if the sender may go on.
func (d *Dispatcher) refuseStranger(r *route, call *session.Request, empty kmsg.Request) kmsg.Response {
	if !r.unlisted || d.access == nil {
		return nil
	}
	return r.rule.Apply(d.access.Caller(call.Client), empty, func() kmsg.Response { return nil })
}

// finish takes either an answer or a reply.
func (d *Dispatcher) finish(call *session.Request, req kmsg.Request, resp kmsg.Response, reply session.Reply) session.Reply {
	if resp != nil {
		reply = answer(call, resp)
	}
	if throttle := endUsage(call, reply.Response); d.broker != nil {
		d.broker.count(call, req, resp, reply, throttle)
	}
	return reply
}

// guarded runs a route under its rule.
func (d *Dispatcher) guarded(ctx context.Context, r *route, call *session.Request, req kmsg.Request) (kmsg.Response, session.Reply) {
	if d.access == nil {
		return r.run(ctx, call, req)
	}
	var reply session.Reply
	resp := r.rule.Apply(d.access.Caller(call.Client), req, func() (resp kmsg.Response) {
		resp, reply = r.run(ctx, call, req)
		return resp
	})
	return resp, reply
}
