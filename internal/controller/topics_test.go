package controller

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCreationReportsDefaultsAndEffectiveSettings(t *testing.T) {
	c := newCluster(t, 3, "num.partitions=4", "default.replication.factor=2", "min.insync.replicas=2")
	resp := c.succeed(creation(configured(sized(subject, -1, -1), "retention.ms= 5"))).(*kmsg.CreateTopicsResponse)

	answer, topic := resp.Topics[0], c.Image.Topic(subject)
	if answer.TopicID != topic.ID || answer.NumPartitions != 4 || answer.ReplicationFactor != 2 || len(topic.Partitions) != 4 {
		t.Errorf("answer %+v for topic %+v", answer, topic)
	}
	got := make(map[string]string)
	for _, e := range answer.Configs {
		got[e.Name] = fmt.Sprintf("%q from %d", *e.Value, e.Source)
	}
	for name, want := range map[string]string{"retention.ms": `" 5" from 1`, "min.insync.replicas": `"2" from 3`, "cleanup.policy": `"delete" from 5`} {
		if got[name] != want {
			t.Errorf("%s is %s, want %s", name, got[name], want)
		}
	}
}

func TestOneBadTopicDoesNotStopTheOthers(t *testing.T) {
	c := newCluster(t, 1)
	got := codes(c.do(creation(sized("a", 1, 1), sized("b", 1, 9), sized("c", 1, 1))))
	if !slices.Equal(got, []int16{0, 38, 0}) || c.Image.Topic("a") == nil || c.Image.Topic("b") != nil || c.Image.Topic("c") == nil {
		t.Errorf("codes %v", got)
	}
}

func TestDeletionFreesTheNameAndItsLookalikes(t *testing.T) {
	c := newCluster(t, 1)
	c.succeed(creation(configured(sized("a.b", 1, 1), "retention.ms=5")))
	first := c.Image.Topic("a.b").ID
	c.refuse(creation(sized("a_b", 1, 1)), kerr.InvalidTopicException)

	answer := c.succeed(deletion(doomed{TopicID: first})).(*kmsg.DeleteTopicsResponse).Topics[0]
	if *answer.Topic != "a.b" || answer.TopicID != first {
		t.Errorf("answer %+v", answer)
	}
	c.succeed(creation(sized("a_b", 1, 1)))
	c.succeed(deletionByName("a_b"))
	c.succeed(creation(sized("a.b", 1, 1)))
	if again := c.Image.Topic("a.b"); again.ID == first || len(again.Configs) != 0 {
		t.Errorf("the new topic inherited from the old: %+v", again)
	}
}

func TestATopicGivenByNameAndByIDIsKept(t *testing.T) {
	c := replicated(t)
	got := codes(c.do(deletion(doomed{TopicID: c.Image.Topic(subject).ID}, doomed{Topic: new(subject)})))
	if !slices.Equal(got, []int16{42}) || c.Image.Topic(subject) == nil {
		t.Errorf("codes %v", got)
	}
}

func TestDisabledDeletionIsRefusedByVersion(t *testing.T) {
	c := newCluster(t, 1, "delete.topic.enable=false")
	c.succeed(creation(sized(subject, 1, 1)))
	req := deletionByName(subject)
	c.refuse(req, kerr.TopicDeletionDisabled)
	req.Version = 2
	c.refuse(req, kerr.InvalidRequest)
}

func TestGrowthKeepsTheFactorThatAReassignmentAimsAt(t *testing.T) {
	c := replicated(t)
	c.succeed(move(subject, 2, 3, 4))
	c.refuse(growth(grown(subject, 2, []int32{1, 2})), kerr.InvalidReplicaAssignment)
	c.succeed(growth(grown(subject, 2, []int32{4, 2, 1})))
	c.succeed(growth(grown(subject, 3)))
	partitions := c.Image.Topic(subject).Partitions
	if describe(partitions[1]) != "leader 4, isr [4 2 1]" || len(partitions[2].Replicas) != 3 {
		t.Errorf("new partitions %+v, %+v", partitions[1], partitions[2])
	}
}

func TestSettingsAreEditedAndReplaced(t *testing.T) {
	c := replicated(t, "retention.ms=5")
	for _, step := range []struct {
		req  kmsg.Request
		want string
	}{
		{edit(ofTopic, subject, opAppend, "cleanup.policy=compact"), "retention.ms=5 cleanup.policy=delete,compact"},
		{edit(ofTopic, subject, opAppend, "cleanup.policy=compact"), "retention.ms=5 cleanup.policy=delete,compact"},
		{edit(ofTopic, subject, opSubtract, "cleanup.policy=delete"), "retention.ms=5 cleanup.policy=compact"},
		{edit(ofTopic, subject, opDelete, "retention.ms"), "cleanup.policy=compact"},
		{replacement(ofTopic, subject, "segment.ms=7"), "segment.ms=7"},
	} {
		c.succeed(step.req)
		if got := c.Image.Topic(subject).Configs; !maps.Equal(got, pairs(strings.Fields(step.want))) {
			t.Fatalf("settings %v, want %s", got, step.want)
		}
	}

	c.succeed(edit(ofBroker, "2", opSet, "log.retention.bytes=2"))
	c.succeed(edit(ofBroker, "", opSet, "log.retention.bytes=9"))
	if one, all := c.Image.BrokerConfigs(2), c.Image.ClusterConfigs(); one["log.retention.bytes"] != "2" || all["log.retention.bytes"] != "9" {
		t.Errorf("broker 2 has %v and the cluster %v", one, all)
	}
}

func TestAListCannotOutgrowAProtocolString(t *testing.T) {
	c := replicated(t)
	replicas := func(broker int) string {
		var items []string
		for partition := range 3000 {
			items = append(items, fmt.Sprint(partition, ":", broker))
		}
		return "leader.replication.throttled.replicas=" + strings.Join(items, ",")
	}
	c.succeed(edit(ofTopic, subject, opAppend, replicas(1)))
	c.refuse(edit(ofTopic, subject, opAppend, replicas(2)), kerr.InvalidConfig)
}
