package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/keystore"
)

// DialTimeout bounds the making of one connection.
const DialTimeout = 10 * time.Second

func tlsDialer(credentials keystore.Credentials, settings config.TLS) func(ctx context.Context, network, address string) (net.Conn, error) {
	base := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: credentials.Keys}
	if !settings.TLS12 {
		base.MinVersion = tls.VersionTLS13
	}
	if !settings.TLS13 {
		base.MaxVersion = tls.VersionTLS12
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: DialTimeout}, Config: credentials.ForServer(base, host)}
		conn, err := dialer.DialContext(ctx, network, address)
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			return nil, Advise(fmt.Errorf("%s closed the connection in the TLS handshake", address), notTLS)
		}
		return conn, err
	}
}
