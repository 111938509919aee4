package peer_test

import (
	"errors"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

type message interface {
	AppendTo([]byte) []byte
	ReadFrom([]byte) error
}

// fill gives every exported field its own value, so that one left out of a
// message's encoding shows.
func fill(v reflect.Value, next *int) {
	*next++
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			fill(v.Index(i), next)
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(string(rune('a' + *next)))
	case v.CanInt():
		v.SetInt(int64(-*next))
	default:
		v.SetUint(^uint64(*next))
	}
}

func everyRequest() []kmsg.Request {
	requests := []kmsg.Request{new(peer.ReplicaReportRequest), new(peer.CatchUpRequest), new(peer.TokenRequest), new(peer.LogEndsRequest)}
	for _, newRequest := range peer.Requests() {
		requests = append(requests, newRequest())
	}
	return requests
}

func everyMessage() (messages []message) {
	for _, req := range everyRequest() {
		messages = append(messages, req, req.ResponseKind())
	}
	return messages
}

func FuzzMessages(f *testing.F) {
	for i, m := range everyMessage() {
		fill(reflect.ValueOf(m).Elem(), new(int))
		f.Add(uint8(i), m.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		first, second := everyMessage(), everyMessage()
		i := int(kind) % len(first)
		if first[i].ReadFrom(data) != nil {
			return
		}
		if err := second[i].ReadFrom(first[i].AppendTo(nil)); err != nil || !reflect.DeepEqual(first[i], second[i]) {
			t.Errorf("%+v came back as %+v, %v", first[i], second[i], err)
		}
	})
}

func TestMessagesKeepEveryFieldAndRefuseEveryCut(t *testing.T) {
	for _, req := range everyRequest() {
		if resp := req.ResponseKind(); resp.Key() != req.Key() || reflect.TypeOf(resp.RequestKind()) != reflect.TypeOf(req) {
			t.Errorf("%T and %T do not match", req, resp)
		}
		for _, sent := range []message{req, req.ResponseKind()} {
			fill(reflect.ValueOf(sent).Elem(), new(int))
			data := sent.AppendTo(nil)
			got := reflect.New(reflect.TypeOf(sent).Elem()).Interface().(message)
			if err := got.ReadFrom(data); err != nil || !reflect.DeepEqual(got, sent) {
				t.Errorf("sent %+v, got %+v, %v", sent, got, err)
			}
			for size := range len(data) {
				if got.ReadFrom(data[:size]) == nil {
					t.Errorf("%T accepts %d of its %d bytes", sent, size, len(data))
				}
			}
		}
	}
}

func TestForwardedRequestMustBeKnownAdmittedAndWhole(t *testing.T) {
	admit := func(req kmsg.Request) error {
		if req.Key() == kmsg.Produce.Int16() {
			return kerr.PolicyViolation
		}
		return nil
	}
	for want, req := range map[*kerr.Error][]peer.ForwardRequest{
		kerr.UnsupportedVersion: {{InnerKey: 9999}, {InnerKey: 19, InnerVersion: 99}, {InnerKey: 19, InnerVersion: -1}},
		kerr.PolicyViolation:    {{InnerKey: 0, Inner: []byte{0}}},
		kerr.InvalidRequest:     {{InnerKey: 19, Inner: []byte{0}}},
	} {
		for _, r := range req {
			if _, err := r.InnerRequest(admit); !errors.Is(err, want) {
				t.Errorf("%+v: got %v, want %v", r, err, want)
			}
		}
	}
}
