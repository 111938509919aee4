package differential

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func subscribesByPattern(x *exchange) bool {
	req, ok := x.req.(*kmsg.ConsumerGroupHeartbeatRequest)
	return ok && req.SubscribedTopicRegex != nil && succeeded(x.kafka) && succeeded(x.klamm)
}

func isGroupEpoch(d difference) bool {
	return d.in(kmsg.ConsumerGroupDescribe, "Groups.Epoch") || d.in(kmsg.ConsumerGroupHeartbeat, "MemberEpoch") || d.in(kmsg.JoinGroup, "Generation")
}

// isOfGroup tells whether the difference is in what an answer says of that group.
func (d difference) isOfGroup(id string) bool {
	switch req := d.req.(type) {
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return req.Group == id
	case *kmsg.JoinGroupRequest:
		return req.Group == id
	}
	return strings.Contains(d.where, "["+render(reflect.ValueOf(id))+"]")
}

// servedHeartbeat returns a heartbeat that both brokers served for the difference's group, or nil.
func (d difference) servedHeartbeat(x *exchange) *kmsg.ConsumerGroupHeartbeatRequest {
	if req, ok := x.req.(*kmsg.ConsumerGroupHeartbeatRequest); ok && d.isOfGroup(req.Group) && succeeded(x.kafka) && succeeded(x.klamm) {
		return req
	}
	return nil
}

// isLatePatternEpoch tells the further epoch that Kafka takes once it has resolved a pattern.
func isLatePatternEpoch(d difference) bool {
	return (isGroupEpoch(d) && isBelow(d.have, d.want) || d.want == `"Assigning"`) && d.after(subscribesByPattern)
}

// isEarlyPatternEpoch tells the epoch that only Klamm takes for a new pattern, if the answer did
// not show it because the member had partitions to give up first.
func isEarlyPatternEpoch(d difference) bool {
	return isGroupEpoch(d) && isBelow(d.want, d.have) && d.after(func(x *exchange) bool {
		req := d.servedHeartbeat(x)
		return req != nil && req.SubscribedTopicRegex != nil && x.klamm.resp.(*kmsg.ConsumerGroupHeartbeatResponse).MemberEpoch == req.MemberEpoch
	})
}

// isEarlyMatch tells what only Klamm makes of a topic that is newer than the pattern that matches it.
func isEarlyMatch(d difference) bool {
	return slices.ContainsFunc(d.topics, func(t kmsg.MetadataResponseTopic) bool {
		assigned := d.in(kmsg.ConsumerGroupHeartbeat, "Assignment.Topics") && d.want == absent && strings.Contains(d.where, render(reflect.ValueOf(&t.TopicID).Elem()))
		return (assigned || isGroupEpoch(d) && isBelow(d.want, d.have)) && d.after(func(x *exchange) bool {
			req := d.servedHeartbeat(x)
			if req == nil || req.SubscribedTopicRegex == nil {
				return false
			}
			matches, _ := regexp.MatchString("^(?:"+*req.SubscribedTopicRegex+")$", *t.Topic) // A member that leaves may send a bad one.
			return matches && !slices.ContainsFunc(x.topics, func(old kmsg.MetadataResponseTopic) bool { return old.TopicID == t.TopicID })
		})
	})
}

// isEpochOfATie tells the epoch that Kafka takes at each heartbeat while as many members ask for one assignor as for the other.
func isEpochOfATie(d difference) bool {
	return isGroupEpoch(d) && isBelow(d.have, d.want) && d.after(func(last *exchange) bool {
		if d.servedHeartbeat(last) == nil {
			return false
		}
		votes, counted := map[string]int{}, map[string]bool{}
		for x := last.previous; x != nil; x = x.previous {
			req := d.servedHeartbeat(x)
			if req == nil {
				continue
			}
			switch member := *x.kafka.resp.(*kmsg.ConsumerGroupHeartbeatResponse).MemberID; {
			case counted[member]:
			case req.MemberEpoch == -1:
				counted[member] = true
			case req.MemberEpoch >= 0 && req.ServerAssignor != nil:
				counted[member] = true
				votes[*req.ServerAssignor]++
			}
		}
		return votes["range"] > 0 && votes["range"] == votes["uniform"]
	})
}

// inheritsAMissingPartition tells that a classic group's leader has handed out a partition that its topic lacks.
func inheritsAMissingPartition(d difference) bool {
	missing := func(given kmsg.ConsumerMemberAssignmentTopic) bool {
		return slices.ContainsFunc(d.topics, func(t kmsg.MetadataResponseTopic) bool {
			return *t.Topic == given.Topic && slices.ContainsFunc(given.Partitions, func(p int32) bool { return int(p) >= len(t.Partitions) })
		})
	}
	return d.after(func(x *exchange) bool {
		req, ok := x.req.(*kmsg.SyncGroupRequest)
		return ok && d.isOfGroup(req.Group) && succeeded(x.kafka) && slices.ContainsFunc(req.GroupAssignment, func(a kmsg.SyncGroupRequestGroupAssignment) bool {
			var given kmsg.ConsumerMemberAssignment
			return given.ReadFrom(a.MemberAssignment) == nil && slices.ContainsFunc(given.Topics, missing)
		})
	})
}

// paddedNumber matches a rendered setting whose number has a space before or after it.
var paddedNumber = regexp.MustCompile(`Value:"( +\d+ *|\d+ +)"`)

// hasAPaddedNumber tells a group that Kafka does not list, as it has failed to apply its settings.
func hasAPaddedNumber(d difference) bool {
	padded := func(kind kmsg.ConfigResourceType, name string, configs reflect.Value) bool {
		return kind == kmsg.ConfigResourceTypeGroupConfig && d.isOfGroup(name) && paddedNumber.MatchString(render(configs))
	}
	return d.in(kmsg.ListConfigResources, "ConfigResources") && d.want == absent && strings.HasSuffix(d.have, " Type:32}") && d.after(func(x *exchange) bool {
		switch req := x.req.(type) {
		case *kmsg.AlterConfigsRequest:
			return !req.ValidateOnly && slices.ContainsFunc(req.Resources, func(r kmsg.AlterConfigsRequestResource) bool {
				return padded(r.ResourceType, r.ResourceName, reflect.ValueOf(r.Configs))
			})
		case *kmsg.IncrementalAlterConfigsRequest:
			return !req.ValidateOnly && slices.ContainsFunc(req.Resources, func(r kmsg.IncrementalAlterConfigsRequestResource) bool {
				return padded(r.ResourceType, r.ResourceName, reflect.ValueOf(r.Configs))
			})
		}
		return false
	})
}
