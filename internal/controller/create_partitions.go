package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

func (b *batch) createPartitions(req *kmsg.CreatePartitionsRequest) (kmsg.Response, error) {
	mentions := tally(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	var total int64
	for _, topic := range req.Topics {
		if t := b.Image.Topic(topic.Topic); t != nil && mentions[topic.Topic] == 1 {
			total += max(int64(topic.Count)-int64(len(t.Partitions)), 0)
		}
	}
	if total > maxCreations {
		return nil, tooManyCreations()
	}

	placer := b.newPlacer()
	resp := kmsg.NewPtrCreatePartitionsResponse()
	for _, topic := range req.Topics {
		switch mentions[topic.Topic] {
		case 0: // a repeated name is answered once
		case 1:
			resp.Topics = append(resp.Topics, growthAnswer(topic.Topic, b.grow(placer, topic)))
		default:
			resp.Topics = append(resp.Topics, growthAnswer(topic.Topic, repeatedTopic(topic.Topic)))
		}
		delete(mentions, topic.Topic)
	}
	if req.ValidateOnly {
		b.records = nil
	}
	return resp, nil
}

func growthAnswer(name string, err error) kmsg.CreatePartitionsResponseTopic {
	return kmsg.CreatePartitionsResponseTopic{Topic: name, ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err)}
}

func (b *batch) grow(placer *placer, topic kmsg.CreatePartitionsRequestTopic) error {
	t := b.Image.Topic(topic.Topic)
	if t == nil {
		return unknownTopic(topic.Topic)
	}
	if int(topic.Count) <= len(t.Partitions) {
		return wire.Errorf(kerr.InvalidPartitions, "topic %q has %d partitions already, so it cannot grow to %d", t.Name, len(t.Partitions), topic.Count)
	}
	count, factor := int(topic.Count)-len(t.Partitions), len(targetReplicas(t.Partitions[0]))

	var assignments [][]int32
	var err error
	switch {
	case topic.Assignment == nil:
		existing := make(loads)
		existing.addTopic(t, 1)
		assignments, err = placer.place(existing, count, factor)
	case len(topic.Assignment) != count:
		err = wire.Errorf(kerr.InvalidReplicaAssignment, "there are %d assignments for %d new partitions", len(topic.Assignment), count)
	default:
		for _, a := range topic.Assignment {
			assignments = append(assignments, a.Replicas)
		}
		err = placer.accept(assignments, factor)
	}
	if err == nil {
		err = b.checkRoom(t.Name, count)
	}
	if err == nil {
		b.addPartitions(t.ID, len(t.Partitions), assignments)
	}
	return err
}
