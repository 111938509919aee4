package api

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/session"
)

const noTransactions = "this broker does not serve transactions"

// producerIDBlock is what is left of the ids that the controller last granted.
type producerIDBlock struct {
	mu        sync.Mutex
	next, end int64
}

func (b *Broker) initProducerID(ctx context.Context, _ *session.Request, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	resp := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
	// A transactional id is refused by FindCoordinator first, with the reason.
	if req.TransactionalID != nil || (req.ProducerID == -1) != (req.ProducerEpoch == -1) {
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	}
	ctx, cancel := context.WithTimeout(ctx, implicitChangeTimeout)
	defer cancel()
	id, err := b.nextProducerID(ctx)
	if err != nil {
		b.Logger.Warn("no producer id could be had from the controller", "error", err)
		resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		return resp
	}
	resp.ProducerID, resp.ProducerEpoch = id, 0
	return resp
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
