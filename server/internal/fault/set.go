package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxRules bounds a set. Ended rules make room for new ones, the oldest first.
const maxRules = 1000

// ErrUnknown is for an id that no rule has.
var ErrUnknown = errors.New("there is no such fault rule")

// Status is a rule, with its names as Kafka spells them, and what it has done.
type Status struct {
	ID int
	Rule
	Hits int
	// Active is false once the rule's count or time is used up.
	Active bool
}

// Set is a cluster's rules. The zero value is empty.
type Set struct {
	// live spares requests the lock while no rule can hit.
	live atomic.Bool

	mu      sync.Mutex
	rules   []*entry // by id
	lastID  int
	changed chan struct{} // nil while nobody waits
}

type entry struct {
	checked
	id      int
	until   time.Time // zero without For
	hits    int
	claimed int // by writes that lose their ack if they succeed
	removed chan struct{}
}

func (e *entry) active(now time.Time) bool {
	return (e.Count == 0 || e.hits < e.Count) && (e.until.IsZero() || now.Before(e.until))
}

func (e *entry) status() Status {
	return Status{ID: e.id, Rule: e.Rule, Hits: e.hits, Active: e.active(time.Now())}
}

// Add puts a rule in force, after the others. A wrong one gives a *FieldError.
func (s *Set) Add(r Rule) (Status, error) {
	c, err := check(r)
	if err != nil {
		return Status{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if len(s.rules) == maxRules {
		ended := slices.IndexFunc(s.rules, func(e *entry) bool { return !e.active(now) })
		if ended < 0 {
			return Status{}, fmt.Errorf("%d fault rules are in force, which is the limit; remove some", maxRules)
		}
		s.remove(ended, ended+1)
	}
	s.lastID++
	e := &entry{checked: c, id: s.lastID, removed: make(chan struct{})}
	if r.For > 0 {
		e.until = now.Add(r.For)
	}
	s.rules = append(s.rules, e)
	s.live.Store(true)
	return e.status(), nil
}

// Live reports false only if no rule can hit.
func (s *Set) Live() bool { return s.live.Load() }

// List returns the rules, the oldest first.
func (s *Set) List() []Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]Status, len(s.rules))
	for i, e := range s.rules {
		list[i] = e.status()
	}
	return list
}

// Remove ends a rule, and lets go the requests that it delays.
func (s *Set) Remove(id int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, err := s.find(id)
	if err == nil {
		s.remove(i, i+1)
	}
	return err
}

// Clear removes all rules. Their ids are not used again.
func (s *Set) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(0, len(s.rules))
}

func (s *Set) find(id int) (int, error) {
	i, found := slices.BinarySearchFunc(s.rules, id, func(e *entry, id int) int { return e.id - id })
	if !found {
		return 0, fmt.Errorf("fault %d: %w", id, ErrUnknown)
	}
	return i, nil
}

func (s *Set) remove(from, to int) {
	for _, e := range s.rules[from:to] {
		close(e.removed)
	}
	s.rules = slices.Delete(s.rules, from, to)
	s.wake()
}

func (s *Set) wake() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Await returns once a rule has hit that often. 0 stands for its count, or for once if it has none.
func (s *Set) Await(ctx context.Context, id, hits int) (Status, error) {
	for {
		status, changed, ends, err := s.look(id)
		if hits == 0 {
			hits = max(status.Count, 1)
		}
		switch {
		case err != nil || status.Hits >= hits:
			return status, err
		case status.Count > 0 && hits > status.Count:
			return status, fmt.Errorf("fault %d has a count of %d, and so cannot hit %d times", id, status.Count, hits)
		case changed == nil:
			return status, fmt.Errorf("fault %d ended after %v with %d of %d hits", id, status.For, status.Hits, hits)
		}
		select {
		case <-changed:
		case <-ends:
		case <-ctx.Done():
			return status, fmt.Errorf("fault %d has had %d of %d hits: %w", id, status.Hits, hits, context.Cause(ctx))
		}
	}
}

// look gives no channels if the rule can hit no more.
func (s *Set) look(id int) (status Status, changed <-chan struct{}, ends <-chan time.Time, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, err := s.find(id)
	if err != nil {
		return Status{}, nil, nil, err
	}
	e := s.rules[i]
	if status = e.status(); !status.Active && e.claimed == 0 {
		return status, nil, nil, nil
	}
	if status.Active && !e.until.IsZero() {
		ends = time.After(time.Until(e.until))
	}
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return status, s.changed, ends, nil
}
