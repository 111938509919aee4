package dev

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator"
	"github.com/klamm-broker/klamm/coordinator/share"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/server/internal/api"
)

// maxNamed bounds a list in an error.
const maxNamed = 10

// WaitStable returns once a group has members and each has been given its final
// partitions. Unless members is 0, there must be exactly that many.
func (c *Controls) WaitStable(ctx context.Context, group string, members int) error {
	switch {
	case group == "":
		return invalid("group: it is empty")
	case members < 0:
		return invalid("members: %d is negative", members)
	}
	return c.until(ctx, func(l *look) error {
		_, st, err := l.standing(ctx, group)
		switch {
		case err != nil:
			return err
		case members > 0 && len(st.Members) != members:
			return lacking("group %q is %s with %d of %d members%s", group, st.State, len(st.Members), members, listMembers(st.Members))
		case st.State != "Stable":
			return lacking("group %q is %s with %d members%s", group, st.State, len(st.Members), listMembers(st.Members))
		}
		return nil
	})
}

func (l *look) standing(ctx context.Context, group string) (b *api.Broker, st coordinator.Standing, err error) {
	missing := lacking("nobody has joined group %.200q or committed for it", group)
	if b, err = l.coordinator(metadata.OffsetsTopic, group, missing); err != nil {
		return nil, st, err
	}
	if st, err = b.Groups.Standing(ctx, group); errors.Is(err, kerr.GroupIDNotFound) {
		err = missing
	}
	return b, st, err
}

func listMembers(members []coordinator.Member) string {
	if len(members) == 0 {
		return ""
	}
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = fmt.Sprintf("%.200q of client %.200q", m.ID, m.ClientID)
	}
	return " (" + abridge(names) + ")"
}

func abridge(items []string) string {
	if len(items) > maxNamed {
		items = append(items[:maxNamed:maxNamed], fmt.Sprintf("and %d more", len(items)-maxNamed))
	}
	return strings.Join(items, "; ")
}

// WaitNoLag returns once a group has committed, and no record is left for it to read in
// the given topics. Without any, they are those that its members subscribe to, or else
// those that it has offsets in. Markers and aborted records do not count.
func (c *Controls) WaitNoLag(ctx context.Context, group string, topics ...string) error {
	if group == "" {
		return invalid("group: it is empty")
	}
	for _, name := range topics {
		if err := metadata.CheckTopicName(name); err != nil {
			return invalid("topics: %w", err)
		}
	}
	return c.until(ctx, func(l *look) error {
		b, st, err := l.standing(ctx, group)
		if err != nil {
			return err
		}
		consumed, err := l.consumed(ctx, b, group, &st, topics)
		if err != nil {
			return err
		}
		if st.Share {
			if st.Offsets, err = l.shareOffsets(ctx, b, group, consumed); err != nil {
				return err
			}
		}
		return l.checkLag(group, consumed, st.Offsets)
	})
}

// consumed returns the topics whose lag counts, by name.
func (l *look) consumed(ctx context.Context, b *api.Broker, group string, st *coordinator.Standing, asked []string) (topics []*metadata.Topic, err error) {
	var ids [][16]byte
	switch {
	case len(asked) > 0:
		for _, name := range asked {
			if topics = append(topics, l.image.Topic(name)); l.image.Topic(name) == nil {
				return nil, lacking("topic %q does not exist", name)
			}
		}
	case len(st.Topics) > 0:
		for _, name := range st.Topics {
			topics = append(topics, l.image.Topic(name))
		}
	case st.Share:
		ids, err = b.Groups.ShareTopics(ctx, group)
	default:
		for id := range st.Offsets {
			ids = append(ids, id.TopicID)
		}
	}
	for _, id := range ids {
		topics = append(topics, l.image.TopicByID(id))
	}
	topics = slices.DeleteFunc(topics, func(t *metadata.Topic) bool { return t == nil })
	order.Sort(topics, func(a, b *metadata.Topic) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(topics), err
}

// shareOffsets returns where a share group's unfinished records begin, in the partitions that it has fetched.
func (l *look) shareOffsets(ctx context.Context, b *api.Broker, group string, topics []*metadata.Topic) (map[metadata.PartitionID]int64, error) {
	states := l.image.Topic(metadata.ShareStateTopic)
	if states == nil {
		return nil, nil
	}
	for index := range states.Partitions {
		if _, err := l.leader(states, int32(index)); err != nil {
			return nil, err
		}
	}
	var positions []*share.Position
	for _, topic := range topics {
		for index := range topic.Partitions {
			positions = append(positions, &share.Position{ID: metadata.PartitionID{TopicID: topic.ID, Index: int32(index)}})
		}
	}
	b.Shares.Describe(ctx, group, positions)
	offsets := map[metadata.PartitionID]int64{}
	for _, p := range positions {
		if p.Err != nil {
			return nil, fmt.Errorf("the state of share group %q: %w", group, p.Err)
		}
		if p.Start >= 0 {
			offsets[p.ID] = p.Start
		}
	}
	return offsets, nil
}

func (l *look) checkLag(group string, topics []*metadata.Topic, offsets map[metadata.PartitionID]int64) error {
	var behind []string
	begun := false
	for _, topic := range topics {
		for index := range int32(len(topic.Partitions)) {
			offset, committed := offsets[metadata.PartitionID{TopicID: topic.ID, Index: index}]
			begun = begun || committed
			partition, err := l.leadership(topic, index)
			if err != nil {
				return err
			}
			switch left, err := unread(partition, offset); {
			case err != nil:
				return fmt.Errorf("reading %s-%d: %w", topic.Name, index, err)
			case left != "" && committed:
				behind = append(behind, fmt.Sprintf("%s-%d is at offset %d, with %s", topic.Name, index, offset, left))
			case left != "":
				behind = append(behind, fmt.Sprintf("%s-%d has no committed offset, and %s", topic.Name, index, left))
			}
		}
	}
	switch {
	case len(behind) > 0:
		return lacking("group %q lags: %s", group, abridge(behind))
	case !begun:
		return lacking("group %q has not committed an offset yet", group)
	}
	return nil
}
