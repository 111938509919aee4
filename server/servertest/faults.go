package servertest

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/server/internal/fault"
)

// Fault is a rule that makes clients' requests fail, on every broker.
type Fault struct {
	// A request must match each of these that is given. API is a name, such as
	// "Produce", or a number. With a Topic, an Error fails only that topic's part.
	API, Topic, ClientID string

	// Error is a code's name, such as "NOT_LEADER_OR_FOLLOWER", or its number.
	// What fails with it has no effect.
	Error string
	// Delay holds a request back. It may go with one of Error, Drop and LoseAck.
	Delay time.Duration
	// Drop closes the connection in place of serving the request.
	Drop bool
	// LoseAck closes it in place of answering a request that has succeeded:
	// a Produce, unless API names another.
	LoseAck bool

	// The rule ends after Count hits or after For. With neither, it lasts until it is removed.
	Count int
	For   time.Duration
}

// AddFault puts a rule in force for the requests that arrive from now on, and returns its id.
func (c *Cluster) AddFault(f Fault) (id int) {
	c.tb.Helper()
	status, err := c.controls.AddFault(fault.Rule(f))
	c.check("AddFault", err)
	return status.ID
}

// FaultHits returns how often a rule has hit, also after its Count or For is used up.
func (c *Cluster) FaultHits(id int) int {
	c.tb.Helper()
	for _, status := range c.controls.Faults() {
		if status.ID == id {
			return status.Hits
		}
	}
	c.check("FaultHits", fmt.Errorf("fault %d: %w", id, fault.ErrUnknown))
	return 0
}

// WaitFault returns once a rule has hit that often. 0 stands for its Count, or for once if it has none.
func (c *Cluster) WaitFault(id, hits int) {
	c.tb.Helper()
	c.run("WaitFault", func(ctx context.Context) error {
		_, err := c.controls.WaitFault(ctx, id, hits)
		return err
	})
}

// RemoveFault ends a rule, and lets go the requests that it delays.
func (c *Cluster) RemoveFault(id int) {
	c.tb.Helper()
	c.check("RemoveFault", c.controls.RemoveFault(id))
}
