package node

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/auth"
	"github.com/klamm-broker/klamm/server/internal/auth/kerberos"
	"github.com/klamm-broker/klamm/server/internal/certs"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/server/internal/transport"
)

// security is how a node protects the connections that it accepts and opens.
type security struct {
	tls     map[string]*certs.Listener
	logins  map[string]*auth.Server
	replays kerberos.Replays
	// dynamic is nil until the node has metadata, which it may need TLS to get.
	dynamic atomic.Pointer[control.Node]

	dialBroker, dialController peer.Dialer
}

// openSecurity reads the key stores, and touches no data.
func (n *Node) openSecurity() (err error) {
	n.security.tls, n.security.logins = map[string]*certs.Listener{}, map[string]*auth.Server{}
	for _, l := range n.Config.Listeners {
		if err := n.openTLS(l.Name, true); err != nil {
			return err
		}
		if err := n.openLogin(l.Name); err != nil {
			return err
		}
	}
	if !n.Config.IsController {
		if err := n.openTLS(n.Config.ControllerListener, false); err != nil {
			return err
		}
	}
	if n.security.dialController, err = n.dialer(n.Config.ControllerListener, true); err != nil {
		return err
	}
	n.security.dialBroker, err = n.dialer(n.Config.InterBrokerListener, false)
	return err
}

func (n *Node) openTLS(listener string, bound bool) (err error) {
	protocol := n.Config.Protocol(listener)
	if !protocol.UsesTLS() {
		return nil
	}
	static := n.Config.Broker(nil, nil).TLS(listener, protocol)
	n.security.tls[listener], err = certs.Open(certs.Options{
		Settings: func() config.TLS {
			if source := n.security.dynamic.Load(); source != nil {
				return source.Settings().TLS(listener, protocol)
			}
			return static
		},
		Bound: bound, Mutual: listener == n.Config.InterBrokerListener && !IsLone(n.Config), Logger: n.logger.With("listener", listener),
	})
	if err != nil {
		return fmt.Errorf("listener %s: %w", listener, err)
	}
	return nil
}

// checkTLS says why the listeners could not go over to new settings.
func (n *Node) checkTLS(settings *config.Broker) error {
	for _, listener := range slices.Sorted(maps.Keys(n.security.tls)) {
		if err := n.security.tls[listener].Check(settings.TLS(listener, n.Config.Protocol(listener))); err != nil {
			return fmt.Errorf("listener %s: %w", listener, err)
		}
	}
	return nil
}

// greeter returns nil for a plaintext listener.
func (n *Node) greeter(l config.Listener, d session.Dispatcher) transport.Greeter {
	login := n.loginGreeter(l.Name, d)
	tls := n.security.tls[l.Name]
	if tls == nil {
		return login
	}
	return func(ctx context.Context, raw net.Conn, client *session.Client) (net.Conn, error) {
		conn, err := tls.Accept(ctx, raw)
		if err != nil {
			return nil, err
		}
		if login != nil {
			return login(ctx, conn, client)
		}
		user, err := tls.User(conn)
		if user != "" {
			client.Principal, client.Proven = "User:"+user, true
		}
		return conn, err
	}
}
