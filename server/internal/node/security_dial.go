package node

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/certs"
)

// dialWarnEvery keeps a lasting mistake in the settings from flooding the log.
const dialWarnEvery = 10 * time.Second

// dialer reaches a listener of other nodes with TLS and a login, as it asks.
func (n *Node) dialer(listener string, controller bool) (dial peer.Dialer, err error) {
	protocol := n.Config.Protocol(listener)
	if !protocol.UsesTLS() && !protocol.UsesSASL() {
		return n.dialTCP, nil
	}
	dial = n.dialListening
	if protocol.UsesTLS() {
		dial = withTLS(dial, n.security.tls[listener], !protocol.UsesSASL())
	}
	if protocol.UsesSASL() {
		if dial, err = n.loginDialer(listener, controller, dial); err != nil {
			return nil, fmt.Errorf("listener %s: %w", listener, err)
		}
	}
	return n.tellingRejections(listener, dial), nil
}

func withTLS(dial peer.Dialer, tls *certs.Listener, confirm bool) peer.Dialer {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		raw, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		host, _, _ := net.SplitHostPort(addr) // It has been dialled.
		conn, err := tls.Connect(ctx, raw, host)
		if err == nil && confirm {
			err = awaitAnswer(ctx, conn)
		}
		if err != nil {
			raw.Close()
			return nil, err
		}
		return conn, nil
	}
}

// awaitAnswer learns whether this node's certificate was accepted, which the
// handshake of TLS 1.3 does not say.
func awaitAnswer(ctx context.Context, conn net.Conn) error {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("klamm-node-handshake"))
	if _, err := conn.Write(formatter.AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 0)); err != nil {
		return err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, conn, int64(size))
	return err
}

// tellingRejections logs the failures that follow a sign of life from the other
// node, and hides their cause from peer.IsRefusal: a node that hangs up on a
// handshake or a login is not dead.
func (n *Node) tellingRejections(listener string, dial peer.Dialer) peer.Dialer {
	var warnedAt atomic.Int64
	return func(ctx context.Context, addr string) (net.Conn, error) {
		heard := new(atomic.Bool)
		conn, err := dial(context.WithValue(ctx, heardKey{}, heard), addr)
		if err == nil || !heard.Load() || ctx.Err() != nil {
			return conn, err
		}
		if last, now := warnedAt.Load(), time.Now(); now.Sub(time.Unix(last, 0)) >= dialWarnEvery && warnedAt.CompareAndSwap(last, now.Unix()) {
			n.logger.Warn("cannot secure a connection to another node", "listener", listener, "address", addr, "error", err)
		}
		return nil, fmt.Errorf("listener %s: %s", listener, err.Error())
	}
}

// heardKey carries a flag past the layers between tellingRejections and dialListening.
type heardKey struct{}

func (n *Node) dialListening(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := n.dialTCP(ctx, addr)
	if err != nil {
		return nil, err
	}
	return listeningConn{conn, ctx.Value(heardKey{}).(*atomic.Bool)}, nil
}

type listeningConn struct {
	net.Conn
	heard *atomic.Bool
}

func (c listeningConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}
