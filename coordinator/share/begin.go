package share

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// Begin starts a group at offset 0 in those partitions where it has no start yet.
func (s *Service) Begin(ctx context.Context, group string, partitions []metadata.PartitionID) error {
	// Initializing at 0 would take one step, but a repeat of it would undo progress. A write never moves a start back.
	if err := s.offerStart(ctx, store.Initialize, group, partitions, -1); err != nil {
		return err
	}
	return s.offerStart(ctx, store.Write, group, partitions, 0)
}

// offerStart uses the lowest epochs, and so yields to an administrator or a leader that came first.
func (s *Service) offerStart(ctx context.Context, op store.Op, group string, partitions []metadata.PartitionID, start int64) error {
	items := make([]*store.Item, len(partitions))
	for i, id := range partitions {
		items[i] = &store.Item{ID: id, State: store.State{Progress: window.Progress{Start: start}}}
	}
	s.states.Do(ctx, op, group, items)
	for _, item := range items {
		if item.Err != nil && !errors.Is(item.Err, kerr.FencedStateEpoch) && !errors.Is(item.Err, kerr.FencedLeaderEpoch) {
			return item.Err
		}
	}
	return nil
}
