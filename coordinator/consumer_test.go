package coordinator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

// revoking returns a member that has been told to give up half of "orders", and the one that waits for it.
func (r *rig) revoking() (a, b *beater) {
	a = r.beater("a", "orders").beat()
	pass(assignmentInterval)
	b = r.beater("b", "orders").beat()
	a.cling()
	wantEqual(r.t, len(a.told), 2)
	return a, b
}

func TestASilentConsumerLosesItsPartitionsAfterItsGroupsSession(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.apply(metadata.GroupConfigRecord{Group: "g", Configs: map[string]string{"consumer.session.timeout.ms": "50000"}})
		a, b := r.revoking()
		pass(50*time.Second - 1)
		b.beat().wantOwns(0)
		pass(1)
		b.beat().wantOwns(4)
		a.wantRefused(kerr.UnknownMemberID)
	})
}

func TestARevocationOutlivesAReloadAndStillHasADeadline(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.revoking()
		before := r.describeConsumers()
		r.failOver(r.compacted(false), shardtest.Faults{})
		wantEqual(t, r.describeConsumers(), before)
		for range 2 {
			a.cling()
			b.beat().wantOwns(0)
			pass(rebalanceTimeout / 2)
		}
		a.wantRefused(kerr.UnknownMemberID)
		b.beat().wantOwns(4)
	})
}

func TestTheEpochsOfAMembersPartitionsOutliveAReload(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.revoking()
		a.beat().beat()
		b.beat()
		r.reload()
		commit := func(m *beater) int16 {
			req := commitRequest(9, "g", "orders", m.owned[0].Index, 1)
			req.MemberID, req.Generation = m.req.MemberID, m.req.MemberEpoch-1
			return r.commit(req)
		}
		wantCode(t, commit(a), nil)
		wantCode(t, commit(b), kerr.StaleMemberEpoch)
	})
}

func TestAPausedStaticMemberKeepsItsPartitionsForOneSession(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, b := r.beater("a", "orders"), r.beater("b", "orders")
		a.req.InstanceID = new("i")
		wantCode(t, a.beat().send(-2).ErrorCode, nil)
		r.reload()
		pass(memberSession - 1)
		b.beat().wantOwns(0)
		pass(assignmentInterval)
		b.beat().wantOwns(4)
	})
}

func TestACrowdOfJoinersSharesOneAssignment(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const size = 200
		r.createTopic("wide", [16]byte{9}, 10*size)
		var members []*beater
		for i := range size {
			members = append(members, r.beater(fmt.Sprint(i), "wide").beat())
		}
		wantEqual(t, members[1].send(members[1].req.MemberEpoch).HeartbeatIntervalMillis, 500)
		pass(assignmentInterval)
		members[0].beat()
		for _, m := range members {
			m.beat().wantOwns(10)
		}
		wantEqual(t, members[1].send(members[1].req.MemberEpoch).HeartbeatIntervalMillis, 5000)
		if written := len(r.storedRecords()); written > 6*size {
			t.Fatalf("%d members wrote %d records", size, written)
		}
	})
}

func TestAMemberThatDropsATopicLosesItBeforeTheNextAssignment(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		a := r.beater("a", "orders", "users").beat()
		a.req.SubscribedTopicNames = []string{"users"}
		a.beat().wantOwns(4)
		r.wantListed("consumer Assigning")
	})
}

func TestAPatternFollowsTopicsAlsoWhileTheGroupIsNotLoaded(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a := r.beater("a")
		a.req.SubscribedTopicRegex = new(`\Qord\E.*`)
		a.beat().wantOwns(4)
		settle := func(count int) {
			t.Helper()
			pass(assignmentInterval)
			a.beat().beat().wantOwns(count)
		}
		r.createTopic("ordeals", [16]byte{8}, 1)
		r.createTopic("borders", [16]byte{9}, 8)
		settle(5)
		r.apply(metadata.RemoveTopicRecord{ID: ordersID})
		r.createTopic("orders", [16]byte{10}, 2)
		settle(3)
		r.moveTo(self + 1)
		r.apply(partitionRecord([16]byte{8}, 1, self, 0))
		r.reload()
		settle(4)
		epoch := a.req.MemberEpoch
		r.reload()
		settle(4)
		wantEqual(t, a.req.MemberEpoch, epoch)
	})
}

func TestJoinsPastALimitAreRefused(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.config.ConsumerGroupMaxSize = 1
		r.apply()
		r.logs[0].SetFaults(shardtest.Faults{MaxBatchBytes: 1000})
		r.beater("large", strings.Repeat("t", 1000)).wantRefused(kerr.UnknownServerError)
		a := r.beater("a", "orders")
		a.req.SubscribedTopicRegex = new(strings.Repeat("[a-z]{1000}", 11))
		a.wantRefused(kerr.InvalidRegularExpression)
		a.req.SubscribedTopicRegex, a.req.InstanceID = nil, new("i")
		a.beat()
		r.beater("b", "orders").wantRefused(kerr.GroupMaxSizeReached)
		wantCode(t, (<-r.client("g").tryJoin()).ErrorCode, kerr.GroupMaxSizeReached)

		a.send(-2)
		successor := r.beater("c", "orders")
		successor.req.InstanceID = a.req.InstanceID
		successor.beat().wantOwns(4)
		r.apply(metadata.FeatureRecord{Name: metadata.GroupVersion})
		successor.wantRefused(kerr.UnsupportedVersion)
	})
}

func TestAConsumerGroupExpiresAfterItsMembersAndOffsets(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.mustCommit("g", "orders", 0, 1)
		r.mustCommit("g", "users", 0, 2)
		a := r.beater("a")
		a.req.SubscribedTopicRegex = new("o.*")
		for range (retention + checkInterval) / (40 * time.Second) {
			a.beat()
			pass(40 * time.Second)
		}
		r.wantOffset("g", "orders", 0, 1)
		r.wantOffset("g", "users", 0, -1)
		pass(memberSession + checkInterval)
		r.wantListed()
		r.reload()
		r.wantListed()
		wantEqual(t, len(r.compacted(false)), 0)
	})
}

// leadOrders forms a classic group in which the first member has all of "orders".
func (r *rig) leadOrders(members ...*client) {
	r.gather(members...)
	all := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1, 2, 3}}}}
	req := members[0].syncRequest(members[0])
	req.GroupAssignment[0].MemberAssignment = all.AppendTo(nil)
	wantCode(r.t, (<-r.trySync(req)).ErrorCode, nil)
}

func TestAChangeOfKindIsWholeWhereverTheLogEnds(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.leadOrders(r.client("g"), r.client("g"), r.client("g"), r.client("g"))
		first := len(r.logs[0].Batches())
		r.logs[0].SetFaults(shardtest.Faults{MaxBatchBytes: 700})
		wantCode(t, r.beater("a", "orders").beat().send(-1).ErrorCode, nil)
		batches := r.logs[0].Batches()
		if len(batches) < first+5 {
			t.Fatalf("the changes took only %d batches", len(batches)-first)
		}
		for end := first; end <= len(batches); end++ {
			r.failOver(batches[:end], shardtest.Faults{})
			if d := r.describeConsumers(); d.ErrorCode == 0 {
				wantEqual(t, len(d.Members) >= 4, true)
			} else {
				wantEqual(t, len(r.describe("g").Members), 4)
				wantEqual(t, len(r.compacted(false)), 1)
			}
		}
		r.wantListed("classic PreparingRebalance")
	})
}

func TestAnUpgradeWaitsForACooperativeMembersRevocation(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		old := r.client("g")
		owning := kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"orders"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "users", Partitions: []int32{0}}}}
		old.req.Protocols[0].Metadata = owning.AppendTo(nil)
		r.leadOrders(old)
		a := r.beater("a", "users").beat()
		a.wantOwns(3)
		wantCode(t, old.heartbeat(), kerr.RebalanceInProgress)
		old.req.Protocols[0].Metadata = subscription("orders")
		old.join()
		a.beat().wantOwns(4)
	})
}

func TestTheMigrationPolicyIsObeyed(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		old, a := r.client("g"), r.beater("a", "orders")
		r.leadOrders(old)
		allow := func(upgrade, downgrade bool) {
			r.config.UpgradeGroups, r.config.DowngradeGroups = upgrade, downgrade
			r.apply()
		}
		allow(false, true)
		a.wantRefused(kerr.GroupIDNotFound)
		allow(true, false)
		a.beat().send(-1)
		pass(assignmentInterval)
		wantCode(t, old.heartbeat(), kerr.RebalanceInProgress)
		old.join()
		r.wantListed("consumer Stable")
		allow(false, false)
		wantCode(t, (<-old.tryJoin()).ErrorCode, kerr.InconsistentGroupProtocol)
	})
}

func TestAStaticMemberChangesItsProtocolWithoutARebalance(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.leadOrders(r.static("g", "i"))
		a := r.beater("a", "orders")
		a.req.InstanceID = new("i")
		a.beat().wantOwns(4)
		a.send(-2)
		back := r.static("g", "i")
		back.join()
		r.wantListed("classic Stable")
		var assignment kmsg.ConsumerMemberAssignment
		wantEqual(t, assignment.ReadFrom([]byte(back.sync())), nil)
		wantEqual(t, assignment.Topics[0].Partitions, []int32{0, 1, 2, 3})
	})
}

func TestAClassicMemberOfAConsumerGroupMustJoinInTime(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		old := r.client("g")
		r.leadOrders(old)
		a := r.beater("a", "orders")
		for range rebalanceTimeout / (5 * time.Second) {
			a.beat().wantOwns(0)
			wantCode(t, old.heartbeat(), kerr.RebalanceInProgress)
			pass(5 * time.Second)
		}
		wantCode(t, old.heartbeat(), kerr.UnknownMemberID)
		a.beat().wantOwns(4)
	})
}
