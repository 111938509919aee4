package node

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/session"
)

// HoldClients, called before Start, leaves the broker's listeners shut, so that a
// seed can be applied first. Clients wait in the backlog.
func (n *Node) HoldClients() { n.clientsAdmitted = make(chan struct{}) }

// AdmitReplicas opens the listeners of a node that holds its clients. Brokers and
// clients may share one, so a client can now log in, and its first request waits.
func (n *Node) AdmitReplicas() { n.serve(false, holding{n.broker.Dispatcher(), n.clientsAdmitted}) }

// AdmitClients follows AdmitReplicas.
func (n *Node) AdmitClients() { close(n.clientsAdmitted) }

type holding struct {
	session.Dispatcher
	admitted <-chan struct{}
}

func (h holding) Serve(ctx context.Context, r *session.Request) session.Reply {
	select {
	case <-h.admitted:
	default:
		if !neededToReplicate(r) {
			select {
			case <-h.admitted:
			case <-ctx.Done():
				return session.Reply{Close: context.Cause(ctx)}
			}
		}
	}
	return h.Dispatcher.Serve(ctx, r)
}

// neededToReplicate only decides who waits. Permissions are checked as ever.
func neededToReplicate(r *session.Request) bool {
	switch kmsg.Key(r.Header.Key) {
	case kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate:
		return true
	}
	id := r.Header.ClientID
	return id == "klamm-catch-up" || strings.HasPrefix(id, "broker-") && strings.HasSuffix(id, "-fetcher")
}
