package network

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	patience = time.Minute
	quiet    = 100 * time.Millisecond
)

// fixture is a proxy in front of node 1's listener for peers.
type fixture struct {
	*testing.T
	network *Network
	node    net.Listener
	addr    string
}

func newFixture(t *testing.T) fixture {
	// The port is reserved, so that nothing else answers there once the node has stopped.
	node, err := net.Listen("tcp", broker.FreeAddr(t))
	must.OK(t, err)
	t.Cleanup(func() { _ = node.Close() })
	f := fixture{T: t, network: New(nil), node: node}
	t.Cleanup(f.network.Close)
	f.addr, err = f.network.Advertise(1, broker.Peer, node.Addr().String())
	must.OK(t, err)
	go func() {
		for {
			conn, err := node.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return f
}

func (f fixture) call(clientID string) net.Conn {
	conn, err := net.Dial("tcp", f.addr)
	must.OK(f.T, err)
	f.Cleanup(func() { _ = conn.Close() })
	_, err = conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 1))
	must.OK(f.T, err)
	return conn
}

func (f fixture) wantRead(conn net.Conn, within time.Duration, want error) {
	f.Helper()
	must.OK(f.T, conn.SetReadDeadline(time.Now().Add(within)))
	if _, err := conn.Read(make([]byte, 1024)); !errors.Is(err, want) {
		f.Fatalf("reading gave %v, want %v", err, want)
	}
}

func TestHoldStopsOnlyItsCallerAndLosesNothing(t *testing.T) {
	for name, flows := range map[string][]Flow{"requests": OneWay(2, 1), "replies": OneWay(1, 2), "calls": Calls(2, 1), "listener": On(broker.Peer, Between(1, 2))} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			heal := f.network.Hold(flows)
			held := []net.Conn{f.call("klamm-node-2"), f.call("broker-2-fetcher"), f.call("nameless")}
			f.wantRead(f.call("klamm-node-3"), patience, nil)
			for _, conn := range held {
				f.wantRead(conn, quiet, os.ErrDeadlineExceeded)
			}
			heal()
			for _, conn := range held {
				f.wantRead(conn, patience, nil)
			}
		})
	}
}

func TestHoldSparesOtherDirectionsAndListeners(t *testing.T) {
	f := newFixture(t)
	f.network.Hold(Calls(1, 2))
	f.network.Hold(On(broker.Controller, Between(1, 2)))
	f.wantRead(f.call("klamm-node-2"), patience, nil)
}

func TestStoppedNodeClosesConnectionsUnlessASplitHidesIt(t *testing.T) {
	f := newFixture(t)
	must.OK(t, f.node.Close())
	heal := f.network.Hold(OneWay(1, 2))
	f.wantRead(f.call("klamm-node-3"), patience, io.EOF)
	hidden := f.call("klamm-node-2")
	f.wantRead(hidden, quiet, os.ErrDeadlineExceeded)
	heal()
	f.wantRead(hidden, patience, io.EOF)
}

func TestDelayAppliesEachWay(t *testing.T) {
	f := newFixture(t)
	f.network.Delay(Between(1, 2), quiet)
	began := time.Now()
	f.wantRead(f.call("klamm-node-2"), patience, nil)
	if took := time.Since(began); took < 2*quiet {
		t.Errorf("the answer came after %v", took)
	}
}
