package clients

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A groupProtocol is the way in which the members of a consumer group get their partitions.
type groupProtocol int

const (
	classicProtocol  groupProtocol = iota
	consumerProtocol               // KIP-848: the broker assigns, and sets the pace of heartbeats.
)

// memberSettings returns those that Java and librdkafka spell alike.
func (p groupProtocol) memberSettings() []string {
	settings := []string{"auto.offset.reset=earliest", fmt.Sprint("auto.commit.interval.ms=", commitInterval.Milliseconds())}
	if p == consumerProtocol {
		return append(settings, "group.protocol=consumer")
	}
	return append(settings,
		fmt.Sprint("heartbeat.interval.ms=", heartbeatInterval.Milliseconds()),
		fmt.Sprint("session.timeout.ms=", sessionTimeout.Milliseconds()))
}

// heartbeatSettings returns the broker's, for groups of a type: "consumer" or "share".
func heartbeatSettings(groupType string) map[string]string {
	// librdkafka waits one interval for a heartbeat's answer, and an assignment is sent only once.
	const interval = "3000"
	return map[string]string{
		"group." + groupType + ".heartbeat.interval.ms":     interval,
		"group." + groupType + ".min.heartbeat.interval.ms": interval,
	}
}

// describe returns a group's state and how many partitions each member has.
// It finds no members in a group of the other protocol.
func (p groupProtocol) describe(ctx context.Context, admin *kadm.Client, group string) (state string, shares []int, err error) {
	if p == consumerProtocol {
		groups, err := admin.DescribeConsumerGroups(ctx, group)
		for _, m := range groups[group].Members {
			share := 0
			m.Assignment.Each(func(string, int32) { share++ })
			shares = append(shares, share)
		}
		return groups[group].State, shares, err
	}
	groups, err := admin.DescribeGroups(ctx, group)
	for _, m := range groups[group].Members {
		share := 0
		if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) == 1 {
			share = len(assigned.Topics[0].Partitions)
		}
		shares = append(shares, share)
	}
	return groups[group].State, shares, err
}
