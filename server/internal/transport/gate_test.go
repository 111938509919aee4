package transport

import (
	"context"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/session"
)

func (f *fixture) gate() *gate {
	return newGate(Options{
		Settings: func() *config.Broker { return &f.settings }, Quotas: func() *metadata.QuotaSet { return nil }, NodeListeners: []string{"NODES"},
	}, math.MaxInt64)
}

func TestEachLimitRefusesClientsButNotNodes(t *testing.T) {
	from := &net.TCPAddr{IP: net.ParseIP("192.0.2.1")}
	for named, limit := range map[string]func(*config.Limits, *gate){
		"max.connections is": func(l *config.Limits, _ *gate) { l.Connections.Open = 2 },
		"listener's":         func(l *config.Limits, _ *gate) { l.ByListener = map[string]config.ConnectionLimits{"TEST": {Open: 2}} },
		"per.ip":             func(l *config.Limits, _ *gate) { l.PerAddress = 2 },
		"override":           func(l *config.Limits, _ *gate) { l.PerAddress, l.ByHost = 0, map[string]int{"192.0.2.1": 2} },
		"file descriptors":   func(_ *config.Limits, g *gate) { g.byFiles = 2 },
		"memory":             func(_ *config.Limits, g *gate) { g.byMemory = 2 },
	} {
		f := newFixture(t, true)
		g := f.gate()
		limit(&f.settings.Limits, g)
		_, err := g.enter("TEST", from)
		must.OK(t, err)
		leave, err := g.enter("TEST", from)
		must.OK(t, err)
		if _, err := g.enter("TEST", from); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("got %v, want a refusal that names %q", err, named)
		}
		_, err = g.enter("NODES", from)
		must.OK(t, err)
		leave()
		_, err = g.enter("TEST", from)
		must.OK(t, err)
	}
}

func TestNewConnectionsArePacedAfterABurst(t *testing.T) {
	f := newFixture(t, true)
	f.settings.Limits.Connections.PerSecond, f.settings.Limits.QuotaBurst = 0, time.Second
	if g := f.gate(); g.pace("TEST") != maxPace || g.pace("NODES") != 0 {
		t.Error("a rate of 0 must slow clients, and only them")
	}
	f.settings.Limits.Connections.PerSecond = 3
	if g := f.gate(); g.pace("TEST")+g.pace("TEST")+g.pace("TEST") != 0 {
		t.Error("a burst is slowed")
	}
}

func TestAClosedConnectionFreesItsPlace(t *testing.T) {
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		f.settings.Limits.Connections.Open = 1
		f.serve(echo)
		first := f.dial()
		first.roundTrip(1)
		f.dial().expectClosed()
		must.OK(t, first.Close())
		f.listener.awaitConnections(t, 0)
		f.dial().roundTrip(2)
		f.wantLog("max.connections")
	})
}

func TestSilentConnectionsCannotKeepOthersFromLoggingIn(t *testing.T) {
	f := newFixture(t, false)
	f.greeter = func(_ context.Context, conn net.Conn, _ *session.Client) (net.Conn, error) {
		_, err := io.ReadFull(conn, make([]byte, 1))
		return conn, err
	}
	f.serve(echo)
	f.listener.mu.Lock()
	f.transport.gate.maxGreetings = 2
	f.listener.mu.Unlock()
	oldest, silent, normal := f.dial(), f.dial(), f.dial()
	oldest.expectClosed()
	normal.send([]byte{0})
	normal.roundTrip(1)
	f.wantLog("have not logged in yet")
	silent.expectClosed()
}
