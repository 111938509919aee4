package api

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxMentions is how often a request may ask about the same thing. Kafka answers
	// each mention, so without a limit a few bytes could ask for gigabytes.
	maxMentions = 4
	// maxGroupResources is a limit of its own, since every id has a group's settings.
	maxGroupResources = 10_000
)

// subject is what one entry of a request asks about.
type subject struct {
	name   string
	number int32 // a partition, or a kind of resource
}

type mentions map[subject]int8

func (m mentions) add(name string, numbers ...int32) error {
	for _, number := range numbers {
		s := subject{name, number}
		if m[s]++; m[s] > maxMentions {
			return fmt.Errorf("it asks about %.200q, or one partition of it, more than %d times", name, maxMentions)
		}
	}
	return nil
}

// checkMentions covers the requests in which an entry's answer can be much larger
// than the entry, and whose handlers answer every entry.
func checkMentions(req kmsg.Request) error {
	switch req := req.(type) {
	case *kmsg.DescribeGroupsRequest:
		return checkNames(req.Groups)
	case *kmsg.ConsumerGroupDescribeRequest:
		return checkNames(req.Groups)
	case *kmsg.ShareGroupDescribeRequest:
		return checkNames(req.GroupIDs)
	case *kmsg.DescribeShareGroupOffsetsRequest:
		return checkEach(req.Groups, func(m mentions, g kmsg.DescribeShareGroupOffsetsRequestGroup) error { return m.add(g.GroupID, 0) })
	case *kmsg.DescribeTransactionsRequest:
		return checkNames(req.TransactionalIDs)
	case *kmsg.DescribeProducersRequest:
		return checkEach(req.Topics, func(m mentions, t kmsg.DescribeProducersRequestTopic) error { return m.add(t.Topic, t.Partitions...) })
	case *kmsg.DescribeConfigsRequest:
		return checkResources(req.Resources)
	case *kmsg.OffsetFetchRequest:
		if req.Version >= 8 {
			return checkEach(req.Groups, addFetchedGroup)
		}
		return checkEach(req.Topics, func(m mentions, t kmsg.OffsetFetchRequestTopic) error { return m.add(t.Topic, t.Partitions...) })
	}
	return nil
}

func checkEach[E any](entries []E, add func(mentions, E) error) error {
	m := mentions{}
	for _, entry := range entries {
		if err := add(m, entry); err != nil {
			return err
		}
	}
	return nil
}

func checkNames(names []string) error {
	return checkEach(names, func(m mentions, name string) error { return m.add(name, 0) })
}

func checkResources(resources []kmsg.DescribeConfigsRequestResource) error {
	groups := 0
	return checkEach(resources, func(m mentions, r kmsg.DescribeConfigsRequestResource) error {
		name := r.ResourceName
		switch r.ResourceType {
		case kmsg.ConfigResourceTypeGroupConfig:
			if groups++; groups > maxGroupResources {
				return fmt.Errorf("it asks about more than %d groups", maxGroupResources)
			}
		case kmsg.ConfigResourceTypeBroker:
			if id, err := strconv.ParseInt(name, 10, 32); err == nil {
				name = strconv.FormatInt(id, 10) // 1, 01 and +1 are the same broker
			}
		}
		return m.add(name, int32(r.ResourceType))
	})
}

func addFetchedGroup(m mentions, g kmsg.OffsetFetchRequestGroup) error {
	if err := m.add(g.Group, 0); err != nil {
		return err
	}
	return checkEach(g.Topics, func(m mentions, t kmsg.OffsetFetchRequestGroupTopic) error {
		return m.add(cmp.Or(t.Topic, string(t.TopicID[:])), t.Partitions...)
	})
}
