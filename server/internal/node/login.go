package node

import (
	"context"
	"fmt"
	"net"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/auth"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/server/internal/transport"
)

// openLogin reads the files that a listener's mechanisms need.
func (n *Node) openLogin(listener string) error {
	if !n.Config.Protocol(listener).UsesSASL() {
		return nil
	}
	settings, err := n.Config.SASL(listener)
	if err == nil {
		// n.control is set before any listener serves.
		n.security.logins[listener], err = auth.NewServer(settings, auth.Users{
			Credential: func(user string, mechanism int8) (metadata.ScramCredential, bool) {
				return n.control.ScramCredential(user, mechanism)
			},
			Image:       func() *metadata.Image { return n.control.Image() },
			TokenSecret: n.Config.TokenSecret,
			Replays:     &n.security.replays,
		}, n.logger.With("listener", listener))
	}
	if err != nil {
		return fmt.Errorf("listener %s: %w", listener, err)
	}
	return nil
}

// loginGreeter returns nil for a listener without SASL. d answers ApiVersions.
func (n *Node) loginGreeter(listener string, d session.Dispatcher) transport.Greeter {
	server := n.security.logins[listener]
	if server == nil {
		return nil
	}
	return func(ctx context.Context, conn net.Conn, client *session.Client) (net.Conn, error) {
		return conn, server.Greet(ctx, conn, client, d)
	}
}

// loginDialer lets a node that knows of no other start without credentials of its own.
func (n *Node) loginDialer(listener string, controller bool, dial peer.Dialer) (peer.Dialer, error) {
	credentials, err := n.Config.SASLCredentials(listener, controller)
	if err == nil {
		dial, err = auth.Dialer(credentials, dial)
	}
	if err != nil && IsLone(n.Config) {
		return func(context.Context, string) (net.Conn, error) { return nil, err }, nil
	}
	return dial, err
}
