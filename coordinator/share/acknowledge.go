package share

import (
	"cmp"
	"context"
	"maps"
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

// Answer is the outcome of a ShareFetch or a ShareAcknowledge.
type Answer struct {
	Err          error         // of the whole request
	LockDuration time.Duration // of the records that it acquired or renewed
	Partitions   []*Outcome

	byID map[metadata.PartitionID]*Outcome
}

// Outcome is one partition's part of an Answer.
type Outcome struct {
	ID               metadata.PartitionID
	FetchErr, AckErr error
	Records          wire.FileRange // for the caller to release
	Acquired         []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord

	acks []window.Ack
}

func (a *Answer) outcome(id metadata.PartitionID) *Outcome {
	o := a.byID[id]
	if o == nil {
		if a.byID == nil {
			a.byID = map[metadata.PartitionID]*Outcome{}
		}
		o = &Outcome{ID: id}
		a.byID[id], a.Partitions = o, append(a.Partitions, o)
	}
	return o
}

// mention notes a request's entry for a partition. An entry that repeats the acknowledgements so far adds nothing.
func (a *Answer) mention(id metadata.PartitionID, acks []window.Ack) {
	if len(acks) == 0 && len(a.Partitions) >= maxSessionPartitions {
		return // Such entries are tiny, and their outcomes are not.
	}
	same := func(a, b window.Ack) bool {
		return a.First == b.First && a.Last == b.Last && slices.Equal(a.Types, b.Types)
	}
	if o := a.outcome(id); !slices.EqualFunc(o.acks, acks, same) {
		o.acks = append(o.acks, acks...)
	}
}

func (a *Answer) acknowledges() bool {
	return slices.ContainsFunc(a.Partitions, func(o *Outcome) bool { return len(o.acks) > 0 })
}

func (a *Answer) keepOnlyRefusals() {
	maps.DeleteFunc(a.byID, func(_ metadata.PartitionID, o *Outcome) bool { return o.AckErr == nil })
	a.Partitions = slices.DeleteFunc(a.Partitions, func(o *Outcome) bool { return o.AckErr == nil })
}

// Acknowledge serves a ShareAcknowledge, and returns once what it changed is durable.
// The context must end when the request's connection does, and not before.
func (s *Service) Acknowledge(connection context.Context, client Client, req *kmsg.ShareAcknowledgeRequest) Answer {
	key, err := newSessionKey(client, req.GroupID, req.MemberID)
	if err != nil {
		return Answer{Err: err}
	}
	if req.ShareSessionEpoch == openingEpoch {
		return Answer{Err: wire.Errorf(kerr.InvalidShareSessionEpoch, "only a ShareFetch opens a session")}
	}
	sess, _, err := s.begin(connection, key, req.ShareSessionEpoch)
	if err != nil {
		return Answer{Err: err}
	}
	defer s.end(connection, sess, req.ShareSessionEpoch)

	d := s.view.Load().delivery(key.group)
	answer := Answer{LockDuration: d.LockDuration}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			var acks []window.Ack
			for _, b := range p.AcknowledgementBatches {
				acks = append(acks, window.Ack{First: b.FirstOffset, Last: b.LastOffset, Types: b.AcknowledgeTypes})
			}
			answer.mention(metadata.PartitionID{TopicID: t.TopicID, Index: p.Partition}, acks)
		}
	}
	s.acknowledge(connection, client, sess, d, &answer, req.IsRenewAck)
	return answer
}

// checkAcks makes the checks that need no queue, in Kafka's order.
func (s *Service) checkAcks(client Client, o *Outcome, mayRenew bool) error {
	topic, partition := s.view.Load().image.Partition(o.ID)
	if topic == nil {
		return kerr.UnknownTopicID
	}
	err := cmp.Or(window.CheckAcks(o.acks, mayRenew), client.check(o.ID))
	if err == nil && partition == nil {
		return kerr.UnknownTopicOrPartition
	}
	return err
}

func (s *Service) acknowledge(ctx context.Context, client Client, sess *session, d *config.Delivery, answer *Answer, mayRenew bool) {
	var tried bool
	var changes saving
	var waiting []*Outcome
	until := time.Now().Add(d.LockDuration)
	for _, o := range answer.Partitions {
		if o.AckErr = s.checkAcks(client, o, mayRenew); o.AckErr != nil || len(o.acks) == 0 {
			continue
		}
		tried = true
		s.mu.Lock()
		q, _, err := s.use(sess, store.Key{Group: sess.key.group, ID: o.ID}, false)
		s.mu.Unlock()
		if o.AckErr = err; err != nil {
			continue
		}
		// Even offsets that the window has left behind may not be saved yet.
		item, err := q.edit(d, func(w *window.Window) (bool, error) {
			return slices.ContainsFunc(o.acks, settles), w.Acknowledge(sess.holder, o.acks, until)
		})
		if o.AckErr = err; item != nil {
			changes.add(q, item)
			waiting = append(waiting, o)
		}
	}
	if !tried { // Kafka answers an entry without acknowledgements only beside one that has some.
		answer.keepOnlyRefusals()
	}
	changes.save(ctx)
	for i, o := range waiting {
		o.AckErr = changes.items[i].Err
	}
}

func settles(a window.Ack) bool {
	return slices.ContainsFunc(a.Types, func(kind int8) bool { return kind != window.Renew })
}
