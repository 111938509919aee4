package metadata

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func idOf(n int) [16]byte { return [16]byte{1, byte(n), byte(n >> 8)} }

func topicRecords(name string, id [16]byte, partitions int32) []Record {
	records := []Record{TopicRecord{Name: name, ID: id}}
	for i := range partitions {
		records = append(records, PartitionRecord{PartitionID{id, i}, Partition{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}}})
	}
	return records
}

func apply(t *testing.T, im *Image, records ...Record) *Image {
	t.Helper()
	next, err := im.Apply(im.Index()+1, records)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestAChangeSharesWhatItDoesNotTouch(t *testing.T) {
	before := apply(t, Empty(), slices.Concat(topicRecords("a", idOf(1), 2), topicRecords("b", idOf(2), 1))...)
	after := apply(t, before, PartitionRecord{PartitionID{idOf(1), 1}, Partition{Leader: 2}})

	old, current := before.Topic("a"), after.Topic("a")
	if old.Partitions[1].Leader != 1 || current.Partitions[1].Leader != 2 {
		t.Errorf("leaders %d then %d", old.Partitions[1].Leader, current.Partitions[1].Leader)
	}
	if old.Partitions[0] != current.Partitions[0] || before.Topic("b") != after.Topic("b") || after.ConfigsChanged(before) {
		t.Error("something unchanged was copied")
	}
	for _, index := range []int32{-1, 2} {
		if topic, p := after.Partition(PartitionID{idOf(1), index}); topic != current || p != nil {
			t.Errorf("partition %d gives %v, %v", index, topic, p)
		}
	}
}

func TestARecreatedTopicShowsAsDeletedThenCreated(t *testing.T) {
	for n := 1; n < 20; n++ {
		before := apply(t, Empty(), topicRecords("a", idOf(n), 1)...)
		after := apply(t, before, RemoveTopicRecord{idOf(n)}, TopicRecord{Name: "a", ID: idOf(n + 1)})
		var got [][2]*Topic
		for old, current := range after.ChangedTopics(before) {
			got = append(got, [2]*Topic{old, current})
		}
		if want := [][2]*Topic{{before.Topic("a"), nil}, {nil, after.Topic("a")}}; !slices.Equal(got, want) {
			t.Fatalf("changes %v, want %v", got, want)
		}
	}
}

func TestARegistrationKeepsItsIndex(t *testing.T) {
	im := apply(t, apply(t, Empty()), BrokerRecord{Broker{ID: 1, Endpoints: []Endpoint{{Listener: "A", Port: 1}, {Listener: "B", Port: 2}}}})
	b := apply(t, im, BrokerRecord{*im.Broker(1)}).Broker(1)
	if b.RegisteredAt != 2 {
		t.Errorf("registered at %d, want 2", b.RegisteredAt)
	}
	if e, found := b.Endpoint("B"); !found || e.Port != 2 {
		t.Errorf("endpoint %+v", e)
	}
}

func TestARecordThatDoesNotFitIsAnError(t *testing.T) {
	im := apply(t, Empty(), append(topicRecords("a", idOf(1), 1), ClusterRecord{"c"}, ProducerIDsRecord{10})...)
	for _, r := range []Record{
		ClusterRecord{"other"}, RemoveBrokerRecord{1}, ProducerIDsRecord{9},
		TopicRecord{Name: "a", ID: idOf(2)}, TopicRecord{Name: "b", ID: idOf(1)},
		TopicConfigRecord{TopicID: idOf(2)}, RemoveTopicRecord{idOf(2)},
		PartitionRecord{ID: PartitionID{idOf(2), 0}}, PartitionRecord{ID: PartitionID{idOf(1), 2}}, PartitionRecord{ID: PartitionID{idOf(1), -1}},
	} {
		if _, err := im.Apply(2, []Record{r}); err == nil {
			t.Errorf("%+v was applied", r)
		}
	}
}

func TestAChangeCopiesFewOfManyTopics(t *testing.T) {
	im := Empty()
	for n := range 10_000 {
		im = apply(t, im, topicRecords(fmt.Sprint("topic-", n), idOf(n), 1)...)
	}
	after := apply(t, im, topicRecords("last", idOf(10_000), 1)...)
	copied := 0
	for n := range im.byID {
		if im.byID[n] != after.byID[n] {
			copied += len(after.byID[n].all())
		}
		if im.byName[n] != after.byName[n] {
			copied += len(after.byName[n].all())
		}
	}
	if copied > 200 {
		t.Errorf("one more topic copied %d entries", copied)
	}
}

func TestABatchCopiesALargeTopicOnce(t *testing.T) {
	records := topicRecords("a", idOf(1), 10_000)
	im := apply(t, Empty(), records...)
	if allocations := testing.AllocsPerRun(1, func() { apply(t, im, records[1:]...) }); allocations > 10_100 {
		t.Errorf("%.0f allocations for 10,000 partitions", allocations)
	}
}

func TestTopicNames(t *testing.T) {
	for _, name := range []string{"a", "...", "A-z_0.9", strings.Repeat("x", 249), OffsetsTopic} {
		if err := CheckTopicName(name); err != nil {
			t.Error(err)
		}
		if IsInternalTopic(name) != (name == OffsetsTopic) {
			t.Errorf("%q: internal is %t", name, IsInternalTopic(name))
		}
	}
	for _, name := range []string{"", ".", "..", "a/b", "a b", "é", "a\x00", "\xff", strings.Repeat("x", 250)} {
		if CheckTopicName(name) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}
