package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
)

func TestPartitionsOfALostBrokerGetNewLeaders(t *testing.T) {
	for i, who := range []string{"active controller", "other controller", "broker"} {
		for _, frozen := range []bool{false, true} {
			t.Run(fmt.Sprint(who, " frozen ", frozen), func(t *testing.T) {
				inCluster(t, func(c *cluster) {
					leader, followers, broker := c.startThree(combined, nil)
					must.OK(c, broker.createTopic("a", 3))
					time.Sleep(1234 * time.Millisecond)
					victim := []*process{leader, followers[0], broker}[i]
					least, most := time.Duration(0), 300*time.Millisecond
					if frozen {
						least, most = 2500*time.Millisecond, 3300*time.Millisecond
						c.isolate(victim)
					} else {
						c.kill(victim)
					}
					others := slices.DeleteFunc(slices.Clone(c.processes), func(p *process) bool { return p == victim })
					took := c.await("new leaders", func() bool {
						return !slices.ContainsFunc(others, func(p *process) bool { return !p.seesLeadersOtherThan(victim.id, "a") })
					})
					if took < least || took > most {
						c.Errorf("took %v", took)
					}
					c.network.Heal()
					c.expectUndisturbed(c.processes...)
					if fenced := strings.Count(c.leader().log.String(), "fenced"); fenced != 1 {
						c.Errorf("logged %s", &c.leader().log)
					}
				})
			})
		}
	}
}

func TestLossOfAControllerOnlyLeaderFencesNobody(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(controllerOnly, nil)
		c.isolate(leader)
		c.expectUndisturbed(broker)
		if log := followers[0].log.String() + followers[1].log.String(); strings.Contains(log, "fenced") || broker.activeController() == leader.id {
			c.Errorf("logged %s", log)
		}
	})
}

// slowDisk makes each sync take that long.
func slowDisk(p *process, d time.Duration) {
	p.fs.SetFault(func(op disktest.Op, _ string) error {
		if op == disktest.OpSync {
			time.Sleep(d)
		}
		return nil
	})
}

func TestStalledControllerFencesNobody(t *testing.T) {
	inCluster(t, func(c *cluster) {
		all := c.start(spec{id: 1, roles: combined, voters: "1@n1:9093"}, spec{id: 2, roles: brokerOnly, voters: "1@n1:9093"})
		slowDisk(all[0], 8*time.Second)
		c.network.Cut("n2", "n1") // its heartbeats wait unread, as in a frozen process
		time.AfterFunc(8100*time.Millisecond, c.network.Heal)
		must.OK(c, all[0].createTopic("a", 2))
		all[0].fs.SetFault(nil)
		c.expectUndisturbed(all...)
		if strings.Contains(all[0].log.String(), "fenced") {
			c.Errorf("logged %s", &all[0].log)
		}
	})
}

func TestBacklogOfAdminRequestsOnSlowDisksDisturbsNobody(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, _, broker := c.startThree(combined, nil)
		term := leader.route.get().term
		for _, p := range c.processes {
			slowDisk(p, 300*time.Millisecond)
		}
		var clients sync.WaitGroup
		for i := range 100 {
			clients.Go(func() { _ = broker.createTopic(fmt.Sprint("t", i), 3) })
		}
		time.Sleep(10 * time.Second)
		for _, p := range c.processes {
			p.fs.SetFault(nil)
		}
		clients.Wait()
		c.expectUndisturbed(c.processes...)
		if leader.route.get().term != term || leader.log.String() != "" {
			c.Errorf("term %d; logged %s", c.leader().route.get().term, &leader.log)
		}
	})
}

func TestWithoutAQuorumNothingIsAcknowledged(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(combined, nil)
		must.OK(c, leader.createTopic("a", 1))
		stopped := []spec{c.kill(followers[0]), c.kill(followers[1])}
		for _, p := range []*process{leader, broker} {
			if err := p.createTopic("b", 1); !errors.Is(err, kerr.RequestTimedOut) || p.activeController() != -1 {
				c.Errorf("node %d, with the controller %d: %v", p.id, p.activeController(), err)
			}
		}
		c.start(stopped...)
		c.expectUndisturbed(c.processes...)
	})
}

func TestDeposedLeaderDoesNotAnswerFromItsOldState(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, _, _ := c.startThree(combined, nil)
		must.OK(c, leader.createTopic("a", 1))
		c.isolate(leader)
		if err := leader.createTopic("a", 1); !errors.Is(err, kerr.RequestTimedOut) {
			c.Error(err)
		}
	})
}

func TestRequestWhoseAnswerIsLostGetsItsTrueResult(t *testing.T) {
	for _, leaderDies := range []bool{false, true} {
		inCluster(t, func(c *cluster) {
			leader, _, broker := c.startThree(combined, nil)
			lost := false
			c.mu.Lock()
			c.afterServe = func(_ *process, req kmsg.Request) error {
				if forward, ok := req.(*peer.ForwardRequest); !ok || forward.InnerKey != kmsg.CreateTopics.Int16() || lost {
					return nil
				}
				if lost = true; leaderDies {
					leader.host.Kill()
				}
				return errors.New("lost")
			}
			c.mu.Unlock()
			must.OK(c, broker.createTopic("a", 1))
			if err := broker.createTopic("a", 1); !errors.Is(err, kerr.TopicAlreadyExists) || !lost {
				c.Error(err)
			}
		})
	}
}

func TestRetryThatCannotBeRecalledIsNotRunAgain(t *testing.T) {
	inCluster(t, func(c *cluster) {
		p := c.start(spec{id: 1, roles: combined})[0]
		req := &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "a", NumPartitions: 1, ReplicationFactor: 1}}}
		attempt := peer.Attempt{ID: [16]byte{1}, After: p.Image().Index()}
		_, err := p.attempt(c.Context(), p.route.get(), fromClients, attempt, req)
		must.OK(c, err)
		for i := range keptOutcomes {
			must.OK(c, p.createTopic(fmt.Sprint("t", i), 1))
		}
		attempt.Repeat = true
		if _, err := p.attempt(c.Context(), p.route.get(), fromClients, attempt, req); !errors.Is(err, kerr.RequestTimedOut) {
			c.Error(err)
		}
	})
}

func TestLateNodesCatchUpFromASnapshot(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(combined, map[string]string{"metadata.log.max.record.bytes.between.snapshots": "5000"})
		late := []spec{c.kill(followers[0]), c.kill(broker)}
		for i := range 100 {
			must.OK(c, leader.createTopic(fmt.Sprint("t", i), 1))
		}
		for _, p := range c.start(late...) {
			if got := len(slices.Collect(p.Image().Topics())); got != 100 {
				c.Errorf("node %d has %d topics", p.id, got)
			}
		}
	})
}

func TestRollingRestartWaitsForNoTimeout(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(combined, nil)
		for i, p := range []*process{leader, followers[0], followers[1], broker} {
			topic, began := fmt.Sprint("t", i), time.Now()
			must.OK(c, p.createTopic(topic, 3))
			must.OK(c, p.terminate())
			if !p.seesLeadersOtherThan(p.id, topic) {
				c.Errorf("node %d left while it led partitions", p.id)
			}
			c.start(c.kill(p))
			if took := time.Since(began); took > 700*time.Millisecond {
				c.Errorf("node %d took %v", p.id, took)
			}
		}
	})
}

func TestStoppingEveryNodeAtOnceEnds(t *testing.T) {
	inCluster(t, func(c *cluster) {
		_, _, broker := c.startThree(combined, nil)
		must.OK(c, broker.createTopic("a", 3))
		began := time.Now()
		var stopping sync.WaitGroup
		for _, p := range c.processes {
			stopping.Go(func() { _ = p.terminate() }) // the last may find no quorum
		}
		if stopping.Wait(); time.Since(began) > time.Second {
			c.Errorf("took %v", time.Since(began))
		}
	})
}

func TestLastNodeToStopDoesNotWaitForAQuorum(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(combined, nil)
		must.OK(c, leader.terminate())
		must.OK(c, followers[0].terminate())
		began := time.Now()
		c.expectError(followers[1].terminate(), "most controllers have stopped")
		if time.Since(began) > 200*time.Millisecond {
			c.Errorf("took %v", time.Since(began))
		}
		c.isolate(broker)
		c.expectError(broker.terminate(), "no active controller answered")
	})
}

func TestSupersededBrokerStops(t *testing.T) {
	inCluster(t, func(c *cluster) {
		_, _, frozen := c.startThree(combined, nil)
		c.isolate(frozen)
		next := c.start(spec{id: 4, roles: brokerOnly, voters: threeVoters, machine: "spare"})[0]
		c.network.Heal()
		c.expectError(<-frozen.Failed(), "superseded")
		c.expectUndisturbed(next)
	})
}
