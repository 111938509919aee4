package shard

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/shard/shardtest"
)

func TestShardsFollowLeadership(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.want(r.write("a"), "a")
		parked := r.park()
		r.apply(leader(1, 2, 0), leader(2, self, 0))
		r.wantWaiting(parked)
		if n := len(slices.Collect(r.set.All())); n != 2 {
			t.Errorf("%d shards, want 2", n)
		}

		former := r.set.For("")
		r.apply(leader(0, 2, 1))
		r.wantError(kerr.NotCoordinator, parked, r.write(), Park(former, func(*journal, *Step, *Reply[string]) {}))

		r.apply(leader(0, self, 2))
		synctest.Wait()
		if n := r.log.Replays(); n != 2 {
			t.Errorf("%d replays before any request, want 2", n)
		}
		r.want(r.write(), "a")

		parked = r.park()
		r.apply(leader(0, self, 3))
		r.wantError(kerr.NotCoordinator, parked)

		r.apply(metadata.RemoveTopicRecord{ID: [16]byte{1}})
		r.wantError(kerr.NotCoordinator, r.write())
	})
}

func TestCloseFailsWaitersForGood(t *testing.T) {
	run(t, func(_ *testing.T, r *rig) {
		r.log.SetFaults(shardtest.Faults{HoldCommits: true})
		parked, uncommitted := r.park(), r.write("a")
		r.set.Close()
		r.log.Commit(1)
		r.apply(leader(0, self, 1))
		r.wantError(kerr.NotCoordinator, parked, uncommitted, r.write())
	})
}

func TestIdleShardsHaveNoRunnerOrTimer(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		for i := range int32(49) {
			r.apply(leader(i+1, self, 0))
		}
		r.want(r.write("a"), "a")
		synctest.Wait()
		for sh := range r.set.All() {
			if !sh.loaded || sh.running || sh.alarm != nil || sh.loadWatch != nil {
				t.Errorf("shard %d is not loaded and at rest", sh.id.Index)
			}
		}
	})
}

func TestHashIsJavas(t *testing.T) {
	for key, want := range map[string]int{
		"":                   0,
		"hello":              99162322,
		"my-group":           1906497762, // negative in Java
		"é":                  0xe9,
		"😀":                  0xd83d*31 + 0xde00,
		"polygenelubricants": 0, // the lowest int32
	} {
		if got := hash(key); got != want {
			t.Errorf("hash(%q) = %d, want %d", key, got, want)
		}
	}
}
