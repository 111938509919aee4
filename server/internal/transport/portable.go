package transport

import (
	"io"
	"net"
	"time"

	"github.com/klamm-broker/klamm/server/internal/session"
)

// pumpBufferSize holds most requests that carry no records. The rest of a longer one
// goes straight into its frame.
const pumpBufferSize = 2 << 10

// pump reads for c until its input ends.
func pump(c *session.Conn, r io.Reader) {
	defer c.EndInput()
	buf := make([]byte, pumpBufferSize)
	for {
		var n int
		var err error
		switch space, ok := c.Room(); {
		case !ok:
			if !c.AwaitRoom() {
				return
			}
		case len(space) >= len(buf):
			n, err = r.Read(space)
			c.Filled(n)
		default:
			n, err = r.Read(buf)
			c.Feed(buf[:n])
		}
		if err != nil {
			return
		}
	}
}

// portableLink sends through any net.Conn, which is raw or a layer over it.
type portableLink struct{ conn, raw net.Conn }

func (l portableLink) Write(p []byte, _ bool) error {
	_, err := l.conn.Write(p)
	return err
}

func (l portableLink) Interrupt() { _ = l.conn.SetDeadline(time.Unix(1, 0)) }

func (l portableLink) Close() { _ = l.conn.Close() }

// Reset goes past any layer, since TLS would announce an orderly end.
func (l portableLink) Reset() {
	resetOnClose(l.raw)
	_ = l.raw.Close()
}

func resetOnClose(nc net.Conn) {
	if tcp, ok := nc.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
}
