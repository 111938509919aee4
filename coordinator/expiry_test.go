package coordinator

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

// stored returns the keys that compaction would leave: "group" and "group/topic".
func (r *rig) stored() map[string]bool {
	synctest.Wait()
	keys := make(map[string]bool)
	for _, b := range r.logs[0].Batches() {
		for rec, err := range b.Records() {
			if err != nil {
				r.t.Fatal(err)
			}
			key, _ := record.ReadGroupKey(rec.Key)
			if kind, _ := record.TypeOf(rec.Key); kind == record.Offset {
				_, p, _ := record.ReadOffsetKey(rec.Key)
				key += "/" + p.Topic
			}
			if keys[key] = true; rec.Value == nil {
				delete(keys, key)
			}
		}
	}
	return keys
}

func TestOffsetsWithoutMembersExpireByCommitTime(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.mustCommit("g", "orders", 0, 1)
		pass(time.Hour)
		r.mustCommit("g", "users", 0, 2)
		r.reload()
		pass(retention - time.Hour - time.Second)
		wantEqual(t, r.stored(), map[string]bool{"g/orders": true, "g/users": true})
		pass(time.Second)
		wantEqual(t, r.stored(), map[string]bool{"g/users": true})
		pass(time.Hour)
		r.wantGroup("g", "Dead", 0)
		r.reload()
		r.wantGroup("g", "Dead", 0)
	})
}

func TestOffsetsOfAGroupExpireAfterItsLastMemberLeaves(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		a, worker := r.client("g"), r.client("workers")
		worker.req.ProtocolType = "connect"
		for _, c := range []*client{a, worker} {
			c.req.SessionTimeoutMillis = int32((30 * time.Minute).Milliseconds())
			r.form(c)
			wantCode(t, c.commit("orders", 1), nil)
			wantCode(t, c.commit("users", 2), nil)
		}
		for range 2 * retention / checkInterval {
			pass(checkInterval)
			a.heartbeat()
			worker.heartbeat()
		}
		kept := map[string]bool{"g": true, "g/orders": true, "workers": true, "workers/orders": true, "workers/users": true}
		wantEqual(t, r.stored(), kept)

		a.leave()
		worker.leave()
		pass(time.Hour)
		r.reload()
		pass(retention - time.Hour - time.Second)
		wantEqual(t, r.stored(), kept)
		pass(time.Second)
		wantEqual(t, r.stored(), nil)
	})
}

func TestCommitWithItsOwnRetentionTime(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for topic, millis := range map[string]int64{"orders": time.Hour.Milliseconds(), "users": math.MaxInt64} {
			req := commitRequest(4, "g", topic, 0, 1)
			req.RetentionTimeMillis = millis
			wantCode(t, r.commit(req), nil)
		}
		r.reload()
		pass(time.Hour - time.Second)
		r.wantOffset("g", "orders", 0, 1)
		pass(time.Second)
		r.wantOffset("g", "orders", 0, -1)
		pass(2 * retention)
		r.wantOffset("g", "users", 0, 1)
	})
}

func TestEmptyGroupStaysForAPendingMember(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		first, second := r.client("abandoned"), r.client("g")
		first.askForID()
		pass(checkInterval - time.Second)
		second.askForID()
		pass(time.Second)
		wantEqual(t, r.stored(), map[string]bool{"g": true})
		second.join()
	})
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	for name, test := range map[string]struct{ away, recreate bool }{
		"deleted":              {},
		"recreated":            {recreate: true},
		"deleted while away":   {away: true},
		"recreated while away": {away: true, recreate: true},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, r *rig) {
				r.mustCommit("g", "orders", 0, 1)
				r.mustCommit("g", "users", 0, 2)
				if test.away {
					r.moveTo(2)
				}
				r.apply(metadata.RemoveTopicRecord{ID: ordersID})
				if test.recreate {
					r.createTopic("orders", [16]byte{9}, 1)
				}
				if test.away {
					r.moveTo(self)
				}
				r.wantOffset("g", "orders", 0, -1)
				wantEqual(t, r.stored(), map[string]bool{"g/users": true})
			})
		})
	}
}

func TestCommitThatRacesWithItsTopicsDeletionIsNotKept(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.logs[0].SetFaults(shardtest.Faults{ReplayDelay: time.Second})
		r.reload()
		answer := begin(func() int16 { return r.commit(commitRequest(8, "g", "orders", 0, 1)) })
		r.apply(metadata.RemoveTopicRecord{ID: ordersID})
		wantCode(t, <-answer, nil)
		wantEqual(t, r.stored(), nil)
	})
}

func TestGroupWithMoreOffsetsThanABatchHoldsCanBeDeleted(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.logs[0].SetFaults(shardtest.Faults{MaxBatchBytes: 300})
		r.createTopic("wide", [16]byte{9}, 100)
		for p := range int32(100) {
			r.mustCommit("g", "wide", p, 1)
		}
		resp := r.DeleteGroups(t.Context(), &kmsg.DeleteGroupsRequest{Groups: []string{"g"}})
		wantCode(t, resp.Groups[0].ErrorCode, nil)
		r.reload()
		r.wantGroup("g", "Dead", 0)
	})
}

func TestReloadChangesNeitherOffsetsNorTheirExpiryAtAnyVersion(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		const first, last = 2, firstVersionWithTopicIDs
		for version := int16(first); version <= last; version++ {
			req := commitRequest(version, fmt.Sprint("v", version), "orders", 0, 7)
			req.Topics[0].TopicID = r.image.Topic("orders").ID
			wantCode(t, r.commit(req), nil)
		}
		wantAll := func(offset int64) {
			for version := first; version <= last; version++ {
				r.wantOffset(fmt.Sprint("v", version), "orders", 0, offset)
			}
		}
		pass(time.Hour)
		r.reload()
		pass(retention - time.Hour - time.Second)
		wantAll(7)
		pass(time.Second)
		wantAll(-1)
	})
}
