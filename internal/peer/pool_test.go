package peer_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/peer/peertest"
)

func TestAPoolBoundsItsCallsAndFailsThemAllWhenClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, calls = 2, 5
		var network peertest.Network
		var arrived atomic.Int32
		host := network.Host("a")
		host.Listen("a:1", func(ctx context.Context, _ kmsg.Request) (kmsg.Response, error) {
			arrived.Add(1)
			<-ctx.Done()
			return nil, ctx.Err()
		})
		pool, failures := peer.NewPool("a:1", host.Dial, "test", limit), make(chan error)
		for range calls {
			go func() {
				_, err := pool.Call(t.Context(), new(peer.ForwardRequest))
				failures <- err
			}()
		}
		if synctest.Wait(); arrived.Load() != limit {
			t.Errorf("%d calls are in flight, want %d", arrived.Load(), limit)
		}
		pool.Close()
		for range calls {
			if err := <-failures; !errors.Is(err, net.ErrClosed) {
				t.Errorf("a call ended with %v", err)
			}
		}
	})
}
