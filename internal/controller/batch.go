package controller

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// A batch gathers the records of one decision. Its Image follows the records
// that are staged, and changed follows partitions, so later steps of a
// decision see the earlier ones.
type batch struct {
	Input
	c       *Controller
	records []metadata.Record
	changed map[metadata.PartitionID]*metadata.Partition

	newPartitions, newGroups int

	// clusterMinISR is set when this batch changes the default that Settings holds.
	clusterMinISR int
	policyTopic   *metadata.Topic
	policy        policy
}

// policy holds the settings of a topic that bear on elections.
type policy struct {
	minISR  int
	unclean bool
}

func (c *Controller) begin(in Input) *batch {
	c.forgiveStall(in)
	return &batch{Input: in, c: c}
}

// stage adds a record about anything but partitions, and applies it to b.Image.
func (b *batch) stage(r metadata.Record) {
	image, err := b.Image.Apply(b.Image.Index(), []metadata.Record{r})
	if err != nil {
		// Committing it would stop every node, and again at each restart.
		panic(fmt.Sprintf("the controller made a record that does not apply: %v", err))
	}
	b.Image = image
	b.records = append(b.records, r)
}

func (b *batch) policyOf(t *metadata.Topic) policy {
	if b.policyTopic != t {
		settings := b.Settings.Topic(t.Configs)
		b.policyTopic, b.policy = t, policy{settings.MinInsyncReplicas, settings.UncleanLeaderElection}
		if _, own := t.Configs[minISRKey]; !own && b.clusterMinISR > 0 {
			b.policy.minISR = b.clusterMinISR
		}
	}
	return b.policy
}

// parseMinISR reads a value that has passed config.Validate.
func parseMinISR(settings *config.Broker, value string) int {
	return settings.Topic(map[string]string{minISRKey: value}).MinInsyncReplicas
}

// partition returns an existing partition as this batch has left it so far.
func (b *batch) partition(t *metadata.Topic, index int32) *metadata.Partition {
	if p := b.changed[metadata.PartitionID{TopicID: t.ID, Index: index}]; p != nil {
		return p
	}
	return t.Partitions[index]
}

// draftOf starts a change to a partition that a client named.
func (b *batch) draftOf(topic string, index int32) (*draft, error) {
	t := b.Image.Topic(topic)
	if t == nil {
		return nil, unknownTopic(topic)
	}
	if t.Partition(index) == nil {
		return nil, wire.Errorf(kerr.UnknownTopicOrPartition, "topic %q has no partition %d", topic, index)
	}
	return b.draft(t, index), nil
}

// unknownTopic cuts a name that no topic can have, as an answer may repeat the
// message for each partition.
func unknownTopic(name string) error {
	return wire.Errorf(kerr.UnknownTopicOrPartition, "topic %.250q does not exist", name)
}

// revisit settles every partition that matches, after edit if there is one.
func (b *batch) revisit(matches func(*metadata.Partition) bool, edit func(*draft)) {
	for t := range b.Image.Topics() {
		b.revisitTopic(t, matches, edit)
	}
}

func (b *batch) revisitTopic(t *metadata.Topic, matches func(*metadata.Partition) bool, edit func(*draft)) {
	for i := range int32(len(t.Partitions)) {
		if !matches(b.partition(t, i)) {
			continue
		}
		d := b.draft(t, i)
		if edit != nil {
			edit(d)
		}
		d.commit()
	}
}

// hostedBy matches the partitions with a replica on any of the brokers.
func hostedBy(brokers ...int32) func(*metadata.Partition) bool {
	return func(p *metadata.Partition) bool {
		return slices.ContainsFunc(p.Replicas, func(id int32) bool { return slices.Contains(brokers, id) })
	}
}
