package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
)

// ServerConfig returns a configuration that follows the listener's newest keys.
func (l *Listener) ServerConfig() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return l.credentials().server, nil }}
}

// ConnectAsGuest runs the client's side of a handshake and shows no certificate, so the
// connection does not get the node's identity. A listener of this process, for which
// host is "", must show exactly this one's certificate. Another is checked as by Connect.
func (l *Listener) ConnectAsGuest(ctx context.Context, raw net.Conn, host string) (*Conn, error) {
	own := l.credentials()
	guest := own.ForServer(own.server, host)
	guest.Certificates = nil
	if host == "" {
		guest.VerifyConnection = func(state tls.ConnectionState) error {
			if !slices.ContainsFunc(own.Keys, func(key tls.Certificate) bool { return key.Leaf.Equal(state.PeerCertificates[0]) }) {
				return errors.New("the listener shows a certificate that is not this node's")
			}
			return nil
		}
	}
	return connect(ctx, raw, guest)
}
