package api

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// producerIDBlock is what is left of the ids that the controller last granted.
type producerIDBlock struct {
	mu        sync.Mutex
	next, end int64
}

// NewProducerID returns an id that no broker has given out.
func (b *Broker) NewProducerID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, implicitChangeTimeout)
	defer cancel()
	id, err := b.nextProducerID(ctx)
	if err != nil {
		b.Logger.Warn("no producer id could be had from the controller", "error", err)
		return 0, kerr.CoordinatorLoadInProgress
	}
	return id, nil
}

func (b *Broker) nextProducerID(ctx context.Context) (int64, error) {
	block := &b.producerIDs
	block.mu.Lock()
	defer block.mu.Unlock()
	if block.next == block.end {
		resp, err := b.Control.Do(ctx, &kmsg.AllocateProducerIDsRequest{BrokerID: b.Node.ID, BrokerEpoch: b.Epoch})
		if err != nil {
			return 0, err
		}
		granted := resp.(*kmsg.AllocateProducerIDsResponse)
		if err := kerr.ErrorForCode(granted.ErrorCode); err != nil {
			return 0, err
		}
		block.next, block.end = granted.ProducerIDStart, granted.ProducerIDStart+int64(granted.ProducerIDLen)
	}
	block.next++
	return block.next - 1, nil
}
