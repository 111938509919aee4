package control

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestClusterFormsOnlyWhenEveryVoterIsThere(t *testing.T) {
	inCluster(t, func(c *cluster) {
		first, second := c.launch(voter(1)), c.launch(voter(2).set("cluster.id", "chosen"))
		time.Sleep(20 * time.Second)
		if first.Image().ClusterID() != "" || !strings.Contains(first.log.String(), "n3:9093") {
			c.Fatalf("cluster %q; log: %s", first.Image().ClusterID(), &first.log)
		}
		for _, p := range append(c.start(voter(3)), first, second) {
			if err := p.outcome(); err != nil || p.folders.ClusterID() != "chosen" {
				c.Errorf("node %d has the cluster %q: %v", p.id, p.folders.ClusterID(), err)
			}
		}
	})
}

func TestClusterFormsWithoutAPauseOnceItsLastVoterIsThere(t *testing.T) {
	for last := range int32(3) {
		inCluster(t, func(c *cluster) {
			early := []*process{c.launch(voter((last+1)%3 + 1)), c.launch(voter((last+2)%3 + 1))}
			time.Sleep(1234 * time.Millisecond)
			began := time.Now()
			for _, p := range append(early, c.launch(voter(last+1))) {
				must.OK(c, p.outcome())
			}
			if paused := time.Since(began); paused > 0 {
				c.Errorf("with voter %d last, the nodes paused for %v", last+1, paused)
			}
		})
	}
}

func TestWaitingNodeSaysOnceWhomItWaitsFor(t *testing.T) {
	seeded := func(id int32) spec { return spec{id: id, roles: combined, seeds: "n1:9093,n2:9093,n3:9093"} }
	for need, specs := range map[string]func(*cluster) []spec{
		"all voters":               func(*cluster) []spec { return []spec{voter(1), voter(2)} },
		"controller.quorum.voters": func(*cluster) []spec { return []spec{seeded(1), seeded(2)} },
		"the controllers":          func(*cluster) []spec { return []spec{{id: 4, roles: brokerOnly, voters: threeVoters}} },
		"waiting for a majority": func(c *cluster) []spec {
			all := c.start(voter(1), voter(2), voter(3))
			return []spec{c.kill(all[0]), c.kill(all[1]), c.kill(all[2])}[:1]
		},
	} {
		inCluster(t, func(c *cluster) {
			var p *process
			for _, s := range specs(c) {
				p = c.launch(s)
			}
			for _, wait := range []time.Duration{2 * time.Second, 30 * time.Second} {
				time.Sleep(wait)
				if log := p.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, need) || !strings.Contains(log, "n3:9093 does not answer") {
					c.Fatalf("want one line with %q, got %s", need, log)
				}
			}
		})
	}
}

func TestHealthyClusterStartsSoonAndInSilence(t *testing.T) {
	inCluster(t, func(c *cluster) {
		began := time.Now()
		c.startThree(combined, nil)
		if took := time.Since(began); took > 100*time.Millisecond {
			c.Errorf("the start took %v", took)
		}
		c.expectUndisturbed(c.processes...)
		for _, p := range c.processes {
			if p.log.String() != "" || len(p.knownVoters()) != 3 {
				c.Errorf("node %d has the voters %v, and logged %s", p.id, p.knownVoters(), &p.log)
			}
		}
	})
}

func TestFiveVotersOutliveTwo(t *testing.T) {
	inCluster(t, func(c *cluster) {
		var specs []spec
		for id := range int32(5) {
			specs = append(specs, spec{id: id, roles: combined, voters: "0@n0:9093,4@n4:9093," + threeVoters})
		}
		c.start(specs...)
		c.kill(c.leader())
		c.kill(c.leader())
		c.expectUndisturbed(c.processes...)
	})
}

func TestFormationSurvivesAPowerCutAnywhere(t *testing.T) {
	for _, victim := range []int32{1, 2} {
		for at, done := 1, false; !done; at++ {
			inCluster(t, func(c *cluster) {
				s := voter(victim)
				s.fs = disktest.New()
				s.fs.CutPowerAt(at)
				others := []*process{c.launch(voter(3 - victim)), c.launch(voter(3))}
				p := c.launch(s)
				done = p.outcome() == nil
				if p.Node != nil {
					c.kill(p)
				}
				s.fs = s.fs.Crash(uint64(at))
				p = c.launch(s)
				for _, other := range append(others, p) {
					if err := other.outcome(); err != nil || other.Image().ClusterID() != others[0].Image().ClusterID() {
						c.Fatalf("node %d cut at change %d: node %d: %v", victim, at, other.id, err)
					}
				}
			})
		}
	}
}

func TestVoterThatDisagreesIsRefused(t *testing.T) {
	otherList := voter(3)
	otherList.voters += ",4@n4:9093"
	for want, odd := range map[string]spec{"voters disagree": otherList, "has the cluster id": voter(3).set("cluster.id", "other")} {
		inCluster(t, func(c *cluster) {
			first, second := c.launch(voter(1).set("cluster.id", "ours")), c.launch(voter(2).set("cluster.id", "ours"))
			refused := c.launch(odd)
			c.expectError(refused.outcome(), want)
			c.expectError(<-refused.Failed(), want)
			if !strings.Contains(first.log.String(), want) {
				c.Errorf("node 1 logged %s", &first.log)
			}
			c.kill(refused)
			c.start(voter(3))
			must.OK(c, first.outcome())
			must.OK(c, second.outcome())
		})
	}
}

func TestTwoWipedVotersDoNotFormASecondCluster(t *testing.T) {
	inCluster(t, func(c *cluster) {
		all := c.start(voter(1), voter(2), voter(3))
		c.kill(all[0])
		c.kill(all[1])
		wiped := []*process{c.launch(voter(1)), c.launch(voter(2))}
		for _, p := range wiped {
			c.expectError(p.outcome(), "initial.broker.registration.timeout.ms")
			if id := p.Image().ClusterID(); id != "" {
				c.Errorf("node %d is in the cluster %q", p.id, id)
			}
		}
	})
}

func TestNodeOfAnotherClusterIsRefused(t *testing.T) {
	for _, roles := range []string{combined, brokerOnly} {
		for want, formerID := range map[string]string{"has the cluster id": "other", "formed separately": "ours"} {
			if roles == brokerOnly && formerID == "ours" {
				continue // it keeps no log to tell by
			}
			inCluster(t, func(c *cluster) {
				stranger := c.kill(c.start(spec{id: 7, roles: combined}.set("cluster.id", formerID))[0])
				stranger.roles, stranger.voters, stranger.settings = roles, threeVoters, nil
				if roles == combined {
					stranger.voters += ",7@n7:9093"
				}
				leader, followers, broker := c.startThree(combined, map[string]string{"cluster.id": "ours"})
				c.kill(followers[0])
				c.expectError(c.launch(stranger).outcome(), want)
				c.expectUndisturbed(leader, followers[1], broker)
			})
		}
	}
}

func TestStrangerAtAVotersAddressStopsNobody(t *testing.T) {
	inCluster(t, func(c *cluster) {
		all := c.start(voter(1), voter(2), voter(3))
		first, second := c.kill(all[0]), c.kill(all[1])
		c.kill(all[2])
		stranger := c.start(spec{id: 3, roles: combined, voters: "3@n3:9093"})[0]
		waiting := c.launch(first)
		time.Sleep(10 * time.Second)
		members := append(c.start(second), waiting)
		must.OK(c, waiting.outcome())
		c.expectUndisturbed(append(members, stranger)...)
	})
}

func TestNodeIDInUseIsRefused(t *testing.T) {
	for _, double := range []struct {
		id     int32
		roles  string
		cloned bool
	}{
		{1, combined, false}, {2, combined, false}, {2, combined, true}, {2, brokerOnly, false},
		{4, brokerOnly, false}, {4, brokerOnly, true}, {4, controllerOnly, false},
	} {
		t.Run(fmt.Sprint(double), func(t *testing.T) {
			inCluster(t, func(c *cluster) {
				c.startThree(combined, nil)
				healthy := c.processes
				s := spec{id: double.id, roles: double.roles, voters: threeVoters, machine: "double"}
				if double.roles != combined {
					s.voters, s.seeds = "", "n3:9093"
				}
				if double.cloned {
					s.fs = healthy[double.id-1].fs.Crash(0)
				}
				c.expectError(c.launch(s).outcome(), fmt.Sprintf("node id %d is in use", double.id))
				c.expectUndisturbed(healthy...)
			})
		})
	}
}

func TestVotersMayAllMove(t *testing.T) {
	inCluster(t, func(c *cluster) {
		var moved []spec
		for _, p := range c.start(voter(1), voter(2), voter(3)) {
			s := c.kill(p)
			s.machine, s.voters = fmt.Sprint("m", s.id), strings.ReplaceAll(threeVoters, "@n", "@m")
			moved = append(moved, s)
		}
		c.expectUndisturbed(c.start(moved...)...)
		if got := fmt.Sprint(c.leader().knownVoters()); got != "[{1 m1:9093} {2 m2:9093} {3 m3:9093}]" {
			c.Error(got)
		}
	})
}
