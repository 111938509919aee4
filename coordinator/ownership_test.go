package coordinator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/assign"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

// A process takes partitions as early as its protocol allows, and gives them up late.
type process interface {
	act(w *world)
	stop(w *world)
	owns() assign.Set
}

// world is an application whose processes change their protocol as they restart.
type world struct {
	*rig
	*rand.Rand
	calm      bool
	processes [5]process
	started   int
}

func smallBatches() shardtest.Faults { return shardtest.Faults{MaxBatchBytes: 1500} }

func (w *world) mishap(oneIn int) bool { return !w.calm && w.IntN(oneIn) == 0 }

func (w *world) topics() []string {
	if w.mishap(3) {
		return []string{"orders"}
	}
	return []string{"orders", "users"}
}

func (w *world) start(slot int, classic bool) {
	if classic {
		c := w.client("g")
		c.req.Version, c.req.SessionTimeoutMillis = 5, int32(memberSession.Milliseconds())
		w.processes[slot] = &cooperator{client: c, mustJoin: true}
		return
	}
	w.started++
	b := w.beater(fmt.Sprint("m", w.started), w.topics()...)
	if slot == 0 {
		b.req.InstanceID, b.req.ServerAssignor = new("i"), new("range")
	}
	w.processes[slot] = b
}

func (b *beater) owns() assign.Set { return b.owned }

func (b *beater) act(w *world) {
	if !w.mishap(2) {
		b.owned = b.told
	}
	if w.calm || w.mishap(15) {
		b.req.SubscribedTopicNames = w.topics()
	}
	before := len(w.logs[0].Batches())
	resp := b.send(b.req.MemberEpoch)
	switch {
	case w.mishap(12): // Its records were not all replicated.
		batches := w.logs[0].Batches()
		w.failOver(batches[:before+w.IntN(len(batches)-before+1)], smallBatches())
	case w.mishap(10): // The answer is lost.
	case resp.ErrorCode == 0:
		b.hear(resp)
	case resp.ErrorCode == kerr.FencedMemberEpoch.Code || resp.ErrorCode == kerr.UnreleasedInstanceID.Code:
		b.req.MemberEpoch, b.owned, b.told = 0, nil, nil
	default:
		w.t.Fatalf("%s: %v", b.req.MemberID, kerr.ErrorForCode(resp.ErrorCode))
	}
}

func (b *beater) stop(w *world) {
	b.owned = nil
	if b.req.InstanceID != nil && w.IntN(2) == 0 {
		b.send(-2)
	} else {
		b.send(-1)
	}
}

// cooperator is a classic member that keeps its partitions through a rebalance.
type cooperator struct {
	*client
	owned, told assign.Set
	mustJoin    bool
	joining     <-chan *kmsg.JoinGroupResponse
	syncing     <-chan *kmsg.SyncGroupResponse
}

func (c *cooperator) owns() assign.Set { return c.owned }
func (c *cooperator) stop(*world)      { c.leave() }

func (c *cooperator) act(w *world) {
	switch {
	case len(c.joining) > 0:
		resp := <-c.joining
		if c.joining = nil; resp.ErrorCode == 0 || resp.ErrorCode == kerr.MemberIDRequired.Code {
			c.req.MemberID = resp.MemberID
		}
		if c.succeeded(resp.ErrorCode) {
			c.generation, c.mustJoin = resp.Generation, false
			req := c.syncRequest()
			req.GroupAssignment = w.lead(resp.Members)
			c.syncing = w.trySync(req)
		}
	case len(c.syncing) > 0:
		resp := <-c.syncing
		if c.syncing = nil; c.succeeded(resp.ErrorCode) {
			var assignment kmsg.ConsumerMemberAssignment
			wantEqual(w.t, assignment.ReadFrom(resp.MemberAssignment), nil)
			c.told = nil
			for _, t := range assignment.Topics {
				c.told = union(c.told, w.resolve(t.Topic, t.Partitions))
			}
			c.owned = union(c.owned, c.told)
			c.mustJoin = len(c.owned) > len(c.told)
		}
	case c.joining != nil || c.syncing != nil:
	case c.mustJoin && !w.mishap(2):
		c.owned = c.told
		subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"orders", "users"}}
		for _, p := range c.owned {
			subscription.OwnedPartitions = append(subscription.OwnedPartitions,
				kmsg.ConsumerMemberMetadataOwnedPartition{Topic: w.image.TopicByID(p.TopicID).Name, Partitions: []int32{p.Index}})
		}
		c.req.Protocols[0].Metadata = subscription.AppendTo(nil)
		c.joining = c.tryJoin()
	default:
		c.succeeded(c.heartbeat())
	}
}

func (c *cooperator) succeeded(code int16) bool {
	switch code {
	case 0:
		return true
	case kerr.UnknownMemberID.Code:
		c.req.MemberID, c.owned, c.told = "", nil, nil
	case kerr.IllegalGeneration.Code:
		c.owned, c.told = nil, nil
	}
	c.mustJoin = true
	return false
}

func (w *world) resolve(topic string, indexes []int32) (set assign.Set) {
	for _, index := range indexes {
		set = append(set, metadata.PartitionID{TopicID: w.image.Topic(topic).ID, Index: index})
	}
	return set
}

// lead gives out free partitions, and has some others revoked for the next round.
func (w *world) lead(members []kmsg.JoinGroupResponseMember) (assignments []kmsg.SyncGroupRequestGroupAssignment) {
	if len(members) == 0 {
		return nil
	}
	owners := make(map[metadata.PartitionID]int)
	for i, m := range members {
		var subscription kmsg.ConsumerMemberMetadata
		wantEqual(w.t, subscription.ReadFrom(m.ProtocolMetadata), nil)
		for _, t := range subscription.OwnedPartitions {
			owners[w.resolve(t.Topic, t.Partitions)[0]] = i
		}
	}
	shares := make([]kmsg.ConsumerMemberAssignment, len(members))
	for _, topic := range []string{"orders", "users"} {
		for _, p := range w.resolve(topic, []int32{0, 1, 2, 3}) {
			owner, owned := owners[p]
			if !owned {
				owner = w.IntN(len(members))
			} else if w.mishap(4) {
				continue
			}
			shares[owner].Topics = append(shares[owner].Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic, Partitions: []int32{p.Index}})
		}
	}
	for i, m := range members {
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: shares[i].AppendTo(nil)})
	}
	return assignments
}

// round lets each process act once, and returns how many partitions have an owner.
func (w *world) round(classicShare int) (owned int) {
	for _, slot := range w.Perm(len(w.processes)) {
		switch p := w.processes[slot]; {
		case p == nil:
			w.start(slot, w.IntN(10) < classicShare)
		case w.mishap(12):
			p.stop(w)
			w.processes[slot] = nil
		case w.mishap(60):
			w.failOver(w.compacted(w.IntN(2) == 0), smallBatches())
		default:
			p.act(w)
		}
		synctest.Wait()
		var all assign.Set
		for _, p := range w.processes {
			if p != nil {
				all = append(all, p.owns()...)
			}
		}
		if owned = len(all); len(union(all, nil)) < owned {
			w.t.Fatalf("a partition has two owners: %v", slices.SortedFunc(slices.Values(all), assign.Compare))
		}
	}
	pass(700 * time.Millisecond)
	return owned
}

func TestNoPartitionHasTwoOwnersThroughChurnMigrationsAndFailovers(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, seed) // for the member ids
			run(t, func(t *testing.T, r *rig) {
				w := &world{rig: r, Rand: rand.New(rand.NewPCG(seed, 0))}
				r.logs[0].SetFaults(smallBatches())
				for range 6 {
					classicShare := []int{0, 5, 9, 10}[w.IntN(4)]
					for range 30 {
						w.round(classicShare)
					}
				}
				w.calm = true
				// A member that a failover brought back has a session, and another after a downgrade.
				for start := time.Now(); time.Since(start) < 3*memberSession; {
					w.round(5)
					pass(2 * time.Second)
				}
				wantEqual(t, w.round(5), 8)
			})
		})
	}
}
