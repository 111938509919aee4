package peer_test

import (
	"context"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/peer/peertest"
)

func TestWatchReportsADeathOnlyOnProof(t *testing.T) {
	start := func(network *peertest.Network) *peertest.Host {
		host := network.Host("b")
		host.Listen("b:1", nil)
		return host
	}
	for name, c := range map[string]struct {
		then    func(*peertest.Network, *peertest.Host)
		proxied bool
		want    []bool
	}{
		"killed":                {then: func(_ *peertest.Network, b *peertest.Host) { b.Kill() }, want: []bool{false, true}},
		"killed behind a proxy": {then: func(_ *peertest.Network, b *peertest.Host) { b.Kill() }, proxied: true, want: []bool{false, true}},
		"silent":                {then: func(n *peertest.Network, _ *peertest.Host) { n.Cut("b", "a") }, want: []bool{false}},
		"dropped, then silent":  {then: func(n *peertest.Network, b *peertest.Host) { n.Cut("b", "a"); b.Kill() }, want: []bool{false}},
		"dropped, still there":  {then: func(n *peertest.Network, b *peertest.Host) { start(n); b.Kill() }, want: []bool{false, false}},
		"back again": {then: func(n *peertest.Network, b *peertest.Host) {
			b.Kill()
			time.Sleep(time.Second)
			start(n)
		}, want: []bool{false, true, false}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := new(peertest.Network)
				dial := network.Host("a").Dial
				if c.proxied {
					dial = proxy(dial)
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				go func() {
					time.Sleep(time.Second) // a port that never answered proves nothing
					b := start(network)
					time.Sleep(time.Second)
					c.then(network, b)
				}()
				var got []bool
				peer.Watch(ctx, "b:1", dial, "test", func(gone bool) { got = append(got, gone) })
				if !slices.Equal(got, c.want) {
					t.Errorf("got %v, want %v", got, c.want)
				}
			})
		})
	}
}

// proxy accepts every connection, and closes those that it cannot pass on.
func proxy(dial peer.Dialer) peer.Dialer {
	return func(ctx context.Context, addr string) (net.Conn, error) {
		if conn, err := dial(ctx, addr); err == nil {
			return conn, nil
		}
		near, far := net.Pipe()
		return near, far.Close()
	}
}

func TestWatchPortTakesOnlyARefusedDialForProof(t *testing.T) {
	for name, c := range map[string]struct {
		proxied, killed, want bool
	}{
		"waiting for a login": {},
		"killed":              {killed: true, want: true},
		"hanging up":          {killed: true, proxied: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := new(peertest.Network)
				dial, b := network.Host("a").Dial, network.Host("b")
				b.Listen("b:1", nil)
				if c.proxied {
					dial = proxy(dial)
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if c.killed {
					time.AfterFunc(time.Minute-time.Millisecond, b.Kill)
				}
				got := false
				peer.WatchPort(ctx, "b:1", dial, func(gone bool) { got = got || gone })
				if got != c.want {
					t.Errorf("reported gone: %v", got)
				}
			})
		})
	}
}
