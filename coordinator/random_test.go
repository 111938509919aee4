package coordinator

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

// consume follows the protocol until the time given, crashing and leaving at
// random while unruly says so.
func (c *client) consume(random *rand.Rand, until time.Time, unruly func() bool) error {
	ctx, needsJoin := c.r.t.Context(), true
	for time.Now().Before(until) {
		var code int16
		switch {
		case unruly() && random.IntN(20) == 0:
			if random.IntN(2) == 0 {
				c.leave()
			}
			time.Sleep(time.Duration(random.IntN(15)) * time.Second)
			c.req.MemberID, needsJoin = "", true
		case needsJoin:
			join := c.r.JoinGroup(ctx, Client{}, new(c.req))
			if code = join.ErrorCode; code == kerr.MemberIDRequired.Code || code == 0 {
				c.req.MemberID, c.generation = join.MemberID, join.Generation
			}
			if code == 0 {
				req := c.syncRequest()
				for _, m := range join.Members {
					req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: []byte("work")})
				}
				sync := c.r.SyncGroup(ctx, req)
				if code = sync.ErrorCode; code == 0 && !bytes.Equal(sync.MemberAssignment, []byte("work")) {
					return fmt.Errorf("assigned %q", sync.MemberAssignment)
				}
				needsJoin = code != 0
			}
		default:
			code = c.heartbeat()
		}
		switch err := kerr.TypedErrorForCode(code); err {
		case nil, kerr.NotCoordinator, kerr.CoordinatorNotAvailable, kerr.MemberIDRequired:
		case kerr.RebalanceInProgress, kerr.IllegalGeneration:
			needsJoin = true
		case kerr.UnknownMemberID, kerr.FencedInstanceID:
			c.req.MemberID, needsJoin = "", true
		default:
			return err
		}
		time.Sleep(time.Duration(1+random.IntN(1000)) * time.Millisecond)
	}
	return nil
}

func TestGroupSettlesAfterChurnAndFaults(t *testing.T) {
	for seed := range uint64(20) {
		run(t, func(t *testing.T, r *rig) {
			calm := time.Now().Add(3 * time.Minute)
			end := calm.Add(2 * rebalanceTimeout)
			unruly := func() bool { return time.Now().Before(calm) }
			// All offer both protocols: a reload keeps only the one in use, and would
			// rightly refuse a joiner without it.
			clients := []*client{
				r.client("g", "range", "sticky"), r.client("g", "sticky", "range"), r.client("g", "range", "sticky"),
				r.static("g", "a", "sticky", "range"), r.static("g", "b", "range", "sticky"),
			}
			clients[0].req.Version = 9
			var running sync.WaitGroup
			for i, c := range clients {
				running.Go(func() {
					if err := c.consume(rand.New(rand.NewPCG(seed, uint64(i))), end, unruly); err != nil {
						t.Errorf("seed %d, client %d: %v", seed, i, err)
					}
				})
			}
			random := rand.New(rand.NewPCG(seed, 99))
			faults := []shardtest.Faults{{}, {}, {HoldCommits: true}, {Append: kerr.NotEnoughReplicas}}
			for unruly() {
				r.logs[0].SetFaults(faults[random.IntN(len(faults))])
				if random.IntN(5) == 0 {
					r.reload()
				}
				pass(time.Duration(random.IntN(10000)) * time.Millisecond)
			}
			r.logs[0].SetFaults(shardtest.Faults{})
			running.Wait()
			r.wantGroup("g", "Stable", len(clients))
			for _, c := range clients {
				wantCode(t, c.heartbeat(), nil)
			}
		})
	}
}
