package transport

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/klamm-broker/klamm/server/internal/session"
)

func TestAPanicInALoginCostsOnlyItsConnection(t *testing.T) {
	f := newFixture(t, false)
	f.greeter = func(_ context.Context, conn net.Conn, _ *session.Client) (net.Conn, error) {
		first := make([]byte, 1)
		_, err := io.ReadFull(conn, first)
		if first[0] != 0 {
			panic("a library's fault")
		}
		return conn, err
	}
	f.serve(echo)
	odd, normal := f.dial(), f.dial()
	odd.send([]byte{1})
	odd.expectClosed()
	normal.send([]byte{0})
	normal.roundTrip(1)
	f.wantLog("panic while greeting")
}
