package node

import (
	"context"
	"net"
)

// DialAsGuest connects to a client listener with nothing of the node's identity: no
// login and no certificate. addr is another broker's, or "" for this node's own socket.
func (n *Node) DialAsGuest(ctx context.Context, listener, addr string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(addr) // Dialling reports a bad one.
	if addr == "" {
		bound := *n.Socket(listener).Addr().(*net.TCPAddr)
		if bound.IP.IsUnspecified() { // Go then listens on IPv4 too.
			bound.IP = net.IPv4(127, 0, 0, 1)
		}
		addr = bound.String()
	}
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	tls := n.security.tls[listener]
	if err != nil || tls == nil {
		return raw, err
	}
	conn, err := tls.ConnectAsGuest(ctx, raw, host)
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

// BearerPrincipal returns whom a token logs in as, on a listener that enables OAUTHBEARER.
func (n *Node) BearerPrincipal(ctx context.Context, listener, token string) (string, error) {
	return n.security.logins[listener].BearerPrincipal(ctx, token)
}
