package quorum

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
)

func inGroup(t *testing.T, size int, test func(g *group, leader *replica)) {
	synctest.Test(t, func(t *testing.T) {
		g := newGroup(t, size)
		test(g, g.leader(0))
	})
}

func TestSilentLeaderIsReplacedWhenItsLeaseEnds(t *testing.T) {
	inGroup(t, 3, func(g *group, old *replica) {
		term, began := old.state().Term, time.Now()
		g.isolate(old)
		lost, unconfirmed := make(chan error), make(chan error)
		go func() { lost <- old.say("lost") }()
		go func() { unconfirmed <- old.Confirm(g.Context(), term) }()

		next := g.leader(term)
		s := next.state()
		if took := time.Since(began); took < 1900*time.Millisecond || took > 2400*time.Millisecond {
			g.Errorf("the election took %v", took)
		}
		if s.Predecessor.ID != old.Self().ID || s.Silence < 2*time.Second {
			g.Errorf("status %+v", s)
		}
		must.OK(g.T, next.say("kept"))
		if a, b := <-lost, <-unconfirmed; !errors.Is(a, ErrDeposed) || !errors.Is(b, ErrNotLeader) {
			g.Errorf("the old leader answered %v and %v", a, b)
		}
		g.network.Heal()
		if g.converge() != next || !slices.Equal(old.log(), []string{"kept"}) {
			g.Errorf("the old leader has %q", old.log())
		}
	})
}

func TestDeadLeaderIsReplacedAtOnce(t *testing.T) {
	for _, size := range []int{3, 5} {
		inGroup(t, size, func(g *group, old *replica) {
			term := old.state().Term
			old.crash(0)
			began := time.Now()
			for _, r := range g.followers(old) {
				r.LeaderGone(g.Context(), old.Self().ID)
				time.Sleep(time.Millisecond)
			}
			if s := g.leader(term).state(); time.Since(began) > 300*time.Millisecond || s.Term != term+1 {
				g.Errorf("term %d after %v", s.Term, time.Since(began))
			}
		})
	}
}

func TestRestartedLeaderNeedNotWaitOutItsOwnLease(t *testing.T) {
	inGroup(t, 3, func(g *group, old *replica) {
		term, began := old.state().Term, time.Now()
		g.start(old.id, old.crash(0))
		if g.leader(term); time.Since(began) > 700*time.Millisecond {
			g.Errorf("the election took %v", time.Since(began))
		}
	})
}

func TestOneMistakenFollowerCausesNoElection(t *testing.T) {
	inGroup(t, 3, func(g *group, leader *replica) {
		term, followers := leader.state().Term, g.followers(leader)
		followers[0].LeaderGone(g.Context(), leader.Self().ID)
		time.Sleep(time.Second)
		g.isolate(followers[1])
		time.Sleep(10 * time.Second)
		g.network.Heal()
		if g.converge() != leader || leader.state().Term != term {
			g.Errorf("the term went from %d to %d", term, g.leader(0).state().Term)
		}
	})
}

func TestHandOverSkipsADeadSuccessor(t *testing.T) {
	inGroup(t, 3, func(g *group, old *replica) {
		followers, began := g.followers(old), time.Now()
		followers[0].crash(0)
		must.OK(g.T, old.HandOver(g.Context()))
		if g.leader(0) != followers[1] || time.Since(began) > 100*time.Millisecond {
			g.Errorf("node %d leads after %v", g.leader(0).id, time.Since(began))
		}
		old.crash(0)
		if err := followers[1].HandOver(g.Context()); !errors.Is(err, errNoSuccessor) {
			g.Error(err)
		}
	})
}

func TestLaggingMemberCatchesUpFromASnapshot(t *testing.T) {
	inGroup(t, 3, func(g *group, leader *replica) {
		late := g.followers(leader)[0]
		fs := late.crash(0)
		for i := range 100 {
			must.OK(g.T, leader.say(fmt.Sprint("word", i)))
		}
		late = g.start(late.id, fs)
		g.converge()
		late.locked(func() {
			if late.restores != 2 || len(late.words) != 100 {
				g.Errorf("%d words after %d snapshots", len(late.words), late.restores)
			}
		})
	})
}

func TestWipedNodeHasNoVoteUntilItIsSwappedIn(t *testing.T) {
	inGroup(t, 3, func(g *group, leader *replica) {
		followers, term := g.followers(leader), leader.state().Term
		followers[0].crash(0)
		wiped := g.start(followers[0].id, newDisk(g.T))
		fs := followers[1].crash(0)
		if err := leader.say("unsafe"); !errors.Is(err, ErrDeposed) {
			g.Fatal("with one real voter of three:", err)
		}
		other := g.start(followers[1].id, fs)

		leader = g.leader(term)
		s, member := leader.state(), wiped.Self()
		learning := append(slices.Clone(s.Members), member)
		must.OK(g.T, leader.Reconfigure(g.Context(), s.Term, s.Members, learning))
		if err := leader.Reconfigure(g.Context(), s.Term, s.Members, learning); !errors.Is(err, ErrBusy) {
			g.Fatal("a change from an old list:", err)
		}
		g.converge()
		member.Voter = true
		swapped := append(slices.DeleteFunc(slices.Clone(s.Members), func(m peer.Member) bool { return m.NodeID == wiped.id }), member)
		must.OK(g.T, leader.Reconfigure(g.Context(), s.Term, learning, swapped))
		if other == leader {
			other = g.replicas[3-leader.id-wiped.id]
		}
		other.crash(0)
		must.OK(g.T, leader.say("safe"))
	})
}

func TestOldCopyOfALogStopsItsNodeAlone(t *testing.T) {
	inGroup(t, 3, func(g *group, leader *replica) {
		r := g.followers(leader)[0]
		backup := r.fs.Crash(0)
		must.OK(g.T, leader.say("a"))
		g.converge()
		r.crash(0)
		r = g.start(r.id, backup)
		g.await("the failure", func() bool { return r.failed() != nil })
		if !strings.Contains(r.failed().Error(), "old copy") {
			g.Error(r.failed())
		}
		must.OK(g.T, leader.say("b"))
	})
}

func TestMembersMeetAfterAllHaveMoved(t *testing.T) {
	inGroup(t, 3, func(g *group, _ *replica) {
		for _, r := range slices.Clone(g.replicas) {
			g.startAt(r.id, r.crash(0), fmt.Sprint(r.id, ":2"))
		}
		for _, r := range g.replicas[1:] {
			must.OK(g.T, g.replicas[0].Introduce(g.Context(), r.Self()))
		}
		must.OK(g.T, g.leader(0).say("a"))
	})
}

func TestRandomFaultsLoseNoAcknowledgedEntry(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inGroup(t, 3+2*int(seed%2), func(g *group, _ *replica) {
				random := rand.New(rand.NewPCG(seed, 0))
				var acked []string
				for step := range 40 {
					g.disturb(random)
					for _, r := range g.replicas {
						if word := fmt.Sprint(step, "/", r.id); r.state().Leading && r.say(word) == nil {
							acked = append(acked, word)
						}
					}
				}
				g.network.Heal()
				for _, r := range slices.Clone(g.replicas) {
					g.start(r.id, r.crash(seed))
				}
				kept := slices.DeleteFunc(g.converge().log(), func(word string) bool { return !slices.Contains(acked, word) })
				if len(acked) < 5 || !slices.Equal(kept, acked) {
					g.Errorf("acknowledged %q, kept %q", acked, kept)
				}
			})
		})
	}
}

func (g *group) disturb(random *rand.Rand) {
	r := g.replicas[random.IntN(len(g.replicas))]
	switch random.IntN(7) {
	case 0:
		g.start(r.id, r.crash(random.Uint64()))
	case 1:
		r.fs.CutPowerAt(1 + random.IntN(6))
	case 2:
		g.isolate(r)
	case 3:
		g.network.Cut(fmt.Sprint(r.id), fmt.Sprint(random.IntN(len(g.replicas))))
	default:
		g.network.Heal()
	}
	for _, r := range slices.Clone(g.replicas) {
		if r.failed() != nil {
			g.start(r.id, r.crash(random.Uint64()))
		}
	}
	time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond)
}
