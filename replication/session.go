package replication

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

const (
	fetchVersion = 18
	// refreshInterval is how often a session looks at logs that got no answer, whose
	// own retention and compaction may have moved them, and at a closed throttle.
	refreshInterval = time.Second
)

// session is a follower's side of an incremental fetch session: a request names only
// the partitions whose position changed. It belongs to a fetcher's goroutine.
type session struct {
	manager     *Manager
	id, epoch   int32 // epoch 0 asks for a new session in place of id
	refreshedAt time.Time

	all     map[metadata.PartitionID]*followed
	touched map[*followed]struct{}            // their position may have changed
	paused  map[*followed]time.Time           // left out until then
	trims   map[*followed]time.Time           // their log start has been moving since then
	forget  map[metadata.PartitionID]struct{} // to take out of the leader's session
}

// followed is one partition in one leader epoch.
type followed struct {
	partition   *Partition
	leaderEpoch int32
	failures    int
	heard       int64 // the leader's last high watermark

	inSession bool
	sent      position
	sentHeard int64
}

func newSession(m *Manager) *session {
	return &session{
		manager: m,
		all:     map[metadata.PartitionID]*followed{},
		touched: map[*followed]struct{}{},
		paused:  map[*followed]time.Time{},
		trims:   map[*followed]time.Time{},
		forget:  map[metadata.PartitionID]struct{}{},
	}
}

// reset makes the next request a full one, whose answer leaves no partition out.
func (s *session) reset() { s.epoch = 0 }

func (s *session) change(changes map[*Partition]int32) {
	for p := range changes {
		if old := s.all[p.id]; old != nil && old.partition == p {
			s.leave(old)
			delete(s.all, p.id)
			delete(s.paused, old)
		}
	}
	for p, leaderEpoch := range changes {
		if leaderEpoch != notFollowed {
			s.all[p.id] = &followed{partition: p, leaderEpoch: leaderEpoch, heard: -1}
			s.reset()
		}
	}
}

func (s *session) leave(f *followed) {
	if f.inSession {
		f.inSession = false
		s.forget[f.partition.id] = struct{}{}
	}
	delete(s.touched, f)
	delete(s.trims, f)
}

func (s *session) pause(f *followed, until time.Time) {
	s.leave(f)
	s.paused[f] = until
}

// fail pauses one partition, so that the others go on.
func (s *session) fail(f *followed, err error, settings *config.Broker) {
	if f.failures++; f.failures == failuresToWarn {
		s.manager.options.Logger.Warn("cannot copy a partition from its leader; will keep trying",
			"topic", f.partition.topic, "partition", f.partition.id.Index, "error", err)
	}
	s.pause(f, time.Now().Add(backoff(f.failures, settings)))
}

func (s *session) untilNextRetry(now time.Time) time.Duration {
	wait := time.Duration(math.MaxInt64)
	for _, until := range s.paused {
		wait = min(wait, until.Sub(now))
	}
	for _, since := range s.trims { // a DeleteRecords may be waiting to hear of it
		wait = min(wait, time.Millisecond+now.Sub(since)/4)
	}
	return wait
}

// request returns the next request, or nil if every partition is paused.
func (s *session) request(v *view, now time.Time) *kmsg.FetchRequest {
	s.touchDue(now)
	byTopic := map[[16]byte][]kmsg.FetchRequestTopicPartition{}
	joins := false
	for f := range s.touched {
		at, notBefore, err := f.partition.position(f.leaderEpoch)
		switch {
		case err != nil:
			s.fail(f, err, v.settings)
		case notBefore.After(now):
			s.pause(f, now.Add(min(notBefore.Sub(now), refreshInterval)))
		case s.epoch == 0 || !f.inSession || at != f.sent || f.heard != f.sentHeard:
			joins = joins || !f.inSession
			f.inSession, f.sent, f.sentHeard = true, at, f.heard
			s.noteTrim(f, now)
			delete(s.forget, f.partition.id)
			byTopic[f.partition.id.TopicID] = append(byTopic[f.partition.id.TopicID], f.request(v.settings))
		}
	}
	clear(s.touched)
	if len(s.paused) == len(s.all) {
		return nil
	}

	req := s.newRequest(v)
	for id, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{TopicID: id, Partitions: partitions})
	}
	// A leader holds the news that it lacks a topic until the poll ends, so a request
	// that brings in a partition does not wait.
	if !joins {
		wait := max(0, min(v.settings.ReplicaFetchWaitMax, s.untilNextRetry(now)))
		req.MaxWaitMillis = int32((wait + time.Millisecond - 1) / time.Millisecond)
	}
	return req
}

func (s *session) noteTrim(f *followed, now time.Time) {
	if _, known := s.trims[f]; f.sent.start != trimming {
		delete(s.trims, f)
	} else if !known {
		s.trims[f] = now
	}
}

func (s *session) touchDue(now time.Time) {
	for f := range s.trims {
		s.touched[f] = struct{}{}
	}
	for f, until := range s.paused {
		if !until.After(now) {
			delete(s.paused, f)
			s.touched[f] = struct{}{}
		}
	}
	if s.epoch != 0 && now.Sub(s.refreshedAt) < refreshInterval {
		return
	}
	s.refreshedAt = now
	for _, f := range s.all {
		if _, paused := s.paused[f]; !paused {
			s.touched[f] = struct{}{}
		}
	}
}

func (s *session) newRequest(v *view) *kmsg.FetchRequest {
	req := &kmsg.FetchRequest{
		Version:      fetchVersion,
		ReplicaID:    -1,
		ReplicaState: kmsg.FetchRequestReplicaState{ID: s.manager.options.NodeID, Epoch: v.brokerEpoch},
		MinBytes:     int32(v.settings.ReplicaFetchMinBytes),
		MaxBytes:     int32(v.settings.ReplicaFetchResponseMaxBytes),
		SessionID:    s.id,
		SessionEpoch: s.epoch,
	}
	if s.epoch != 0 {
		for id := range s.forget {
			req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{TopicID: id.TopicID, Partitions: []int32{id.Index}})
		}
	}
	clear(s.forget)
	return req
}

func (f *followed) request(settings *config.Broker) kmsg.FetchRequestTopicPartition {
	p := kmsg.FetchRequestTopicPartition{
		Partition:          f.partition.id.Index,
		CurrentLeaderEpoch: f.leaderEpoch,
		FetchOffset:        f.sent.end,
		LastFetchedEpoch:   f.sent.lastEpoch,
		LogStartOffset:     f.sent.start,
		PartitionMaxBytes:  int32(settings.ReplicaFetchMaxBytes),
		HighWatermark:      f.heard,
	}
	wire.SetCompactionOffset(&p.UnknownTags, f.sent.cleanedTo)
	return p
}

// receive applies the answer to the last request.
func (s *session) receive(resp *kmsg.FetchResponse, settings *config.Broker) error {
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	if s.id = resp.SessionID; s.id != 0 { // else the leader has no room for a session
		s.epoch = s.epoch%math.MaxInt32 + 1
	} else {
		s.reset()
	}
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			answer := &topic.Partitions[i]
			if f := s.all[metadata.PartitionID{TopicID: topic.TopicID, Index: answer.Partition}]; f != nil && f.inSession {
				s.apply(f, answer, settings)
			}
		}
	}
	return nil
}

func (s *session) apply(f *followed, answer *kmsg.FetchResponseTopicPartition, settings *config.Broker) {
	cut, err := f.partition.replicate(f.leaderEpoch, answer)
	if err != nil {
		s.fail(f, err, settings)
		return
	}
	f.failures = 0
	s.touched[f] = struct{}{}
	if cut {
		s.reset() // or the leader would not repeat the bounds that went unused
	} else {
		f.heard = answer.HighWatermark
	}
}
