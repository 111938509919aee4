package share

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share/internal/store"
	"github.com/klamm-broker/klamm/coordinator/share/internal/window"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	batchOptimized = 0
	recordLimit    = 1

	// loadPatience is how long a fetch waits for a queue that it began to load, however
	// short its own wait. Where a group starts is then settled when the fetch returns.
	loadPatience = 3 * time.Second
)

// Fetch serves a ShareFetch: its acknowledgements, and then the long poll.
// The context must end when the request's connection does, and not before.
func (s *Service) Fetch(connection context.Context, client Client, req *kmsg.ShareFetchRequest) Answer {
	var answer Answer
	added, forgotten := readPartitions(req, &answer)
	key, err := newSessionKey(client, req.GroupID, req.MemberID)
	if err == nil {
		err = checkFetch(req, answer.acknowledges())
	}
	if err != nil {
		return Answer{Err: err}
	}
	sess, ctx, err := s.begin(connection, key, req.ShareSessionEpoch)
	if errors.Is(err, kerr.ShareSessionLimitReached) {
		// Clients ask again at once, so the refusal takes as long as an idle fetch.
		select {
		case <-time.After(maxWait(req)):
		case <-connection.Done():
		}
	}
	if err != nil {
		return Answer{Err: err}
	}
	defer s.end(connection, sess, req.ShareSessionEpoch)
	if req.ShareSessionEpoch == closingEpoch {
		added, forgotten = nil, nil
	}
	if err := s.want(sess, added, forgotten); err != nil {
		return Answer{Err: err}
	}

	v := s.view.Load()
	d := v.delivery(key.group)
	answer.LockDuration = d.LockDuration
	s.acknowledge(connection, client, sess, d, &answer, req.IsRenewAck)
	if req.ShareSessionEpoch != closingEpoch && !req.IsRenewAck {
		f := fetch{
			service: s, client: client, holder: sess.holder, req: req, delivery: d, answer: &answer,
			records: int64(req.MaxRecords), bytes: min(int(req.MaxBytes), v.settings.FetchMaxBytes),
		}
		f.run(ctx, sess)
	}
	return answer
}

func maxWait(req *kmsg.ShareFetchRequest) time.Duration {
	return time.Duration(req.MaxWaitMillis) * time.Millisecond
}

// readPartitions also gives the answer an outcome for each partition, if any has acknowledgements.
func readPartitions(req *kmsg.ShareFetchRequest, answer *Answer) (added, forgotten []metadata.PartitionID) {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			id := metadata.PartitionID{TopicID: t.TopicID, Index: p.Partition}
			added = append(added, id)
			var acks []window.Ack
			for _, b := range p.AcknowledgementBatches {
				acks = append(acks, window.Ack{First: b.FirstOffset, Last: b.LastOffset, Types: b.AcknowledgeTypes})
			}
			answer.mention(id, acks)
		}
	}
	if !answer.acknowledges() {
		*answer = Answer{}
	}
	for _, t := range req.ForgottenTopicsData {
		for _, index := range t.Partitions {
			forgotten = append(forgotten, metadata.PartitionID{TopicID: t.TopicID, Index: index})
		}
	}
	return added, forgotten
}

func checkFetch(req *kmsg.ShareFetchRequest, acknowledges bool) error {
	switch {
	case req.IsRenewAck && req.MaxBytes|req.MinBytes|req.MaxRecords|req.MaxWaitMillis != 0:
		return wire.Errorf(kerr.InvalidRequest, "a fetch that renews locks must have MaxBytes, MinBytes, MaxRecords and MaxWaitMs of 0")
	case acknowledges && req.ShareSessionEpoch == openingEpoch:
		return wire.Errorf(kerr.InvalidRequest, "the fetch that opens a session cannot acknowledge records")
	case req.ShareAcquireMode != batchOptimized && req.ShareAcquireMode != recordLimit:
		return wire.Errorf(kerr.InvalidRequest, "acquire mode %d is unknown", req.ShareAcquireMode)
	}
	return nil
}

// fetch is the part of a ShareFetch that acquires records.
type fetch struct {
	service  *Service
	client   Client
	holder   string
	req      *kmsg.ShareFetchRequest
	delivery *config.Delivery
	answer   *Answer

	queues    []*queue
	records   int64 // still wanted
	bytes     int   // still allowed
	delivered bool
	failed    bool
}

func (f *fetch) run(ctx context.Context, sess *session) {
	deadline := time.Now().Add(maxWait(f.req))
	patience := time.After(loadPatience)
	for again := true; again; {
		select {
		case again = <-f.findQueues(sess):
		case <-patience:
			again = false
		case <-ctx.Done():
			return
		}
	}
	if f.records <= 0 || f.req.MaxBytes == 0 || f.look(f.failed || f.req.MinBytes <= 0 || !time.Now().Before(deadline)) || len(f.queues) == 0 {
		return
	}

	wake := make(chan struct{}, 1)
	ids := make([]metadata.PartitionID, len(f.queues))
	for i, q := range f.queues {
		ids[i] = q.key.ID
		q.setWaiting(wake, true)
		defer q.setWaiting(wake, false)
	}
	watch := f.service.options.Replicas.Watch(ids, wake)
	defer watch.Close()
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	for last := false; ctx.Err() == nil && !f.look(last); watch.Rearm() {
		select {
		case <-wake:
		case <-timer.C:
			last = true
		case <-ctx.Done():
		}
	}
}

// findQueues returns a channel that is ready once those that it made have loaded, and the others
// that are new to the session have been checked. It tells whether some must be found anew.
func (f *fetch) findQueues(sess *session) <-chan bool {
	s, loaded := f.service, make(chan bool, 1)
	f.queues = nil
	var fresh, joined []*queue
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range sess.wanted {
		from := &sess.wanted[(i+sess.rounds)%len(sess.wanted)]
		if err := f.client.check(from.id); err != nil {
			f.fail(from.id, err)
			continue
		}
		q, created, err := s.use(sess, store.Key{Group: sess.key.group, ID: from.id}, true)
		if from.fetched && errors.Is(err, kerr.UnknownTopicID) {
			err = kerr.UnknownTopicOrPartition // The session has known the id.
		}
		if err != nil {
			f.fail(from.id, err)
			continue
		}
		if f.queues = append(f.queues, q); created {
			fresh = append(fresh, q)
		} else if !from.fetched {
			joined = append(joined, q)
		}
		if !from.fetched && f.records != 0 && f.bytes > 0 {
			f.answer.outcome(from.id) // A partition that is new to the session is answered even without records.
		}
		from.fetched = true
	}
	sess.rounds++
	if len(fresh)+len(joined) == 0 {
		close(loaded)
	} else {
		s.tasks.Go(func() {
			s.load(sess.key.group, fresh)
			loaded <- s.dropOutdated(sess.key.group, joined)
		})
	}
	return loaded
}

// fail keeps from the client the failures that it could not act on, and that the
// next fetch may well not meet.
func (f *fetch) fail(id metadata.PartitionID, err error) {
	f.failed = true
	if !errors.Is(err, kerr.CoordinatorNotAvailable) && !errors.Is(err, kerr.OffsetNotAvailable) {
		f.answer.outcome(id).FetchErr = err
	}
}

// look acquires what there is, and reports whether to answer. Before the last look,
// it acquires nothing unless MinBytes are there.
func (f *fetch) look(last bool) bool {
	if !last && f.req.MinBytes > 1 && !f.hasMinBytes() {
		return false
	}
	var changes saving
	for _, q := range f.queues {
		if f.records <= 0 || f.delivered && f.bytes <= 0 {
			break
		}
		item, err := f.acquire(q)
		if changes.add(q, item); err != nil {
			f.fail(q.key.ID, err)
		}
	}
	if len(changes.items) > 0 {
		f.service.spawn(func() { changes.save(f.service.life) })
	}
	return last || f.delivered || f.failed
}

func (f *fetch) hasMinBytes() bool {
	missing := int64(min(int(f.req.MinBytes), f.bytes))
	return slices.ContainsFunc(f.queues, func(q *queue) bool {
		size, enough := f.measure(q)
		missing -= size
		return enough || missing <= 0
	})
}
