package wire

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func frameOf(r kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("tester")).AppendRequest(nil, r, 77)[4:]
}

func decodeFrame(frame []byte) (kmsg.Request, error) {
	h, rest, err := ParseRequestHeader(frame)
	if err != nil {
		return nil, err
	}
	r := kmsg.RequestForKey(h.Key)
	if r == nil {
		return nil, errors.New("unknown key")
	}
	return r, DecodeRequest(h, rest, r)
}

func produceRequest(version int16, partitions int, records []byte) *kmsg.ProduceRequest {
	topic := kmsg.ProduceRequestTopic{Partitions: make([]kmsg.ProduceRequestTopicPartition, partitions)}
	for i := range topic.Partitions {
		topic.Partitions[i] = kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: records}
	}
	if version < 13 {
		topic.Topic = "t"
	}
	return &kmsg.ProduceRequest{Version: version, Acks: -1, Topics: []kmsg.ProduceRequestTopic{topic, topic}}
}

func TestParseRequestHeader(t *testing.T) {
	frame := frameOf(&kmsg.MetadataRequest{Version: 4})
	h, _, err := ParseRequestHeader(frame)
	if want := (RequestHeader{Key: 3, Version: 4, CorrelationID: 77, ClientID: "tester"}); err != nil || h != want {
		t.Errorf("got %+v, %v", h, err)
	}
	if h, rest, err := ParseRequestHeader(patched(frame, 8, 0xff, 0xff)); err != nil || h.ClientID != "" || len(rest) != len(frame)-10 {
		t.Errorf("with a null client id: %+v, %v", h, err)
	}
}

func TestMissingBytesFailAndTrailingBytesDoNot(t *testing.T) {
	requests := []kmsg.Request{&kmsg.HeartbeatRequest{Version: 0, Group: "g"}, &kmsg.HeartbeatRequest{Version: 4, Group: "g"}}
	for version := range int16(14) {
		requests = append(requests, produceRequest(version, 2, []byte("records")))
	}
	for _, want := range requests {
		frame := frameOf(want)
		got, err := decodeFrame(slices.Concat(frame, []byte{1, 2, 3}))
		if err != nil || !bytes.Equal(frameOf(got), frame) {
			t.Fatalf("%T v%d: %v", want, want.GetVersion(), err)
		}
		for n := range len(frame) {
			if _, err := decodeFrame(frame[:n]); err == nil {
				t.Fatalf("%T v%d decodes from %d of %d bytes", want, want.GetVersion(), n, len(frame))
			}
		}
	}
}

func TestHeaderTagsAreSkipped(t *testing.T) {
	want := &kmsg.HeartbeatRequest{Version: 4, Group: "g"}
	frame := frameOf(want)
	got, err := decodeFrame(slices.Concat(frame[:16], []byte{2, 5, 1, 'x', 9, 0}, frame[17:]))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHostileRequestsAreRefusedCheaply(t *testing.T) {
	heartbeat := frameOf(&kmsg.HeartbeatRequest{Version: 4})
	hugeCount := []byte{0xff, 0xff, 0xff, 0xff, 0x0f}
	long := strings.Repeat("x", 1<<15)
	longTopic := produceRequest(9, 1, []byte{})
	longTopic.Topics[1].Topic = long
	tagged := produceRequest(9, 20_000, []byte{})
	for i := range tagged.Topics[0].Partitions {
		tagged.Topics[0].Partitions[i].UnknownTags.Set(5, nil)
	}
	for name, frame := range map[string][]byte{
		"header tag count":      slices.Concat(heartbeat[:16], hugeCount, heartbeat[17:]),
		"body tag count":        slices.Concat(heartbeat[:len(heartbeat)-1], hugeCount),
		"future version":        patched(heartbeat, 3, 99),
		"negative version":      patched(heartbeat, 2, 0xff),
		"many partitions":       frameOf(produceRequest(9, maxProduceItems/2, []byte{})),
		"many tags":             frameOf(tagged),
		"null records":          frameOf(produceRequest(9, 1, nil)),
		"long topic":            frameOf(longTopic),
		"long nullable string":  frameOf(&kmsg.HeartbeatRequest{Version: 4, InstanceID: &long}),
		"long string in a list": frameOf(&kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{"a", long}}),
	} {
		var err error
		if allocated := allocatedBy(func() { _, err = decodeFrame(frame) }); err == nil || allocated > 1<<20 {
			t.Errorf("%s: allocated %d bytes, error %v", name, allocated, err)
		}
	}
	if _, err := decodeFrame(frameOf(&kmsg.HeartbeatRequest{Version: 4, Group: long[1:]})); err != nil {
		t.Errorf("the longest string: %v", err)
	}
}

func TestErrorsCarryTheirCode(t *testing.T) {
	coded := fmt.Errorf("outer: %w", Errorf(kerr.InvalidTopicException, "bad %q", "name"))
	for err, want := range map[error]int16{nil: 0, coded: 17, fmt.Errorf("%w", kerr.NotController): 41, errors.New("plain"): -1} {
		if got := ErrorCode(err); got != want {
			t.Errorf("%v has code %d, want %d", err, got, want)
		}
	}
	if !errors.Is(coded, kerr.InvalidTopicException) || errors.Is(coded, kerr.NotController) {
		t.Error("errors.Is does not follow the code")
	}
	if ErrorMessage(nil) != nil || *ErrorMessage(coded) != `outer: bad "name"` {
		t.Error("wrong message")
	}
	if n := len(*ErrorMessage(errors.New(strings.Repeat("é", 1<<15)))); n > 1<<14 {
		t.Errorf("a message of %d bytes may not fit a protocol string", n)
	}
}
