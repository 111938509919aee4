package controller

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

// An inertCase is a request that changes nothing, and Kafka 4.4's codes for it,
// in any order. The cluster has broker 1 and topic "a.b" with two partitions.
type inertCase struct {
	name string
	req  kmsg.Request
	want []int16
}

func inert(name string, req kmsg.Request, want ...int16) inertCase { return inertCase{name, req, want} }

func creationCases() []inertCase {
	one := []int32{1}
	change := func(topic newTopic, f func(*newTopic)) kmsg.Request { return creation(*altered(&topic, f)) }
	dry := func(topics ...newTopic) *kmsg.CreateTopicsRequest {
		return altered(creation(topics...), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true })
	}
	return []inertCase{
		inert("illegal names", creation(sized("", 1, 1), sized(".", 1, 1), sized("..", 1, 1), sized("a/b", 1, 1), sized(strings.Repeat("x", 250), 1, 1)), 17, 17, 17, 17, 17),
		inert("longest name", dry(sized(strings.Repeat("x", 249), 1, 1)), 0),
		inert("lookalike name", creation(sized("a_b", 1, 1)), 17),
		inert("lookalikes in one request", dry(sized("c.d", 1, 1), sized("c_d", 1, 1)), 0, 0),
		inert("existing name comes before other faults", creation(configured(sized("a.b", 0, 0), "x=y")), 36),
		inert("repeated name", creation(sized("n", 1, 1), sized("n", 2, 1)), 42),
		inert("reserved name", creation(sized("__cluster_metadata", 1, 1)), 42),
		inert("bad counts", creation(sized("n", 0, 1), sized("m", -2, 1)), 37, 37),
		inert("bad factors", creation(sized("n", 1, 0), sized("m", 1, 2), sized("o", 1, -2)), 38, 38, 38),
		inert("factor comes before count", creation(sized("n", 0, 0)), 38),
		inert("count comes before too few brokers", creation(sized("n", 0, 2)), 37),
		inert("settings come before factor", creation(configured(sized("n", 1, 0), "x=y")), 40),
		inert("defaults in an old version", altered(dry(sized("n", -1, -1)), func(r *kmsg.CreateTopicsRequest) { r.Version = 2 }), 0),
		inert("assignment with a count", change(assigned("n", one), func(t *newTopic) { t.NumPartitions = 1 }), 42),
		inert("assignment with a factor", change(assigned("n", one), func(t *newTopic) { t.ReplicationFactor = 1 }), 42),
		inert("bad assignments", creation(assigned("n", []int32{7}), assigned("m", []int32{1, 1}), assigned("o", one, []int32{})), 39, 39, 39),
		inert("assignment from 1", change(assigned("n", one), func(t *newTopic) { t.ReplicaAssignment[0].Partition = 1 }), 39),
		inert("partition assigned twice", change(assigned("n", one, one), func(t *newTopic) { t.ReplicaAssignment[1].Partition = 0 }), 39),
		inert("bad settings", creation(configured(sized("n", 1, 1), "x=y"), configured(sized("m", 1, 1), "retention.ms=x"), configured(sized("o", 1, 1), "retention.ms")), 40, 40, 40),
		inert("the last of a repeated setting counts", dry(configured(sized("n", 1, 1), "retention.ms=x", "retention.ms=5")), 0),
		inert("too many partitions", creation(sized("n", 6000, 1), sized("m", 4001, 1), sized("a/b", 0, 0)), 44, 44, 44),
		inert("the most partitions", dry(sized("n", 9999, 1)), 0),
		inert("the topic counts as well", dry(sized("n", 10_000, 1)), 44),
		inert("its settings count as well", dry(configured(sized("n", 9999, 1), "retention.ms=1")), 44),
		inert("counts that overflow", creation(sized("n", 1<<31-1, 1), sized("m", 1<<31-1, 1), sized("o", 3, 1)), 44, 44, 44),
	}
}

func growthAndDeletionCases() []inertCase {
	return []inertCase{
		inert("same count", growth(grown("a.b", 2)), 37),
		inert("lower count", growth(grown("a.b", -1)), 37),
		inert("growing unknown topics", growth(grown("n", 3), grown("a/b", 3)), 3, 3),
		inert("growing twice", growth(grown("a.b", 3), grown("a.b", 4)), 42),
		inert("too few assignments", growth(grown("a.b", 4, []int32{1})), 39),
		inert("empty assignments", altered(growth(grown("a.b", 3)), func(r *kmsg.CreatePartitionsRequest) {
			r.Topics[0].Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{}
		}), 39),
		inert("growing onto an unknown broker", growth(grown("a.b", 3, []int32{7})), 39),
		inert("growing too much", growth(grown("a.b", 10_003), grown("n", 1)), 44, 44),
		inert("growing an unknown topic too much", growth(grown("n", 10_003)), 3),
		inert("validating growth", altered(growth(grown("a.b", 3)), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }), 0),

		inert("deleting unknown names", deletionByName("n", "", "a/b", "__cluster_metadata"), 3, 3, 3, 3),
		inert("deleting twice", deletionByName("a.b", "a.b", "a.b"), 42),
		inert("deleting an unknown id", deletion(doomed{TopicID: [16]byte{9}}), 100),
		inert("deleting an id twice", deletion(doomed{TopicID: [16]byte{9}}, doomed{TopicID: [16]byte{9}}), 42),
		inert("deleting by neither or both", deletion(doomed{}, doomed{Topic: new("a.b"), TopicID: [16]byte{9}}), 42, 42),
	}
}

func configCases() []inertCase {
	return []inertCase{
		inert("unknown topic", edit(ofTopic, "n", opSet, "retention.ms=1"), 3),
		inert("bad value comes before unknown topic", edit(ofTopic, "n", opSet, "retention.ms=x"), 40),
		inert("empty topic name", edit(ofTopic, "", opSet, "retention.ms=1"), 42),
		inert("illegal topic name", edit(ofTopic, "a/b", opSet, "retention.ms=1"), 17),
		inert("unknown key", edit(ofTopic, "a.b", opSet, "x=y"), 40),
		inert("deleting an unknown key", edit(ofTopic, "a.b", opDelete, "x"), 0),
		inert("repeated key", edit(ofTopic, "a.b", opSet, "retention.ms=1", "retention.ms=2"), 42),
		inert("null value", edit(ofTopic, "a.b", opSet, "retention.ms"), 42),
		inert("appending to a number", edit(ofTopic, "a.b", opAppend, "retention.ms=1"), 40),
		inert("appending a bad item", edit(ofTopic, "a.b", opAppend, "cleanup.policy=x"), 40),
		inert("unknown operation on a broker", edit(ofBroker, "1", 9, "log.retention.ms=1"), 42),
		inert("unknown operation after another fault", altered(edit(ofBroker, "", opAppend, "unknown=5", "log.retention.ms=1"), func(r *kmsg.IncrementalAlterConfigsRequest) {
			r.Resources[0].Configs[1].Op = -1
		}), 42),
		inert("repeated resource", altered(edit(ofTopic, "a.b", opSet, "retention.ms=1"), func(r *kmsg.IncrementalAlterConfigsRequest) {
			r.Resources = append(r.Resources, r.Resources[0])
		}), 42, 42),
		inert("validating an edit", altered(edit(ofTopic, "a.b", opSet, "retention.ms=1"), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }), 0),
		inert("unknown resource type", edit(99, "x", opSet, "x=y"), 42),
		inert("unknown broker", edit(ofBroker, "7", opSet, "log.retention.ms=1"), 42),
		inert("broker -1", edit(ofBroker, "-1", opSet, "log.retention.ms=1"), 42),
		inert("broker name", edit(ofBroker, "x", opSet, "log.retention.ms=1"), 42),
		inert("read-only broker key", edit(ofBroker, "1", opSet, "node.id=2"), 42),
		inert("one broker's minimum ISR", edit(ofBroker, "1", opSet, "min.insync.replicas=2"), 40),
		inert("deleting one broker's minimum ISR", edit(ofBroker, "1", opDelete, "min.insync.replicas"), 40),
		inert("deleting the cluster's minimum ISR", edit(ofBroker, "", opDelete, "min.insync.replicas"), 40),
		inert("replacing without the cluster's minimum ISR", replacement(ofBroker, "", "log.retention.ms=100000000"), 40),
		inert("replacing with a null", replacement(ofTopic, "a.b", "retention.ms"), 42),
		inert("replacing with a repeated key", replacement(ofTopic, "a.b", "retention.ms=1", "retention.ms=1"), 42),
		inert("replacing on an unknown topic", replacement(ofTopic, "n"), 3),
		inert("replacing loggers", replacement(kmsg.ConfigResourceTypeBrokerLogger, "1", "root=INFO"), 42),
		inert("validating a replacement", altered(replacement(ofTopic, "a.b", "retention.ms=1"), func(r *kmsg.AlterConfigsRequest) { r.ValidateOnly = true }), 0),
	}
}

func partitionCases() []inertCase {
	return []inertCase{
		inert("preferred election", election(preferredElection, "a.b", 0, 2, -1), 84, 3, 3),
		inert("unclean election", election(uncleanElection, "a.b", 0), 84),
		inert("election in an unknown topic", election(preferredElection, "n", 0), 3),
		inert("unknown election type", election(2, "a.b", 0), 42),
		inert("election everywhere", &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: 10_000}, 0),
		inert("moving an unknown topic", move("n", 1), 3),
		inert("moving to an unknown broker", move("a.b", 7), 39),
		inert("moving to a broker twice", move("a.b", 1, 1), 39),
		inert("moving to no broker", move("a.b", []int32{}...), 39),
		inert("moving nowhere new", move("a.b", 1), 0),
		inert("cancelling no move", move("a.b"), 85),
		inert("unregistering an unknown broker", &kmsg.UnregisterBrokerRequest{BrokerID: 7}, 102),
	}
}

func inertCases() []inertCase {
	return slices.Concat(creationCases(), growthAndDeletionCases(), configCases(), partitionCases())
}

func TestRefusedAndValidatedRequestsChangeNothing(t *testing.T) {
	for _, tc := range inertCases() {
		t.Run(tc.name, func(t *testing.T) {
			c := newCluster(t, 1)
			c.succeed(creation(sized("a.b", 2, 1)))
			before := c.written
			resp := c.do(tc.req)
			if got := codes(resp); !slices.Equal(got, tc.want) {
				t.Errorf("codes %v, want %v", got, tc.want)
			}
			if resp.GetVersion() != tc.req.GetVersion() {
				t.Errorf("version %d, want %d", resp.GetVersion(), tc.req.GetVersion())
			}
			if c.written != before {
				t.Errorf("wrote %d records", c.written-before)
			}
		})
	}
}

func TestRefusalCarriesTheCodeEverywhere(t *testing.T) {
	requests := []kmsg.Request{
		new(kmsg.ListPartitionReassignmentsRequest), new(kmsg.BrokerRegistrationRequest), new(kmsg.BrokerHeartbeatRequest),
		new(kmsg.AlterPartitionRequest), new(kmsg.AllocateProducerIDsRequest), new(peer.ReplicaReportRequest),
	}
	for _, tc := range inertCases() {
		requests = append(requests, tc.req)
	}
	for _, req := range requests {
		resp := Refusal(req, kerr.RequestTimedOut)
		if got := slices.Compact(codes(resp)); !slices.Equal(got, []int16{kerr.RequestTimedOut.Code}) {
			t.Errorf("%T: codes %v", req, got)
		}
		if resp.Key() != req.Key() || resp.GetVersion() != req.GetVersion() {
			t.Errorf("%T v%d is answered by %T v%d", req, req.GetVersion(), resp, resp.GetVersion())
		}
	}
}

func TestAnAPIThatIsNotServedChangesNothing(t *testing.T) {
	c := newCluster(t, 1)
	if d := c.controller.Handle(c.Input, new(kmsg.ProduceRequest)); len(d.Records) > 0 || d.Response.Key() != kmsg.Produce.Int16() {
		t.Errorf("decision %+v", d)
	}
}
