package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// acquired is a range of records that a member holds.
type acquired struct {
	partition
	first, last int64
}

const release, renew = 2, 4

var shareGenerators = []registration{
	on((*world).shareFetch),
	on(func(w *world, req *kmsg.ShareAcknowledgeRequest) {
		m := w.sharer()
		req.GroupID, req.MemberID, req.ShareSessionEpoch = &m.group, &m.id, mostly(w, m.sessionEpoch, -1)
		a, types := w.acknowledgement(m)
		req.IsRenewAck = slices.Contains(types, renew)
		fillTopics([][]partition{{a.partition}}, &req.Topics, func(p *kmsg.ShareAcknowledgeRequestTopicPartition, _ partition) {
			b := add(&p.AcknowledgementBatches)
			b.FirstOffset, b.LastOffset, b.AcknowledgeTypes = a.first, a.last, types
		})
	}),
	on(func(w *world, req *kmsg.DescribeShareGroupOffsetsRequest) {
		g := add(&req.Groups)
		if g.GroupID = w.group(); w.chance(60) {
			fillNumbers(w, &g.Topics)
		}
	}),
	on(func(w *world, req *kmsg.AlterShareGroupOffsetsRequest) {
		req.GroupID = w.group()
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.AlterShareGroupOffsetsRequestTopicPartition, at partition) { p.StartOffset = w.offset(at) })
	}),
	on(func(w *world, req *kmsg.DeleteShareGroupOffsetsRequest) {
		req.GroupID, add(&req.Topics).Topic = w.group(), w.topicName()
	}),

	on(func(w *world, req *kmsg.InitializeShareGroupStateRequest) {
		req.GroupID = stateGroup
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.InitializeShareGroupStateRequestTopicPartition, _ partition) {
			p.StateEpoch, p.StartOffset = mostly[int32](w, 1, 0, 2), pick[int64](w, -1, 0, 5)
		})
	}),
	on(func(w *world, req *kmsg.ReadShareGroupStateRequest) {
		req.GroupID = stateGroup
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.ReadShareGroupStateRequestTopicPartition, _ partition) {
			p.LeaderEpoch = mostly[int32](w, 0, -1, 1)
		})
	}),
	on(func(w *world, req *kmsg.WriteShareGroupStateRequest) {
		req.GroupID = stateGroup
		fillTopics(w.partitions(), &req.Topics, func(p *kmsg.WriteShareGroupStateRequestTopicPartition, _ partition) {
			p.StateEpoch, p.LeaderEpoch = mostly[int32](w, 1, 0, 2), mostly[int32](w, 0, -1, 1)
			p.StartOffset, p.DeliveryCompleteCount = pick[int64](w, -1, 0, 5, 7), w.Int32N(3)
			b := add(&p.StateBatches)
			b.FirstOffset = 5 + w.Int64N(10)
			b.LastOffset, b.DeliveryState, b.DeliveryCount = b.FirstOffset+w.Int64N(4), pick[int8](w, 0, 2, 4), pick[int16](w, 1, 2)
		})
	}),
	on(func(w *world, req *kmsg.DeleteShareGroupStateRequest) {
		req.GroupID = stateGroup
		fillTopics[kmsg.DeleteShareGroupStateRequestTopicPartition](w.partitions(), &req.Topics, nil)
	}),
	on(func(w *world, req *kmsg.ReadShareGroupStateSummaryRequest) {
		req.GroupID = stateGroup
		fillTopics[kmsg.ReadShareGroupStateSummaryRequestTopicPartition](w.partitions(), &req.Topics, nil)
	}),
}

// stateGroup is for the requests that brokers send each other. No partition leader keeps a copy of its state.
const stateGroup = mark + "state"

func (w *world) sharer() *member {
	if len(w.sharers) == 0 {
		return &member{group: w.group(), id: "s1"}
	}
	return pick(w, w.sharers...)
}

// acknowledgement is mostly for records that the member holds.
func (w *world) acknowledgement(m *member) (acquired, []int8) {
	name, id, _ := w.topic()
	a := acquired{partition: partition{name, id, 0}}
	if len(m.acquired) > 0 {
		a, m.acquired = m.acquired[0], m.acquired[1:]
	}
	a.last = mostly(w, a.last, a.first, a.last+1)
	types := make([]int8, pick(w, 1, 1, a.last-a.first+1))
	for i := range types {
		types[i] = pick[int8](w, 1, 1, 1, release, release, 3, 0, renew)
	}
	return a, types
}

func (w *world) shareFetch(req *kmsg.ShareFetchRequest) {
	m := w.sharer()
	req.GroupID, req.MemberID, req.ShareSessionEpoch = &m.group, &m.id, mostly(w, m.sessionEpoch, m.sessionEpoch, 0, -1)
	req.MinBytes, req.MaxBytes, req.MaxRecords, req.BatchSize = 1, 1<<20, 100, pick[int32](w, 100, 100, 2)
	req.ShareAcquireMode = mostly[int8](w, 0, 1)
	switch {
	case m.sessionEpoch == 0 || w.chance(20):
		fillTopics[kmsg.ShareFetchRequestTopicPartition](w.partitions(), &req.Topics, nil)
	case len(m.acquired) > 0 && w.chance(70):
		a, types := w.acknowledgement(m)
		fillTopics([][]partition{{a.partition}}, &req.Topics, func(p *kmsg.ShareFetchRequestTopicPartition, _ partition) {
			b := add(&p.AcknowledgementBatches)
			b.FirstOffset, b.LastOffset, b.AcknowledgeTypes = a.first, a.last, types
		})
		if req.IsRenewAck = slices.Contains(types, renew); req.IsRenewAck {
			req.MinBytes, req.MaxBytes, req.MaxRecords, req.BatchSize = 0, 0, 0, 0
		}
	case w.chance(10):
		fillNumbers(w, &req.ForgottenTopicsData)
	}
}
