package api

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// Dispatcher serves one table of APIs, and ApiVersions for it.
type Dispatcher struct {
	nodeID int32
	image  func() *metadata.Image
	routes map[int16]*route
	listed []kmsg.ApiVersionsResponseApiKey
}

func newDispatcher(nodeID int32, image func() *metadata.Image, routes ...route) *Dispatcher {
	d := &Dispatcher{nodeID: nodeID, image: image, routes: make(map[int16]*route)}
	routes = append(routes, answering(0, 5, fewFields, d.apiVersions),
		answering(0, 1, fewFields, saslHandshake), answering(0, 2, longLists, saslAuthenticate))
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
		return session.Policy{}, fmt.Errorf("API %d (%s) is not served on this listener", key, kmsg.NameForKey(key))
	case !r.supports(version) && key != kmsg.ApiVersions.Int16():
		return session.Policy{}, fmt.Errorf("%s v%d is not served; use v%d to v%d", kmsg.NameForKey(key), version, r.min, r.max)
	}
	return session.Policy{MaxBytes: r.maxBytes, RunsAhead: r.runsAhead}, nil
}

// Serve decodes an admitted request and runs its handler.
func (d *Dispatcher) Serve(ctx context.Context, call *session.Request) session.Reply {
	if login := call.Client.Login; login != nil && login.Claims(call.Header) {
		return login.Serve(ctx, call)
	}
	r := d.routes[call.Header.Key]
	if !r.supports(call.Header.Version) {
		return session.Reply{Response: wire.EncodeResponse(call.Header.CorrelationID, unsupportedAPIVersions(r))}
	}
	req := r.newRequest()
	if err := wire.DecodeRequest(call.Header, call.Body, req); err != nil {
		return session.Reply{Close: err}
	}
	if err := cmp.Or(checkMentions(req), checkACLCodes(req)); err != nil {
		return session.Reply{Close: fmt.Errorf("a %s request is refused: %w", kmsg.NameForKey(r.key), err)}
	}
	return r.serve(ctx, call, req)
}
