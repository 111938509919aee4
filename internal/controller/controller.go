// Package controller makes the cluster's decisions: given the metadata image
// and a request, or the passing of time, it returns the records to commit and
// the answer to send once they are committed.
//
// It does no I/O and has no goroutine, clock or lock. One goroutine calls a
// Controller, each time with an image that holds all its earlier records.
package controller

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

// Controller serves one term of leadership. It holds only what a successor can
// do without or work out again.
type Controller struct {
	random  io.Reader
	started time.Time

	awake    time.Time // of the latest call
	sessions map[int32]*session

	census     census
	settings   *config.Broker // under which leaderless partitions were last tried
	rebalanced time.Time
	swept      time.Time // when expired tokens were last removed
}

// Input is the state that a decision starts from.
type Input struct {
	Image    *metadata.Image
	Settings *config.Broker // with the image's dynamic settings applied
	Now      time.Time
	// Controllers are the members of the quorum, with a vote or without.
	Controllers []peer.Member
	// FirstEpoch is the leader epoch of new partitions.
	FirstEpoch int32
	// TakeTopicID, if set, may give the id for a topic that is being created.
	TakeTopicID func(name string) (id [16]byte, found bool)
}

// Decision is one atomic batch of records, and the answer that they justify.
type Decision struct {
	Records  []metadata.Record
	Response kmsg.Response
	// Fault is a bug that the request met. Response then refuses the request,
	// and the Controller should be replaced.
	Fault error
}

// New returns a controller whose term begins now. Topic ids come from random.
func New(random io.Reader, now time.Time) *Controller {
	return &Controller{
		random:     random,
		started:    now,
		awake:      now,
		sessions:   make(map[int32]*session),
		census:     newCensus(),
		rebalanced: now,
		swept:      now,
	}
}

// Bootstrap returns a new cluster's first records.
func Bootstrap(clusterID string) []metadata.Record {
	records := []metadata.Record{metadata.ClusterRecord{ID: clusterID}}
	for _, f := range metadata.Features() {
		records = append(records, metadata.FeatureRecord{Name: f.Name, Level: f.MaxLevel})
	}
	return records
}

// Handle decides a request, as it came from a client or a broker. The answer
// has the request's version.
//
// A request is sent again to each new controller, and its records go to every
// node at every start, so a bug that it meets must cost only that request.
func (c *Controller) Handle(in Input, req kmsg.Request) (decision Decision) {
	defer func() {
		if cause := recover(); cause != nil {
			decision = faulty(req, fmt.Errorf("%v\n%s", cause, debug.Stack()))
		}
	}()
	b := c.begin(in)
	resp, err := b.handle(req)
	if err != nil {
		return Decision{Response: Refusal(req, err)}
	}
	if len(b.records) > 0 {
		if _, err := in.Image.Apply(in.Image.Index()+1, b.records); err != nil {
			return faulty(req, err)
		}
	}
	resp.SetVersion(req.GetVersion())
	return Decision{Records: b.records, Response: resp}
}

func faulty(req kmsg.Request, fault error) Decision {
	return Decision{Response: Refusal(req, errors.New("the controller met a fault of its own, and changed nothing; see its log")), Fault: fault}
}

func (b *batch) handle(req kmsg.Request) (kmsg.Response, error) {
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		return b.createTopics(req)
	case *kmsg.CreatePartitionsRequest:
		return b.createPartitions(req)
	case *kmsg.DeleteTopicsRequest:
		return b.deleteTopics(req)
	case *kmsg.AlterConfigsRequest:
		return b.replaceConfigs(req), nil
	case *kmsg.IncrementalAlterConfigsRequest:
		return b.editConfigs(req), nil
	case *kmsg.ElectLeadersRequest:
		return b.electLeaders(req)
	case *kmsg.AlterPartitionAssignmentsRequest:
		return b.alterReassignments(req), nil
	case *kmsg.ListPartitionReassignmentsRequest:
		return listReassignments(b.Image, req), nil
	case *kmsg.UpdateFeaturesRequest:
		return b.updateFeatures(req)
	case *kmsg.CreateACLsRequest:
		return b.createACLs(req)
	case *kmsg.DeleteACLsRequest:
		return b.deleteACLs(req)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		return b.alterScram(req), nil
	case *kmsg.AlterClientQuotasRequest:
		return b.alterQuotas(req), nil
	case *peer.TokenRequest:
		return b.changeToken(req)
	case *kmsg.BrokerRegistrationRequest:
		return b.register(req)
	case *kmsg.BrokerHeartbeatRequest:
		return b.heartbeat(req)
	case *kmsg.UnregisterBrokerRequest:
		return b.unregister(req)
	case *kmsg.AlterPartitionRequest:
		return b.alterPartitions(req)
	case *kmsg.AllocateProducerIDsRequest:
		return b.allocateProducerIDs(req)
	case *peer.ReplicaReportRequest:
		return b.takeReports(req)
	}
	return nil, wire.Errorf(kerr.InvalidRequest, "the controller does not serve API %d", req.Key())
}

// Tick does what is due by now: it fences silent brokers, holds the unclean
// elections that new settings allow, returns leaderships to preferred replicas,
// and removes expired tokens. Call it at next, unless that is zero, and after
// any other call.
func (c *Controller) Tick(in Input) (records []metadata.Record, next time.Time) {
	b := c.begin(in)
	// A lone broker has nobody to hand over to, so it needs no timer.
	if len(in.Image.Brokers()) > 1 {
		next = b.expireSessions()
		if in.Settings.AutoLeaderRebalance {
			next = earlier(next, b.rebalanceLeaders())
		}
	}
	if in.Image.TokenCount() > 0 {
		sweep := b.sweepTokens()
		next = earlier(cmp.Or(next, sweep), sweep)
	}
	if c.settings != in.Settings {
		c.settings = in.Settings
		b.revisit(func(p *metadata.Partition) bool { return p.Leader == metadata.NoLeader }, nil)
	}
	return b.records, next
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
