package api

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// catchUpTimeout bounds what one slow broker adds to a change of metadata. The
// change is committed either way; a client that gets ahead of it retries.
func (b *Broker) catchUpTimeout() time.Duration {
	return max(250*time.Millisecond, b.Control.Settings().BrokerHeartbeatInterval/2)
}

// awaitBrokers waits until every live broker has acted on image.
func (b *Broker) awaitBrokers(ctx context.Context, image *metadata.Image) {
	peersCtx, cancel := context.WithTimeout(ctx, b.catchUpTimeout())
	defer cancel()
	var others sync.WaitGroup
	for _, broker := range image.Brokers() {
		endpoint, ok := broker.Endpoint(b.Node.InterBrokerListener)
		if !ok || broker.Fenced || broker.ID == b.Node.ID {
			continue
		}
		others.Go(func() {
			client := peer.NewClient(endpoint.Addr(), b.Dial, "klamm-catch-up")
			defer client.Close()
			_, _ = client.Call(peersCtx, &peer.CatchUpRequest{Index: int64(image.Index())})
		})
	}
	_ = b.Views.Await(ctx, image.Index())
	others.Wait()
}

func (b *Broker) catchUp(ctx context.Context, _ *session.Request, req *peer.CatchUpRequest) *peer.CatchUpResponse {
	ctx, cancel := context.WithTimeout(ctx, b.catchUpTimeout())
	defer cancel()
	if b.Views.Await(ctx, uint64(req.Index)) != nil {
		return &peer.CatchUpResponse{ErrorCode: kerr.RequestTimedOut.Code}
	}
	return &peer.CatchUpResponse{}
}
