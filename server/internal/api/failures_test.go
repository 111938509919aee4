package api

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

func TestFailuresCarryTheNamesAroundThem(t *testing.T) {
	req := &kmsg.TxnOffsetCommitRequest{TransactionalID: "tx", Group: "billing"}
	resp := kmsg.TxnOffsetCommitResponse{Topics: []kmsg.TxnOffsetCommitResponseTopic{
		{Topic: "good", Partitions: []kmsg.TxnOffsetCommitResponseTopicPartition{{Partition: 0}}},
		{Topic: "bad", Partitions: []kmsg.TxnOffsetCommitResponseTopicPartition{{Partition: 0}, {Partition: 7, ErrorCode: 29}}},
	}}
	var got []failure
	about := failure{}.within(reflect.ValueOf(*req))
	findErrorPlaces(reflect.TypeOf(resp)).report(reflect.ValueOf(resp), about, func(f failure) { got = append(got, f) })
	if want := []failure{{code: 29, topic: "bad", group: "billing", transactionalID: "tx"}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEveryAnswerHasAPlaceForErrors(t *testing.T) {
	for key := range kmsg.MaxKey + 1 {
		resp := kmsg.ResponseForKey(int16(key))
		if resp == nil {
			continue
		}
		if places := findErrorPlaces(reflect.TypeOf(resp).Elem()); places.codes == nil && places.lists == nil {
			t.Errorf("no error code was found in %T", resp)
		}
	}
}

func TestLookingAtAGoodAnswerAllocatesNothing(t *testing.T) {
	var b Broker
	req, resp := new(kmsg.MetadataRequest), &kmsg.MetadataResponse{
		Topics: []kmsg.MetadataResponseTopic{{Partitions: make([]kmsg.MetadataResponseTopicPartition, 10)}},
	}
	if n := testing.AllocsPerRun(10, func() { b.noteFailures(nil, wire.RequestHeader{Key: resp.Key()}, req, resp) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
