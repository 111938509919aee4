package guard

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file offers the refusals of rules for other causes than a missing permission.

// TopicRef is a topic as a request names it: by name, or by an id that is not zero.
type TopicRef struct {
	Name string
	ID   [16]byte
}

// topicLists returns the lists of topics in a request or an answer. Those of groups,
// markers or folders come in their order.
func topicLists(message reflect.Value, version int16) (lists []reflect.Value) {
	holders := field(message, "Groups", "Markers", "Dirs")
	if offsetFetch := holders.IsValid() && field(message, "Topics").IsValid(); !holders.IsValid() || offsetFetch && version < 8 {
		if names := field(message, "TopicNames"); names.IsValid() && names.Len() > 0 {
			return []reflect.Value{names}
		}
		return []reflect.Value{field(message, "Topics", "Resources")}
	}
	for _, holder := range holders.Seq2() {
		lists = append(lists, field(holder, "Topics"))
	}
	return lists
}

// refTo reports false for a resource that is not a topic.
func refTo(entry reflect.Value) (ref TopicRef, ok bool) {
	if kind := field(entry, "ResourceType"); kind.IsValid() {
		return TopicRef{Name: field(entry, "ResourceName").String()}, kmsg.ConfigResourceType(kind.Int()) == kmsg.ConfigResourceTypeTopic
	}
	if id := field(entry, "TopicID"); id.IsValid() {
		ref.ID = id.Interface().([16]byte)
	}
	if entry.Kind() == reflect.String || field(entry, "Topic").IsValid() {
		ref.Name = nameIn(entry, Topic)
	}
	return ref, true
}

// TopicsOf returns the topics that a request lists. Its API must answer topic by topic.
func TopicsOf(req kmsg.Request) (refs []TopicRef) {
	for _, list := range topicLists(fieldsOf(req), req.GetVersion()) {
		for _, entry := range list.Seq2() {
			if ref, ok := refTo(entry); ok {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// RefuseTopics serves a request without the topics that check refuses, and puts their
// refusals in the answer.
func RefuseTopics(req kmsg.Request, check func(TopicRef) error, serve Handler) kmsg.Response {
	lists := topicLists(fieldsOf(req), req.GetVersion())
	removed := make([]removals, len(lists))
	for i, list := range lists {
		removed[i] = sift(list, func(entry reflect.Value) error {
			if ref, ok := refTo(entry); ok {
				return check(ref)
			}
			return nil
		})
	}
	switch req := req.(type) {
	case *kmsg.WriteTxnMarkersRequest: // Its answer leaves out a marker without topics.
		resp := serve().(*kmsg.WriteTxnMarkersResponse)
		for i, m := range req.Markers {
			at := slices.IndexFunc(resp.Markers, func(a kmsg.WriteTxnMarkersResponseMarker) bool { return a.ProducerID == m.ProducerID })
			if at < 0 {
				at, resp.Markers = len(resp.Markers), append(resp.Markers, kmsg.WriteTxnMarkersResponseMarker{ProducerID: m.ProducerID})
			}
			removed[i].restore(listOf(&resp.Markers[at].Topics))
		}
		return resp
	case *kmsg.DescribeTopicPartitionsRequest, *kmsg.AddPartitionsToTxnRequest, *kmsg.TxnOffsetCommitRequest, *kmsg.OffsetCommitRequest, *kmsg.DeleteTopicsRequest:
		if lists[0].Len() == 0 && len(removed[0]) > 0 { // It would mean all topics, or begin a transaction or a group.
			serve = req.ResponseKind
		}
	}
	resp := serve()
	answers := topicLists(fieldsOf(resp), req.GetVersion())
	for i := 0; i < len(lists) && len(answers) > 0; i++ {
		removed[i].restore(answers[min(i, len(answers)-1)]) // All folders share one list.
	}
	return resp
}

// Refuse returns the answer to a request that fails as a whole, with the error at the
// outermost level that the request's version has a place for.
func Refuse(asked kmsg.Request, err error) kmsg.Response {
	resp, version := asked.ResponseKind(), asked.GetVersion()
	each := func(from, to []string) kmsg.Response {
		sift(field(fieldsOf(asked), from...), func(reflect.Value) error { return err }).restore(field(fieldsOf(resp), to...))
		return resp
	}
	switch key := kmsg.Key(asked.Key()); {
	case key == kmsg.FindCoordinator && version >= 4:
		return each([]string{"CoordinatorKeys"}, []string{"Coordinators"})
	case key == kmsg.OffsetFetch && version >= 8:
		return each(listFields[Group], listFields[Group])
	case key == kmsg.OffsetFetch && version < 2, key == kmsg.AddPartitionsToTxn && version < 4, key == kmsg.DeleteTopics:
		return RefuseTopics(asked, func(TopicRef) error { return err }, asked.ResponseKind)
	}
	entries := slices.Concat(listFields[Group], listFields[TransactionalID], []string{"Resources"})
	if answer := fieldsOf(resp); !field(answer, "ErrorCode").IsValid() && field(answer, entries...).IsValid() {
		return each(entries, entries)
	}
	return refusal(asked, err)
}

// Succeeded reports whether any part of an answer that wanted picks is without an error.
func Succeeded(resp kmsg.Response, wanted func(TopicRef) bool) bool {
	return succeeded(fieldsOf(resp), wanted)
}

func succeeded(part reflect.Value, wanted func(TopicRef) bool) bool {
	if failed(part) {
		return false
	}
	if field(part, "Topic", "TopicID", "ResourceName").IsValid() {
		if ref, _ := refTo(part); !wanted(ref) {
			return false
		}
	}
	parts := 0
	for _, name := range []string{"Markers", "Groups", "Topics", "Partitions", "Resources", "Results", "Entries", "Coordinators"} {
		if list := field(part, name); list.IsValid() {
			for _, entry := range list.Seq2() {
				if parts++; succeeded(entry, wanted) {
					return true
				}
			}
		}
	}
	return parts == 0
}
