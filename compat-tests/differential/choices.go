package differential

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where several answers are equally right, Kafka's follows from the order of a hash table of random
// ids, so it does not even agree with itself. A sequence ends when the brokers have chosen differently.
var (
	choiceOfOwners = &deliberate{name: "free choice: which member gets which partition"}

	freeChoices = []*deliberate{
		{
			name: "free choice: who succeeds a group's leader", diverges: true,
			covers: func(d difference) bool {
				return d.in(kmsg.JoinGroup, "LeaderID") && d.want != `""` && d.have != `""` &&
					(d.after(is(kmsg.LeaveGroup)) || d.after(is(kmsg.ConsumerGroupHeartbeat)))
			},
		},
		{
			name: "free choice: a tied vote for a protocol", diverges: true,
			covers: func(d difference) bool {
				prefers := func(name string) func(*exchange) bool {
					return func(x *exchange) bool { return strings.Contains(show(x.req), "Protocols:[{Name:"+name) }
				}
				return (d.in(kmsg.JoinGroup, "Protocol") || d.in(kmsg.DescribeGroups, "Groups.Protocol")) && d.after(prefers(d.want)) && d.after(prefers(d.have))
			},
		},
	}
)

// targets holds the partitions meant for each member of a sequence's consumer and share groups.
type targets map[string][]string

func mayAssign(req kmsg.Request) bool {
	return mayRelease(req) || req.Key() == kmsg.ShareGroupHeartbeat.Int16()
}

func (s *side) targets(st step) targets {
	var req kmsg.Request = &kmsg.ConsumerGroupDescribeRequest{Groups: groupNames}
	if st.req.Key() == kmsg.ShareGroupHeartbeat.Int16() {
		req = &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: groupNames}
	}
	all := targets{}
	add := func(group, member, topic string, partitions []int32) {
		for _, p := range partitions {
			all[group+member] = append(all[group+member], fmt.Sprint(group, topic, p))
		}
	}
	switch resp := s.canonical(outcome{fate: answered, resp: probe[kmsg.Response](s, req)}, st.number).resp.(type) {
	case *kmsg.ConsumerGroupDescribeResponse:
		for _, g := range resp.Groups {
			for _, m := range g.Members {
				for _, t := range m.TargetAssignment.TopicPartitions {
					add(g.Group, m.MemberID, t.Topic, t.Partitions)
				}
			}
		}
	case *kmsg.ShareGroupDescribeResponse:
		for _, g := range resp.Groups {
			for _, m := range g.Members {
				for _, t := range m.Assignment.TopicPartitions {
					if len(g.Members) > 1 {
						add(g.GroupID, m.MemberID, t.Topic, t.Partitions)
					}
				}
			}
		}
	}
	return all
}

// rearranges tells whether two assignments differ, but hand out the same partitions. A share group
// shows only what each member has heard so far, so there any difference between several members counts.
func (t targets) rearranges(other targets, shared bool) bool {
	return !maps.EqualFunc(t, other, slices.Equal) && (shared || slices.Equal(t.union(), other.union()))
}

func (t targets) union() []string {
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(t))...)))
}
