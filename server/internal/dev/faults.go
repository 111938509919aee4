package dev

import (
	"context"
	"errors"

	"github.com/klamm-broker/klamm/server/internal/fault"
)

// AddFault puts a rule in force on every broker, for the requests that arrive from now on.
func (c *Controls) AddFault(rule fault.Rule) (fault.Status, error) {
	status, err := c.faults.Add(rule)
	if _, wrong := errors.AsType[*fault.FieldError](err); wrong {
		return status, invalid("%w", err)
	} else if err != nil {
		return status, conflict("%w", err)
	}
	return status, nil
}

// Faults returns the rules with their hits, the oldest first.
func (c *Controls) Faults() []fault.Status { return c.faults.List() }

// RemoveFault ends a rule, and lets go the requests that it delays.
func (c *Controls) RemoveFault(id int) error {
	if err := c.faults.Remove(id); err != nil {
		return notFound("%w", err)
	}
	return nil
}

// ClearFaults removes all rules.
func (c *Controls) ClearFaults() { c.faults.Clear() }

// WaitFault returns once a rule has hit that often. 0 stands for its count, or for once if it has none.
func (c *Controls) WaitFault(ctx context.Context, id, hits int) (fault.Status, error) {
	if hits < 0 {
		return fault.Status{}, invalid("hits: %d is negative", hits)
	}
	status, err := c.faults.Await(ctx, id, hits)
	switch {
	case errors.Is(err, fault.ErrUnknown):
		return status, notFound("%w", err)
	case err != nil && ctx.Err() == nil:
		return status, conflict("%w", err)
	}
	return status, err
}
