package share

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

// saveGrace is how long a save outlives its caller. Giving up costs every member its
// locks, which a client's hanging up should not; but a stopping broker waits for it.
const saveGrace = time.Second

// queue is one group's view of one partition, in one leader epoch. It lasts while its
// group has a session, or until its stored state is found to have been moved or deleted.
type queue struct {
	service     *Service
	key         store.Key
	leaderEpoch int32
	log         *replication.Leadership

	failure error // of a load or a save; guarded by Service.mu

	mu          sync.Mutex
	window      *window.Window // nil until loaded
	stateEpoch  int32          // set once, with the window
	storedStart int64          // the highest that is known to be saved
	err         error          // why it was dropped
	waiters     map[chan struct{}]struct{}
	alarm       *time.Timer
	alarmAt     time.Time
}

// leadership finds a partition that this broker leads.
func (s *Service) leadership(k store.Key) (log *replication.Leadership, epoch int32, err error) {
	switch topic, partition := s.view.Load().image.Partition(k.ID); {
	case topic == nil:
		return nil, 0, kerr.UnknownTopicID
	case partition == nil:
		return nil, 0, kerr.UnknownTopicOrPartition
	default:
		log, err = s.options.Replicas.Leadership(k.ID, partition.LeaderEpoch)
		return log, partition.LeaderEpoch, err
	}
}

// use returns the queue for a key, and notes it in the session. If there is
// none, it makes one only if told to. It needs mu and the session's turn.
func (s *Service) use(sess *session, k store.Key, create bool) (q *queue, created bool, err error) {
	if q = s.queues[k]; q == nil {
		log, epoch, err := s.leadership(k)
		switch {
		case err != nil:
			delete(sess.queues, k.ID)
			return nil, false, err
		case s.life.Err() != nil:
			return nil, false, kerr.NotLeaderForPartition
		case !create:
			return nil, false, wire.Errorf(kerr.UnknownTopicOrPartition, "the group has not fetched this partition from this broker")
		case k.Group == "":
			return nil, false, wire.Errorf(kerr.InvalidRequest, "the group id is empty")
		}
		q, created = &queue{service: s, key: k, leaderEpoch: epoch, log: log, waiters: map[chan struct{}]struct{}{}}, true
		s.queues[k] = q
	}
	sess.queues[k.ID] = q
	return q, created, nil
}

func (s *Service) fail(q *queue, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q.failure = why
	s.drop(q, why)
}

// drop needs mu.
func (s *Service) drop(q *queue, why error) {
	if s.queues[q.key] != q {
		return
	}
	delete(s.queues, q.key)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.err, q.window = why, nil
	if q.alarm != nil {
		q.alarm.Stop()
	}
	q.wake()
}

// wake has the waiting fetches look again. It needs mu.
func (q *queue) wake() {
	for waiter := range q.waiters {
		select {
		case waiter <- struct{}{}:
		default:
		}
	}
}

func (q *queue) setWaiting(waiter chan struct{}, waiting bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiting {
		q.waiters[waiter] = struct{}{}
	} else {
		delete(q.waiters, waiter)
	}
}

// edit runs change on the window. It returns what is then to be saved, which is nil
// if that is nothing and change does not insist.
func (q *queue) edit(d *config.Delivery, change func(*window.Window) (insist bool, err error)) (*store.Item, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err != nil {
		return nil, q.err
	}
	if q.window == nil {
		return nil, wire.Errorf(kerr.InvalidRecordState, "no record of this partition is in flight")
	}
	q.window.Limits = limits(d)
	before, open := q.window.Next()
	insist, err := change(q.window)
	if after, opened := q.window.Next(); opened && (!open || after < before) {
		q.wake()
	}
	q.setAlarm(q.window.NextExpiry())
	if err != nil || !insist && !q.window.Unsaved() {
		return nil, err
	}
	return q.takeChange(), nil
}

func limits(d *config.Delivery) window.Limits {
	return window.Limits{Deliveries: d.CountLimit, InFlight: d.MaxRecordLocks, Renewable: d.Renewable}
}

// takeChange needs mu.
func (q *queue) takeChange() *store.Item {
	return &store.Item{ID: q.key.ID, State: store.State{StateEpoch: q.stateEpoch, LeaderEpoch: q.leaderEpoch, Progress: q.window.TakeChange()}}
}

// setAlarm has the locks looked at by then, unless at is zero. It needs mu.
func (q *queue) setAlarm(at time.Time) {
	if at.IsZero() || !q.alarmAt.IsZero() && !at.Before(q.alarmAt) {
		return
	}
	q.alarmAt = at
	if q.alarm == nil {
		q.alarm = time.AfterFunc(time.Until(at), func() { q.service.spawn(q.expire) })
	} else {
		q.alarm.Reset(time.Until(at))
	}
}

func (q *queue) expire() {
	var changes saving
	item, _ := q.edit(q.service.view.Load().delivery(q.key.Group), func(w *window.Window) (bool, error) {
		q.alarmAt = time.Time{}
		w.Expire(time.Now())
		return false, nil
	})
	changes.add(q, item)
	changes.save(q.service.life)
}

// saving gathers changes to one group's queues, to save them together.
type saving struct {
	queues []*queue
	items  []*store.Item
}

func (c *saving) add(q *queue, item *store.Item) {
	if item != nil {
		c.queues, c.items = append(c.queues, q), append(c.items, item)
	}
}

// save leaves each outcome in its item.
func (c *saving) save(caller context.Context) {
	if len(c.queues) == 0 {
		return
	}
	s := c.queues[0].service
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	defer context.AfterFunc(caller, func() { time.AfterFunc(saveGrace, cancel) })()
	s.states.Do(ctx, store.Write, c.queues[0].key.Group, c.items)
	for i, item := range c.items {
		if item.Err != nil {
			item.Err = forConsumer(item.Err)
			s.fail(c.queues[i], item.Err)
		} else {
			c.queues[i].noteStored(item.Start)
			item.Err = c.queues[i].superseded()
		}
	}
}

func (q *queue) noteStored(start int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.storedStart = max(q.storedStart, start)
}

// superseded fails if the queue was dropped within its leader epoch. No epoch then keeps
// its writes from landing after its successor has loaded, so they promise nothing.
func (q *queue) superseded() error {
	q.service.mu.Lock()
	defer q.service.mu.Unlock()
	return q.failure
}

// forConsumer words a refusal by the share coordinator, or by a log, as a consumer
// knows how to act on it.
func forConsumer(err error) error {
	for _, stale := range []error{kerr.FencedLeaderEpoch, kerr.FencedStateEpoch, kerr.InvalidRequest} {
		if errors.Is(err, stale) {
			return wire.Errorf(kerr.NotLeaderForPartition, "the partition's leader or the group's offsets have changed")
		}
	}
	return err
}
