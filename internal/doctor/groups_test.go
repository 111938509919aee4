package doctor_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/internal/must"
)

func quickGroups() map[string]string {
	return map[string]string{
		"group.min.session.timeout.ms": "1", "group.consumer.assignment.interval.ms": "0",
		"group.consumer.min.heartbeat.interval.ms": "10", "group.consumer.heartbeat.interval.ms": "10",
		"group.consumer.min.session.timeout.ms": "20",
	}
}

func protocols() map[string]kgo.Opt {
	return map[string]kgo.Opt{
		"eager": kgo.Balancers(kgo.RangeBalancer()), "cooperative": kgo.Balancers(kgo.CooperativeStickyBalancer()), "consumer": kgo.ServerSideBalancer(),
	}
}

// join returns once the new member has a generation.
func join(t *testing.T, addr, group string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	member := connect(t, addr, slices.Concat([]kgo.Opt{
		kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.HeartbeatInterval(10 * time.Millisecond), kgo.FetchMaxWait(10 * time.Millisecond),
	}, opts)...)
	eventually(t, "a member to join", func() bool { _, generation := member.GroupMetadata(); return generation > 0 })
	return member
}

func TestAMemberThatKeepsRestarting(t *testing.T) {
	t.Parallel()
	for protocol, option := range protocols() {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			addr := start(t, quickGroups())["PLAINTEXT"]
			join(t, addr, "billing", option, kgo.ClientID("steady"))
			for range 3 {
				join(t, addr, "billing", option, kgo.ClientID("flaky")).Close()
			}
			expectOnly(t, connect(t, addr), doctor.Rebalancing, `group "billing"`, `client "flaky" at 127.0.0.1`, "leaves and joins again", "3 times")
		})
	}
}

func TestAMemberThatKeepsAskingForARebalance(t *testing.T) {
	t.Parallel()
	addr := start(t, quickGroups())["PLAINTEXT"]
	member := join(t, addr, "billing", kgo.ClientID("restless"))
	eventually(t, "six generations", func() bool {
		member.ForceRebalance()
		_, generation := member.GroupMetadata()
		return generation > 5
	})
	expectOnly(t, connect(t, addr), doctor.Rebalancing, `client "restless"`, "asks for a rebalance", "saying")
}

// awaitEmpty waits until the group's members have been evicted.
func awaitEmpty(t *testing.T, cl *kgo.Client) {
	eventually(t, "an eviction", func() bool {
		return len(must.Get((&kmsg.ListGroupsRequest{StatesFilter: []string{"Empty"}}).RequestWith(bounded(t), cl))(t).Groups) == 1
	})
}

func TestAMemberThatKeepsBeingEvicted(t *testing.T) {
	t.Parallel()
	classic := func(session, rebalance int32) func(context.Context, *kgo.Client) error {
		return func(ctx context.Context, cl *kgo.Client) error {
			req := &kmsg.JoinGroupRequest{
				Group: "billing", ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
				SessionTimeoutMillis: session, RebalanceTimeoutMillis: rebalance,
			}
			for {
				resp, err := req.RequestWith(ctx, cl)
				if err != nil {
					return err
				}
				switch req.MemberID, err = resp.MemberID, kerr.ErrorForCode(resp.ErrorCode); resp.ErrorCode {
				case kerr.MemberIDRequired.Code:
				case kerr.UnknownMemberID.Code: // The id lasts only as long as a session.
					req.MemberID = ""
				default:
					return err
				}
			}
		}
	}
	consumer := func(ctx context.Context, cl *kgo.Client) error {
		resp, err := (&kmsg.ConsumerGroupHeartbeatRequest{
			Group: "billing", MemberID: "one", RebalanceTimeoutMillis: 60_000,
			SubscribedTopicNames: []string{"orders"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}).RequestWith(ctx, cl)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	}
	for name, c := range map[string]struct {
		joinAndStall func(context.Context, *kgo.Client) error
		why          string
	}{
		"silent":          {classic(100, 60_000), "no heartbeat for its session timeout of 100ms"},
		"late":            {classic(60_000, 50), "its part of a rebalance within 50ms"},
		"silent consumer": {consumer, "no heartbeat for its session timeout of 50ms"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr := start(t, quickGroups(), map[string]string{"group.consumer.session.timeout.ms": "50"})["PLAINTEXT"]
			cl := connect(t, addr, kgo.ClientID("stalling"))
			for range 3 {
				must.OK(t, c.joinAndStall(bounded(t), cl))
				awaitEmpty(t, cl)
			}
			expectOnly(t, cl, doctor.Rebalancing, `client "stalling"`, c.why)
		})
	}
}

func TestAConsumerThatKeepsItsPartitionsTooLong(t *testing.T) {
	t.Parallel()
	addr := start(t, quickGroups())["PLAINTEXT"]
	cl := connect(t, addr, kgo.ClientID("clinging"))
	beat := func(member string, epoch int32) *kmsg.ConsumerGroupHeartbeatResponse {
		req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
		if req.Group, req.MemberID, req.MemberEpoch = "billing", member, epoch; epoch == 0 {
			req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = 20, []string{"orders"}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		}
		return must.Get(req.RequestWith(bounded(t), cl))(t)
	}
	for range 3 {
		epoch := beat("first", 0).MemberEpoch
		beat("second", 0)
		eventually(t, "an eviction", func() bool { return beat("first", epoch).ErrorCode == kerr.UnknownMemberID.Code })
		beat("second", -1)
	}
	expectOnly(t, cl, doctor.Rebalancing, `client "clinging"`, `member "first"`, "its part of a rebalance within 20ms")
}
