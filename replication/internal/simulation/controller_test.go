package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/controller"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	clusterID = "simulated-cluster-id-0"
	topicName = "records"
)

func (w *world) startController() {
	w.images = []*metadata.Image{metadata.Empty()}
	w.commit(controller.Bootstrap(clusterID))
	w.controller = controller.New(w.bytes, w.now)
	w.every(100*time.Millisecond, func() {
		if w.controller != nil {
			records, _ := w.controller.Tick(w.input())
			w.commit(records)
		}
	})
}

func (w *world) image() *metadata.Image { return w.images[len(w.images)-1] }

// state is the partition as the controller has it, or nil before its creation.
func (w *world) state() *metadata.Partition {
	_, state := w.image().Partition(w.partition)
	return state
}

func (w *world) input() controller.Input {
	return controller.Input{Image: w.image(), Settings: w.settings, Now: w.now}
}

// handle returns nil if there is no controller, or if it falls while it decides.
func (w *world) handle(req kmsg.Request) kmsg.Response {
	if w.controller == nil {
		return nil
	}
	req.SetVersion(req.MaxVersion())
	decision := w.controller.Handle(w.input(), req)
	if len(decision.Records) > 0 && w.chance(w.network.loss/4) {
		w.failOver()
		if w.chance(0.5) {
			w.commit(decision.Records)
		}
		return nil
	}
	w.commit(decision.Records)
	if resp, ok := decision.Response.(*kmsg.AlterPartitionResponse); ok && len(resp.Topics) > 0 &&
		resp.Topics[0].Partitions[0].ErrorCode == kerr.IneligibleReplica.Code {
		w.seen[ineligible]++
	}
	return decision.Response
}

func (w *world) failOver() {
	if w.controller == nil {
		return
	}
	w.trace("the controller fails over")
	w.controller = nil
	w.after(w.upTo(time.Second), func() { w.controller = controller.New(w.bytes, w.now) })
}

func (w *world) commit(records []metadata.Record) {
	if len(records) == 0 {
		return
	}
	before := w.state()
	image, err := w.image().Apply(uint64(len(w.images)), records)
	if err != nil {
		w.fail("the controller's records do not apply: %v", err)
	}
	w.images = append(w.images, image)
	for _, r := range records {
		w.trace("entry %d: %+v", image.Index(), r)
	}
	if before != nil {
		w.noteChange(before, w.state())
		w.checkElectable()
		w.forgetDamage()
	}
	for _, b := range w.brokers {
		b.offer(image)
	}
}

func (w *world) noteChange(before, after *metadata.Partition) {
	if after.Leader != before.Leader && slices.Contains(before.ELR, after.Leader) {
		w.seen[electedFromELR]++
	}
	if before.AwaitsLogEnds() && after.Leader != metadata.NoLeader {
		w.seen[electedByLogEnd]++
	}
	if before.Reassigning() && !after.Reassigning() && !slices.ContainsFunc(before.Adding, func(id int32) bool { return !slices.Contains(after.ISR, id) }) {
		w.seen[reassigned]++
	}
}

func (w *world) createTopic() {
	w.minISR = []int{1, 2, 2, 2, 3}[w.random.IntN(5)]
	resp := w.handle(&kmsg.CreateTopicsRequest{TimeoutMillis: 1000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: topicName, NumPartitions: 1, ReplicationFactor: int16(len(w.someReplicas())),
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new(strconv.Itoa(w.minISR))}},
	}}})
	topic := w.image().Topic(topicName)
	if topic == nil {
		w.fail("the topic was not created: %+v", resp)
	}
	w.partition = metadata.PartitionID{TopicID: topic.ID}
	w.trace("min.insync.replicas is %d", w.minISR)
}

// someReplicas never returns fewer than min.insync.replicas, which would lower it.
func (w *world) someReplicas() []int32 {
	var ids []int32
	for _, i := range w.random.Perm(brokerCount)[:max(2, w.minISR+w.random.IntN(2))] {
		ids = append(ids, int32(i+1))
	}
	return ids
}

// reassign cancels a reassignment if replicas is nil.
func (w *world) reassign(replicas []int32) {
	w.trace("reassign to %v", replicas)
	w.handle(&kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: 1000, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: topicName, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: replicas}},
		}},
	})
}

func (w *world) electPreferred() {
	w.handle(&kmsg.ElectLeadersRequest{TimeoutMillis: 1000})
}
