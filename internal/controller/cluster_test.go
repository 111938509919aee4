package controller

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

const (
	clusterID = "test-cluster"
	// subject is the topic of scenarios, which follow its partition 0.
	subject = "t"
)

// A cluster drives a Controller as its node would, and plays the brokers.
type cluster struct {
	t *testing.T
	Input
	controller *Controller
	node       *config.Node
	random     *rand.ChaCha8
	folders    map[int32][][16]byte
	racks      map[int32]string
	written    int // records so far
}

// newCluster starts brokers 1 to n. Settings are "key=value".
func newCluster(t *testing.T, n int32, settings ...string) *cluster {
	t.Helper()
	node, _, err := config.NewNode(pairs(settings))
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{
		t:       t,
		Input:   Input{Image: metadata.Empty(), Settings: node.Broker(nil, nil), Now: time.Unix(1e9, 0)},
		node:    node,
		random:  rand.NewChaCha8([32]byte{}),
		folders: make(map[int32][][16]byte),
		racks:   make(map[int32]string),
	}
	c.failOver()
	c.apply(Bootstrap(clusterID))
	for id := range n {
		c.start(id + 1)
	}
	return c
}

// replicated returns brokers 1 to 4 with the subject on 1, 2 and 3.
func replicated(t *testing.T, topicSettings ...string) *cluster {
	t.Helper()
	c := newCluster(t, 4)
	c.succeed(creation(configured(assigned(subject, []int32{1, 2, 3}), topicSettings...)))
	return c
}

func pairs(settings []string) map[string]string {
	values := make(map[string]string)
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		values[key] = value
	}
	return values
}

func (c *cluster) failOver() { c.controller = New(c.random, c.Now) }

func (c *cluster) apply(records []metadata.Record) {
	c.t.Helper()
	if len(records) == 0 {
		return
	}
	image, err := c.Image.Apply(c.Image.Index()+1, records)
	if err != nil {
		c.t.Fatal(err)
	}
	if image.ConfigsChanged(c.Image) {
		c.Settings = c.node.Broker(image.ClusterConfigs(), image.BrokerConfigs(c.node.ID))
	}
	c.Image = image
	c.written += len(records)
}

func (c *cluster) do(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	decision := c.controller.Handle(c.Input, req)
	if decision.Fault != nil {
		c.t.Fatal(decision.Fault)
	}
	c.apply(decision.Records)
	return decision.Response
}

func (c *cluster) succeed(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	resp := c.do(req)
	for _, code := range codes(resp) {
		if code != 0 {
			c.t.Fatalf("%T failed: %v", req, kerr.ErrorForCode(code))
		}
	}
	return resp
}

func (c *cluster) refuse(req kmsg.Request, want *kerr.Error) {
	c.t.Helper()
	if got := codes(c.do(req)); len(got) == 0 || got[0] != want.Code {
		c.t.Fatalf("%T gave codes %v, want %s", req, got, want.Message)
	}
}

func (c *cluster) tick() time.Time {
	c.t.Helper()
	records, next := c.controller.Tick(c.Input)
	c.apply(records)
	return next
}

// pass lets time go by, with heartbeats from the given brokers alone.
func (c *cluster) pass(d time.Duration, alive ...int32) {
	c.t.Helper()
	for end := c.Now.Add(d); c.Now.Before(end); {
		c.Now = c.Now.Add(100 * time.Millisecond)
		for _, id := range alive {
			c.succeed(c.heartbeat(id))
		}
		c.tick()
	}
}

func (c *cluster) newID() (id [16]byte) {
	_, _ = c.random.Read(id[:])
	return id
}

// registration is that of a new run after a crash.
func (c *cluster) registration(id int32) *kmsg.BrokerRegistrationRequest {
	if c.folders[id] == nil {
		c.folders[id] = [][16]byte{c.newID(), c.newID()}
	}
	req := &kmsg.BrokerRegistrationRequest{
		BrokerID: id, ClusterID: clusterID, IncarnationID: c.newID(), LogDirs: c.folders[id], PreviousBrokerEpoch: -1,
	}
	if rack, found := c.racks[id]; found {
		req.Rack = &rack
	}
	return req
}

func (c *cluster) epoch(id int32) int64 { return c.Image.Broker(id).Epoch }

func (c *cluster) heartbeat(id int32) *kmsg.BrokerHeartbeatRequest {
	return &kmsg.BrokerHeartbeatRequest{BrokerID: id, BrokerEpoch: c.epoch(id), CurrentMetadataOffset: int64(c.Image.Index())}
}

// start brings brokers up for the first time, or after a crash.
func (c *cluster) start(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.succeed(c.registration(id))
		c.succeed(c.heartbeat(id))
	}
}

func (c *cluster) startAfterCleanStop(id int32) {
	c.t.Helper()
	req := c.registration(id)
	req.PreviousBrokerEpoch = c.epoch(id)
	c.succeed(req)
	c.succeed(c.heartbeat(id))
}

func (c *cluster) startOnNewDisks(id int32) {
	c.t.Helper()
	delete(c.folders, id)
	c.start(id)
}

func (c *cluster) kill(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		c.apply(c.controller.BrokerGone(c.Input, id, c.epoch(id)))
	}
}

// proveAlive is what a broker does that was wrongly taken for dead.
func (c *cluster) proveAlive(id int32) {
	c.t.Helper()
	c.succeed(c.heartbeat(id))
	c.succeed(c.heartbeat(id))
}

// askToLeave reports whether the broker may stop now.
func (c *cluster) askToLeave(id int32) bool {
	c.t.Helper()
	req := c.heartbeat(id)
	req.WantShutdown = true
	return c.succeed(req).(*kmsg.BrokerHeartbeatResponse).ShouldShutdown
}

func (c *cluster) partition() *metadata.Partition { return c.Image.Topic(subject).Partitions[0] }

// proposal is the leader's request for an ISR, from the present state.
func (c *cluster) proposal(isr ...int32) *kmsg.AlterPartitionRequest {
	p := c.partition()
	proposal := kmsg.AlterPartitionRequestTopicPartition{LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch}
	for _, id := range isr {
		proposal.NewEpochISR = append(proposal.NewEpochISR, kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: id, BrokerEpoch: c.epoch(id)})
	}
	return &kmsg.AlterPartitionRequest{Version: 3, BrokerID: p.Leader, BrokerEpoch: c.epoch(p.Leader), Topics: []kmsg.AlterPartitionRequestTopic{
		{TopicID: c.Image.Topic(subject).ID, Partitions: []kmsg.AlterPartitionRequestTopicPartition{proposal}},
	}}
}

func (c *cluster) report(id int32, r peer.ReplicaReport) *peer.ReplicaReportRequest {
	r.TopicID, r.LeaderEpoch = c.Image.Topic(subject).ID, c.partition().LeaderEpoch
	return &peer.ReplicaReportRequest{BrokerID: id, BrokerEpoch: c.epoch(id), Replicas: []peer.ReplicaReport{r}}
}

func (c *cluster) reportEnd(id, recordEpoch int32, offset int64) {
	c.t.Helper()
	c.succeed(c.report(id, peer.ReplicaReport{LastRecordEpoch: recordEpoch, EndOffset: offset}))
}

func (c *cluster) failDisk(id int32) {
	c.t.Helper()
	c.succeed(c.report(id, peer.ReplicaReport{Failed: true}))
}

// expect checks the subject's leader and the lists that are not empty.
func (c *cluster) expect(want string) {
	c.t.Helper()
	if got := describe(c.partition()); got != want {
		c.t.Fatalf("the partition has\n\t%s, want\n\t%s", got, want)
	}
}

func describe(p *metadata.Partition) string {
	parts := []string{strings.Replace(fmt.Sprint("leader ", p.Leader), "leader -1", "no leader", 1)}
	add := func(name string, ids []int32) {
		if len(ids) > 0 {
			parts = append(parts, fmt.Sprint(name, " ", ids))
		}
	}
	add("isr", p.ISR)
	add("elr", p.ELR)
	add("last known", p.LastKnownELR)
	add("offline", p.Offline)
	add("adding", p.Adding)
	add("removing", p.Removing)
	return strings.Join(parts, ", ")
}

// codes lists an answer's error codes. A failure of the whole request stands alone.
func codes(resp kmsg.Response) []int16 {
	var whole int16
	var parts []int16
	switch r := resp.(type) {
	case *kmsg.CreateTopicsResponse:
		return each(r.Topics, func(t kmsg.CreateTopicsResponseTopic) int16 { return t.ErrorCode })
	case *kmsg.CreatePartitionsResponse:
		return each(r.Topics, func(t kmsg.CreatePartitionsResponseTopic) int16 { return t.ErrorCode })
	case *kmsg.DeleteTopicsResponse:
		return each(r.Topics, func(t kmsg.DeleteTopicsResponseTopic) int16 { return t.ErrorCode })
	case *kmsg.AlterConfigsResponse:
		return each(r.Resources, func(r kmsg.AlterConfigsResponseResource) int16 { return r.ErrorCode })
	case *kmsg.IncrementalAlterConfigsResponse:
		return each(r.Resources, func(r kmsg.IncrementalAlterConfigsResponseResource) int16 { return r.ErrorCode })
	case *kmsg.ElectLeadersResponse:
		whole = r.ErrorCode
		for _, t := range r.Topics {
			parts = append(parts, each(t.Partitions, func(p kmsg.ElectLeadersResponseTopicPartition) int16 { return p.ErrorCode })...)
		}
	case *kmsg.AlterPartitionAssignmentsResponse:
		whole = r.ErrorCode
		for _, t := range r.Topics {
			parts = append(parts, each(t.Partitions, func(p kmsg.AlterPartitionAssignmentsResponseTopicPartition) int16 { return p.ErrorCode })...)
		}
	case *kmsg.AlterPartitionResponse:
		whole = r.ErrorCode
		for _, t := range r.Topics {
			parts = append(parts, each(t.Partitions, func(p kmsg.AlterPartitionResponseTopicPartition) int16 { return p.ErrorCode })...)
		}
	case *kmsg.CreateACLsResponse:
		return each(r.Results, func(r kmsg.CreateACLsResponseResult) int16 { return r.ErrorCode })
	case *kmsg.DeleteACLsResponse:
		return each(r.Results, func(r kmsg.DeleteACLsResponseResult) int16 { return r.ErrorCode })
	case *kmsg.AlterUserSCRAMCredentialsResponse:
		return each(r.Results, func(r kmsg.AlterUserSCRAMCredentialsResponseResult) int16 { return r.ErrorCode })
	case *kmsg.AlterClientQuotasResponse:
		return each(r.Entries, func(e kmsg.AlterClientQuotasResponseEntry) int16 { return e.ErrorCode })
	case *peer.TokenResponse:
		whole = r.ErrorCode
	case *kmsg.UpdateFeaturesResponse:
		whole = r.ErrorCode
	case *kmsg.ListPartitionReassignmentsResponse:
		whole = r.ErrorCode
	case *kmsg.UnregisterBrokerResponse:
		whole = r.ErrorCode
	case *kmsg.BrokerRegistrationResponse:
		whole = r.ErrorCode
	case *kmsg.BrokerHeartbeatResponse:
		whole = r.ErrorCode
	case *kmsg.AllocateProducerIDsResponse:
		whole = r.ErrorCode
	case *peer.ReplicaReportResponse:
		whole = r.ErrorCode
	default:
		panic(fmt.Sprintf("unexpected answer %T", resp))
	}
	if whole != 0 || len(parts) == 0 {
		return []int16{whole}
	}
	return parts
}
