package api

import (
	"context"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// route is one row of the table.
type route struct {
	key        int16
	min, max   int16
	listedFrom int16 // the lowest version in ApiVersions
	unlisted   bool  // Klamm's own messages stay out of ApiVersions
	maxBytes   int
	runsAhead  bool
	newRequest func() kmsg.Request
	rule       guard.Rule
	// One of these is set. A rule can amend only what respond returns.
	respond func(context.Context, *session.Request, kmsg.Request) kmsg.Response
	serve   func(context.Context, *session.Request, kmsg.Request) session.Reply
}

// needs sets the permission. While ACLs are on, a route without one is not served.
func (r route) needs(rule guard.Rule) route {
	r.rule = rule
	return r
}

// run calls the handler, and returns either its answer or its reply.
func (r *route) run(ctx context.Context, call *session.Request, req kmsg.Request) (kmsg.Response, session.Reply) {
	if r.respond != nil {
		return r.respond(ctx, call, req), session.Reply{}
	}
	return nil, r.serve(ctx, call, req)
}

// blank returns a maker of R, a pointer to a request struct. With the struct as a type
// parameter, the functions below would be compiled once for each API.
func blank[R kmsg.Request]() func() kmsg.Request {
	fields := reflect.TypeFor[R]().Elem()
	return func() kmsg.Request { return reflect.New(fields).Interface().(R) }
}

// newRoute returns a route that still lacks its handler.
func newRoute(newRequest func() kmsg.Request, minVersion, maxVersion int16, maxBytes int) route {
	return route{key: newRequest().Key(), min: minVersion, max: maxVersion, listedFrom: minVersion, maxBytes: maxBytes, newRequest: newRequest}
}

// replying routes an API whose handler decides how and when to reply.
func replying[R kmsg.Request](minVersion, maxVersion int16, maxBytes int,
	handle func(context.Context, *session.Request, R) session.Reply,
) route {
	r := newRoute(blank[R](), minVersion, maxVersion, maxBytes)
	r.serve = func(ctx context.Context, call *session.Request, req kmsg.Request) session.Reply {
		return handle(ctx, call, req.(R))
	}
	return r
}

// answering routes an API whose handler returns its answer.
func answering[R kmsg.Request, A kmsg.Response](minVersion, maxVersion int16, maxBytes int,
	handle func(context.Context, *session.Request, R) A,
) route {
	r := newRoute(blank[R](), minVersion, maxVersion, maxBytes)
	r.respond = func(ctx context.Context, call *session.Request, req kmsg.Request) kmsg.Response {
		return handle(ctx, call, req.(R))
	}
	return r
}

// anonymous adapts a handler that need not know who is calling.
func anonymous[R kmsg.Request, A kmsg.Response](handle func(context.Context, R) A) func(context.Context, *session.Request, R) A {
	return func(ctx context.Context, _ *session.Request, req R) A { return handle(ctx, req) }
}

// answer encodes resp for the client of call.
func answer(call *session.Request, resp kmsg.Response) session.Reply {
	resp.SetVersion(call.Header.Version)
	stateThrottle(call, resp)
	if size := len(call.Body); size > fewFields {
		resp = presized{resp, size + size/16}
	}
	return session.Reply{Response: wire.EncodeResponse(call.Header.CorrelationID, resp)}
}

// presized is the answer to a large request, which may echo all its names. Growing a buffer
// to that size step by step would allocate five times as much.
type presized struct {
	kmsg.Response
	bytes int
}

func (p presized) AppendTo(dst []byte) []byte { return p.Response.AppendTo(slices.Grow(dst, p.bytes)) }
