package session

import (
	"context"

	"github.com/klamm-broker/klamm/wire"
)

// Login keeps the SASL state of a connection. Only the worker calls it.
type Login interface {
	// Claims reports whether a request goes to Serve and not to the Dispatcher: it is
	// part of a re-authentication, or comes when the client should have made one.
	Claims(h wire.RequestHeader) bool
	// Serve may both answer and close.
	Serve(ctx context.Context, r *Request) Reply
}
