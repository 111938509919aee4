package api

import (
	"context"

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

// request is a pointer to one of kmsg's request structs.
type request[T any] interface {
	*T
	kmsg.Request
}

// replying routes an API whose handler decides how and when to reply.
func replying[T any, R request[T]](minVersion, maxVersion int16, maxBytes int,
	handle func(context.Context, *session.Request, R) session.Reply,
) route {
	return route{
		key: R(new(T)).Key(), min: minVersion, max: maxVersion, listedFrom: minVersion, maxBytes: maxBytes,
		newRequest: func() kmsg.Request { return R(new(T)) },
		serve: func(ctx context.Context, call *session.Request, req kmsg.Request) session.Reply {
			return handle(ctx, call, req.(R))
		},
	}
}

// answering routes an API whose handler returns its answer.
func answering[T any, R request[T], A kmsg.Response](minVersion, maxVersion int16, maxBytes int,
	handle func(context.Context, *session.Request, R) A,
) route {
	return route{
		key: R(new(T)).Key(), min: minVersion, max: maxVersion, listedFrom: minVersion, maxBytes: maxBytes,
		newRequest: func() kmsg.Request { return R(new(T)) },
		respond: func(ctx context.Context, call *session.Request, req kmsg.Request) kmsg.Response {
			return handle(ctx, call, req.(R))
		},
	}
}

// anonymous adapts a handler that need not know who is calling.
func anonymous[R kmsg.Request, A kmsg.Response](handle func(context.Context, R) A) func(context.Context, *session.Request, R) A {
	return func(ctx context.Context, _ *session.Request, req R) A { return handle(ctx, req) }
}

func answer(call *session.Request, resp kmsg.Response) session.Reply {
	resp.SetVersion(call.Header.Version)
	stateThrottle(call, resp)
	if size := len(call.Body); size > fewFields {
		resp = presized{resp, size + size/16}
	}
	return session.Reply{Response: wire.EncodeResponse(call.Header.CorrelationID, resp)}
}
