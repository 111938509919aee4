package cli

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const settleTime = 30 * time.Second

// Pause waits for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Settle waits a while for done. Kafka answers a change before all brokers know
// of it, and the next command of a script should find what this one made.
func (s *Session) Settle(done func(context.Context) bool) {
	ctx, cancel := context.WithTimeout(s.Ctx, settleTime)
	defer cancel()
	for !done(ctx) {
		if Pause(ctx, 50*time.Millisecond) != nil {
			return
		}
	}
}

// AwaitCoordinators gives Kafka time to make the internal topic that the first
// group or transaction needs. The client does not retry that.
func (s *Session) AwaitCoordinators(find func(context.Context, ...string) kadm.FindCoordinatorResponses, names ...string) {
	s.Settle(func(ctx context.Context) bool {
		return !errors.Is(find(ctx, names...).Error(), kerr.CoordinatorNotAvailable)
	})
}
