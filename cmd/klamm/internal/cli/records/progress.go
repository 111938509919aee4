package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

// locate finds where to start in each partition, and where it ends now.
func (c *consuming) locate() error {
	topics, err := c.Select(c.topics, c.partitions)
	if err != nil {
		return err
	}
	c.located = topics
	if c.spans, err = c.Locate(c.from, topics); err != nil {
		return err
	}
	var stable map[client.Partition]int64
	if c.committed {
		if stable, err = client.StableOffsets(c.Ctx, c.Client, topics); err != nil {
			return err
		}
	}
	c.unread = map[client.Partition]bool{}
	for _, p := range cli.Partitions(topics) {
		span := c.spans[p]
		if span.At < span.Start || span.At > span.End {
			span.At = min(max(span.At, span.Start), span.End)
			cli.Note(c.Cmd, "%s goes from offset %d to %d, so reading starts at %d.", p, span.Start, span.End, span.At)
		}
		if end, ok := stable[p]; ok && end < span.End {
			if span.End = end; c.from.IsEnd() {
				span.At = end
			}
			cli.Note(c.Cmd, "An open transaction holds %s back at offset %d: see `klamm txn list --by-partition`.", p, end)
		}
		c.spans[p], c.unread[p] = span, true
	}
	if c.group != "" {
		c.AwaitCoordinators(c.Admin.FindGroupCoordinators, c.group)
	}
	uncommitted, err := c.followGroup()
	if err != nil || len(uncommitted) == 0 {
		return err
	}
	// Else the next run would start anew, at the end, in each partition of which this one
	// prints nothing. A group that has members refuses this, and they keep its offsets.
	// Any other refusal comes again when the consumer joins or commits.
	_, err = c.Admin.CommitOffsets(c.Ctx, c.group, uncommitted)
	return client.About("group", c.group, err)
}

// followGroup takes the group's offsets, which other members move too, as the next to read.
// It returns the next to read where the group has none.
func (c *consuming) followGroup() (uncommitted kadm.Offsets, err error) {
	var committed kadm.OffsetResponses
	if c.group != "" {
		if committed, err = c.Admin.FetchOffsets(c.Ctx, c.group); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, client.About("group", c.group, err)
		}
	}
	for p, span := range c.spans {
		switch o, listed := committed.Lookup(p.Topic, p.Number); {
		case c.group == "" || o.Err != nil:
		case !listed || o.At < 0:
			uncommitted.AddOffset(p.Topic, p.Number, span.At, -1)
		case c.consumer == nil || o.At > span.At:
			span.At = max(o.At, span.Start)
		}
		c.advance(p, span.At)
	}
	return uncommitted, nil
}

func (c *consuming) advance(p client.Partition, next int64) {
	if !c.toEnd {
		return
	}
	span := c.spans[p]
	span.At = next
	if c.spans[p] = span; next >= span.End {
		delete(c.unread, p)
	}
}

// review notices what the client would wait out in silence: a lost cluster, a
// topic that is deleted or made anew, new partitions, and an end that no record marks.
func (c *consuming) review(idle bool) error {
	ctx, cancel := context.WithTimeout(c.Ctx, client.DialTimeout)
	defer cancel()
	var topics kadm.TopicDetails
	err := c.Client.Ping(ctx) // which does not retry
	if err == nil {
		topics, err = client.Topics(ctx, c.Client, c.topics...)
	}
	switch {
	case c.Ctx.Err() != nil:
		return c.Ctx.Err()
	case topics == nil && c.toEnd && idle:
		return fmt.Errorf("lost the cluster before the end: %w", err)
	case topics == nil:
		if !c.troubled {
			cli.Note(c.Cmd, "Lost the cluster, and trying on: %v", err)
		}
		c.troubled = true
		return nil
	case err != nil:
		return err
	case c.troubled:
		c.troubled = false
		cli.Note(c.Cmd, "The cluster is back.")
	}
	for _, name := range c.topics {
		if topics[name].ID != c.located[name].ID {
			return client.Advise(fmt.Errorf("topic %q was deleted and created anew", name), "Run this again to read the new one.")
		}
	}
	if c.toEnd && idle {
		return c.findEnds(ctx, topics)
	}
	if !c.toEnd && c.group == "" && len(c.partitions) == 0 {
		for _, p := range cli.Partitions(topics) {
			if _, known := c.spans[p]; !known {
				c.spans[p] = cli.Span{}
				c.consumer.AddConsumePartitions(offsetsOf(map[client.Partition]cli.Span{p: {}}))
			}
		}
	}
	return nil
}

// findEnds passes over offsets that give the consumer nothing: those of aborted
// transactions, of compacted or deleted records, and of the group's other members.
func (c *consuming) findEnds(ctx context.Context, topics kadm.TopicDetails) error {
	if _, err := c.followGroup(); err != nil {
		return err
	}
	for p := range c.unread {
		for c.unread[p] {
			next, err := c.nextRecord(ctx, topics[p.Topic], p)
			if err != nil || next <= c.spans[p].At { // The consumer meets the error too, or gets over it.
				break
			}
			c.advance(p, next)
		}
	}
	return nil
}

// nextRecord gives an offset before which there is nothing more to read in p.
func (c *consuming) nextRecord(ctx context.Context, topic kadm.TopicDetail, p client.Partition) (int64, error) {
	at := c.spans[p].At
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.Number, at, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	if c.committed {
		request.IsolationLevel = 1
	}
	answer, err := request.RequestWith(ctx, c.Client.Broker(int(topic.Partitions[p.Number].Leader)))
	if err != nil || len(answer.Topics) == 0 || len(answer.Topics[0].Partitions) == 0 {
		return at, err
	}
	fetched := &answer.Topics[0].Partitions[0]
	if errors.Is(kerr.ErrorForCode(fetched.ErrorCode), kerr.OffsetOutOfRange) {
		starts, err := client.Offsets(ctx, c.Client, kadm.TopicDetails{p.Topic: topic}, client.Start)
		return starts[p], err
	}
	opts := kgo.ProcessFetchPartitionOpts{Offset: at, IsolationLevel: c.isolation, KeepControlRecords: true}
	read, next := kgo.ProcessFetchPartition(opts, fetched, kgo.DefaultDecompressor(), nil)
	if len(read.Records) > 0 {
		next = read.Records[0].Offset
	}
	return next, cmp.Or(kerr.ErrorForCode(fetched.ErrorCode), read.Err)
}
