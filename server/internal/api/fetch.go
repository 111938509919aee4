package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/fetchsession"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

const readCommitted = 1

func (b *Broker) fetch(ctx context.Context, call *session.Request, req *kmsg.FetchRequest) session.Reply {
	if hasLaterTags(req) {
		return session.Reply{Close: fmt.Errorf("a Fetch v%d has a tagged field of a later version", req.Version)}
	}
	view := b.Views.View()
	options := fetchOptions(req, min(view.Settings.FetchMaxBytes, call.Usage.MaxFetch()))
	caller := b.Access.Caller(call.Client)
	owner := fetchsession.Owner{Principal: call.Client.Principal}
	owner.Follower = options.ReplicaID >= 0 && caller.Check(guard.ClusterAction, guard.Cluster, "") == nil
	round, err := b.fetchSessions.Begin(req, owner, view.Settings.MaxIncrementalFetchSessionCacheSlots)
	resp := &wire.FetchResponse{Version: req.Version, ErrorCode: wire.ErrorCode(err), SessionID: round.SessionID}

	answers := make([]wire.FetchPartition, len(round.Partitions))
	targets := make([]replication.FetchTarget, 0, len(round.Partitions))
	for i := range round.Partitions {
		position := &round.Partitions[i]
		ref := topicRef{position.Topic.Name, position.Topic.ID, req.Version >= 13}
		target, err := fetchTarget(view.Image, ref, position)
		switch {
		case owner.Follower:
		case options.ReplicaID >= 0:
			err = kerr.TopicAuthorizationFailed
		case call.TopicFault != nil && call.TopicFault(ref.name, ref.id) != nil:
			err, options.MaxWait = call.TopicFault(ref.name, ref.id), 0 // as after a failed read
		default:
			err = cmp.Or(ref.check(caller, guard.Read, view.Image), err)
		}
		if err != nil {
			answers[i] = failedFetch(position.Target.ID.Index, err)
		} else {
			targets = append(targets, target)
		}
	}
	if round.Resumes() {
		targets, answers = round.Resume(ctx, options)
		resp.Brokers = b.explainFetchErrors(call, targets, answers)
	} else if len(targets) > 0 {
		read := round.Read(ctx, b.Replicas, options, targets)
		resp.Brokers = b.explainFetchErrors(call, targets, read)
		for i := range answers {
			if answers[i].ErrorCode == 0 {
				answers[i], read = read[0], read[1:]
			}
		}
	}
	if call.Usage == nil || call.Usage.ThrottleMillis() == 0 && call.Usage.TryFetch(fetchedBytes(answers)) {
		resp.Topics = round.Finish(answers)
	} else {
		resp.SessionID, resp.Brokers = round.Withhold(answers), nil
	}
	if options.ReplicaID >= 0 {
		resp.Brokers = nil // A broker knows where the others are.
	}
	resp.ThrottleMillis = call.Usage.ThrottleMillis()
	b.countFetched(call, view.Image, resp, owner.Follower)
	return session.Reply{Response: wire.EncodeFetchResponse(call.Header.CorrelationID, resp)}
}

// hasLaterTags finds what kmsg reads in any version, and Kafka refuses before the one that brought it.
func hasLaterTags(req *kmsg.FetchRequest) bool {
	if req.Version < 12 || req.Version >= 18 {
		return false
	}
	for _, t := range req.Topics {
		for i := range t.Partitions {
			if p := &t.Partitions[i]; p.HighWatermark != math.MaxInt64 || req.Version < 17 && p.ReplicaDirectoryID != [16]byte{} {
				return true
			}
		}
	}
	return req.Version < 15 && (req.ReplicaState.ID != -1 || req.ReplicaState.Epoch != -1)
}

func fetchOptions(req *kmsg.FetchRequest, brokerMaxBytes int) replication.FetchOptions {
	maxBytes := min(int(req.MaxBytes), brokerMaxBytes)
	options := replication.FetchOptions{
		ReplicaID:     req.ReplicaID,
		ReplicaEpoch:  -1,
		MaxWait:       time.Duration(req.MaxWaitMillis) * time.Millisecond,
		MinBytes:      min(int(req.MinBytes), maxBytes),
		MaxBytes:      maxBytes,
		ReadCommitted: req.IsolationLevel == readCommitted,
		Rack:          req.Rack,
		LeaderOnly:    req.Version < 11,
	}
	if req.Version >= 15 {
		options.ReplicaID, options.ReplicaEpoch = req.ReplicaState.ID, req.ReplicaState.Epoch
	}
	return options
}

func fetchTarget(image *metadata.Image, ref topicRef, position *fetchsession.Partition) (replication.FetchTarget, error) {
	target := position.Target
	topic, err := ref.resolve(image, target.ID.Index)
	if errors.Is(err, kerr.UnknownTopicOrPartition) && ref.byID {
		position.KnownAs = image.TopicByID(ref.id).Name
	} else if errors.Is(err, kerr.UnknownTopicID) && position.KnownAs != "" {
		// The topic was deleted during the session, and perhaps made again.
		if _, err = (topicRef{name: position.KnownAs}).resolve(image, target.ID.Index); err == nil {
			err = kerr.InconsistentTopicID
		}
	}
	if err != nil {
		return replication.FetchTarget{}, err
	}
	target.ID.TopicID, position.KnownAs = topic.ID, topic.Name
	return target, nil
}

func failedFetch(index int32, err error) wire.FetchPartition {
	failed := wire.FetchPartition{
		Index: index, ErrorCode: wire.ErrorCode(err),
		HighWatermark: -1, LastStableOffset: -1, LogStartOffset: -1, PreferredReadReplica: -1,
	}
	if !errors.Is(err, kerr.InconsistentTopicID) { // Kafka finds that in the read, whose failures leave the list null.
		failed.Aborted = []wire.AbortedTransaction{}
	}
	return failed
}

// explainFetchErrors words each error for the client's version, and returns
// the addresses of the leaders that it points to.
func (b *Broker) explainFetchErrors(call *session.Request, targets []replication.FetchTarget, read []wire.FetchPartition) []kmsg.FetchResponseBroker {
	var leaders redirects
	for i := range read {
		switch read[i].ErrorCode {
		case kerr.KafkaStorageError.Code:
			if call.Header.Version <= 5 {
				read[i].ErrorCode = kerr.NotLeaderForPartition.Code
			}
		case kerr.NotLeaderForPartition.Code, kerr.FencedLeaderEpoch.Code:
			if call.Header.Version < 16 {
				continue
			}
			if leader, epoch := leaders.leaderOf(b.directory(b.Control.Image(), call.Client), targets[i].ID); epoch >= 0 {
				read[i].CurrentLeader = &wire.LeaderHint{ID: leader, Epoch: epoch}
			}
		}
	}
	var brokers []kmsg.FetchResponseBroker
	for _, at := range leaders {
		brokers = append(brokers, kmsg.FetchResponseBroker{NodeID: at.id, Host: at.host, Port: at.port, Rack: at.rack})
	}
	return brokers
}
