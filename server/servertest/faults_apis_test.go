package servertest_test

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/servertest"
)

// fill gives each list of a request an entry, and each list of topics one for every topic.
func fill(v reflect.Value, topic string, ids map[string][16]byte) {
	for field, f := range v.Fields() {
		switch name := field.Name; {
		case name == "TopicID":
			f.Set(reflect.ValueOf(ids[topic]))
		case name == "Records":
			f.SetBytes([]byte{})
		case f.Kind() == reflect.String:
			f.SetString(topic)
		case f.Type() == reflect.TypeFor[*string]() && slices.Contains([]string{"Topic", "GroupID", "MemberID"}, name):
			f.Set(reflect.ValueOf(&topic))
		case f.Kind() == reflect.Int8 && f.Type().Name() != "int8":
			f.SetInt(2) // a topic, and valid for the other enumerations
		case f.Kind() == reflect.Slice && f.Type().Elem().Kind() != reflect.Uint8 && !strings.HasPrefix(name, "Forgotten") && name != "AcknowledgementBatches":
			topics := []string{topic}
			if name == "Topics" || name == "TopicNames" || name == "Resources" {
				topics = []string{"hit", "spared"}
			}
			for _, topic := range topics {
				entry := reflect.New(f.Type().Elem())
				if defaulted, ok := entry.Interface().(interface{ Default() }); ok {
					defaulted.Default()
					fill(entry.Elem(), topic, ids)
				} else if entry.Elem().Kind() == reflect.String {
					entry.Elem().SetString(topic)
				}
				f.Set(reflect.Append(f, entry.Elem()))
			}
		}
	}
}

// codesIn collects an answer's error codes by the topic that they are under, or under "".
func codesIn(v reflect.Value, topic string, ids map[string][16]byte, codes map[string][]int16) {
	for field, f := range v.Fields() {
		for name, id := range ids {
			if value := reflect.Indirect(f); value.IsValid() && (field.Name == "Topic" || field.Name == "ResourceName") && value.String() == name ||
				field.Name == "TopicID" && f.Interface() == id {
				topic = name
			}
		}
	}
	for field, f := range v.Fields() {
		if field.Name == "ErrorCode" {
			codes[topic] = append(codes[topic], int16(f.Int()))
		} else if f.Kind() == reflect.Slice && f.Type().Elem().Kind() == reflect.Struct {
			for _, entry := range f.Seq2() {
				codesIn(entry, topic, ids, codes)
			}
		}
	}
}

func TestEveryVersionOfEveryClientAPICarriesAnInjectedError(t *testing.T) {
	t.Parallel()
	const injected = "PRINCIPAL_DESERIALIZATION_FAILURE" // No handler gives it.
	code := kerr.PrincipalDeserializationFailure.Code
	b := newBench(t)
	conn := b.raw(b.addrs[0])
	ids := map[string][16]byte{}
	ensureTopics := func() {
		created, err := b.admin.CreateTopics(b.ctx, 1, 1, nil, "hit", "spared")
		must.OK(b.t, err)
		for name, topic := range created {
			if topic.Err == nil {
				ids[name] = topic.ID
			}
		}
	}
	ensureTopics()
	hitID := ids["hit"]
	conn.call(&kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
	try := func(key, version int16, topic string) map[string][]int16 {
		req := kmsg.RequestForKey(key)
		req.SetVersion(version)
		fill(reflect.ValueOf(req).Elem(), "g", ids)
		switch req := req.(type) {
		case *kmsg.ProduceRequest:
			req.Acks = 1
		case *kmsg.MetadataRequest:
			if version < 12 {
				req.Topics[0].TopicID, req.Topics[1].TopicID = [16]byte{}, [16]byte{}
			}
		case *kmsg.ShareAcknowledgeRequest:
			conn.call(&kmsg.ShareFetchRequest{Version: version, GroupID: req.GroupID, MemberID: req.MemberID})
			req.ShareSessionEpoch = 1
		case *kmsg.ShareFetchRequest:
			req.MaxRecords = 1
		case *kmsg.DeleteTopicsRequest:
			for i := range req.Topics {
				req.Topics[i].Topic = nil
			}
			defer ensureTopics()
		}
		id := b.AddFault(servertest.Fault{API: strconv.Itoa(int(key)), Topic: topic, ClientID: "raw", Error: injected})
		defer b.RemoveFault(id)
		codes := map[string][]int16{}
		codesIn(reflect.ValueOf(conn.call(req)).Elem(), "", ids, codes)
		return codes
	}

	var refused []string
	for _, api := range conn.call(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
		key, name := kmsg.Key(api.ApiKey), kmsg.NameForKey(api.ApiKey)
		if _, err := b.controls.AddFault(fault.Rule{API: name, ClientID: "nobody", Drop: true}); errors.Is(err, dev.ErrInvalid) {
			refused = append(refused, name)
			continue
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			notServed, ofNodes, noPlace := key == kmsg.Produce, key == kmsg.AddPartitionsToTxn, key == kmsg.DescribeLogDirs
			if version < 3 && (notServed || noPlace) || version >= 4 && ofNodes {
				continue
			}
			codes := try(api.ApiKey, version, "")
			if all := slices.Concat(codes[""], codes["hit"], codes["spared"]); !slices.Contains(all, code) || slices.ContainsFunc(all, func(c int16) bool { return c != code && c != 0 }) {
				t.Errorf("%s v%d: codes %v", name, version, codes)
			}
			if !fault.HasTopics(key) {
				continue
			}
			if codes = try(api.ApiKey, version, "hit"); !slices.Equal(codes["hit"], []int16{code}) || slices.Contains(codes["spared"], code) || slices.Contains(codes[""], code) {
				t.Errorf("%s v%d, for one topic: codes %v", name, version, codes)
			}
		}
	}
	if ids["hit"] != hitID {
		t.Error("a refused deletion took effect")
	}
	for _, name := range refused {
		if !strings.HasPrefix(name, "SASL") && !strings.Contains(name, "ShareGroupState") {
			t.Errorf("no fault can hit %s", name)
		}
	}
}
