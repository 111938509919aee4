package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// A topicRef is how a deletion names a topic: by name, by id, or wrongly by both or neither.
type topicRef struct {
	name    string
	hasName bool
	id      [16]byte
}

func (r topicRef) wellFormed() bool { return r.hasName == (r.id == [16]byte{}) }

func (r topicRef) answer(err error) kmsg.DeleteTopicsResponseTopic {
	answer := kmsg.DeleteTopicsResponseTopic{TopicID: r.id, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
	if r.hasName {
		answer.Topic = &r.name
	}
	return answer
}

func topicRefs(req *kmsg.DeleteTopicsRequest) []topicRef {
	var refs []topicRef
	if req.Version < 6 {
		for _, name := range req.TopicNames {
			refs = append(refs, topicRef{name: name, hasName: true})
		}
		return refs
	}
	for _, t := range req.Topics {
		ref := topicRef{id: t.TopicID}
		if t.Topic != nil {
			ref.name, ref.hasName = *t.Topic, true
		}
		refs = append(refs, ref)
	}
	return refs
}

func (b *batch) deleteTopics(req *kmsg.DeleteTopicsRequest) (kmsg.Response, error) {
	if !b.Settings.DeleteTopicEnable {
		code := kerr.TopicDeletionDisabled
		if req.Version < 3 {
			code = kerr.InvalidRequest
		}
		return nil, wire.Errorf(code, "delete.topic.enable is false")
	}
	refs := topicRefs(req)
	mentions := tally(refs, func(r topicRef) topicRef { return r })
	answered := make(map[topicRef]bool)
	resp := kmsg.NewPtrDeleteTopicsResponse()
	for _, ref := range refs {
		switch {
		case !ref.wellFormed():
			resp.Topics = append(resp.Topics, ref.answer(wire.Errorf(kerr.InvalidRequest, "give either a topic's name or its id")))
		case answered[ref]:
		case mentions[ref] > 1:
			resp.Topics = append(resp.Topics, ref.answer(wire.Errorf(kerr.InvalidRequest, "the request names the topic more than once")))
		default:
			resp.Topics = append(resp.Topics, b.deleteTopic(ref, mentions)...)
		}
		answered[ref] = true
	}
	return resp, nil
}

// deleteTopic returns one answer, or none for an id whose topic is also given
// by name: Kafka refuses that pair once, under the name.
func (b *batch) deleteTopic(ref topicRef, mentions map[topicRef]int) []kmsg.DeleteTopicsResponseTopic {
	t, err := b.Image.Topic(ref.name), unknownTopic(ref.name)
	if !ref.hasName {
		t, err = b.Image.TopicByID(ref.id), wire.Errorf(kerr.UnknownTopicID, "no topic has that id")
	}
	if t == nil {
		return []kmsg.DeleteTopicsResponseTopic{ref.answer(err)}
	}
	both := topicRef{name: t.Name, hasName: true, id: t.ID}
	if ref.hasName && mentions[topicRef{id: t.ID}] > 0 {
		return []kmsg.DeleteTopicsResponseTopic{both.answer(wire.Errorf(kerr.InvalidRequest, "the request gives the topic by both name and id"))}
	}
	if !ref.hasName && mentions[topicRef{name: t.Name, hasName: true}] == 1 {
		return nil
	}
	b.records = append(b.records, metadata.RemoveTopicRecord{ID: t.ID})
	return []kmsg.DeleteTopicsResponseTopic{both.answer(nil)}
}
