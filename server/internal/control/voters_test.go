package control

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
)

func addVoter(p *process) *kmsg.AddRaftVoterRequest {
	return &kmsg.AddRaftVoterRequest{
		TimeoutMillis: 30_000, VoterID: p.id, VoterDirectoryID: p.self.Directory,
		Listeners: []kmsg.AddRaftVoterRequestListener{{Name: "CONTROLLER", Host: p.machine, Port: 9093}},
	}
}

func removeVoter(p *process) *kmsg.RemoveRaftVoterRequest {
	return &kmsg.RemoveRaftVoterRequest{VoterID: p.id, VoterDirectoryID: p.self.Directory}
}

func (c *cluster) expectChange(via *process, req kmsg.Request, want *kerr.Error) {
	c.Helper()
	resp, err := via.do(req)
	must.OK(c, err)
	var code int16
	switch resp := resp.(type) {
	case *kmsg.AddRaftVoterResponse:
		code = resp.ErrorCode
	case *kmsg.RemoveRaftVoterResponse:
		code = resp.ErrorCode
	}
	if got := kerr.TypedErrorForCode(code); got != want {
		c.Fatalf("%+v: got %v, want %v", req, got, want)
	}
}

func (c *cluster) describe(via *process, topic string) *kmsg.DescribeQuorumResponse {
	c.Helper()
	resp, err := via.do(&kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: topic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}})
	must.OK(c, err)
	return resp.(*kmsg.DescribeQuorumResponse)
}

// expectQuorum takes the ids of the voters and of the observers.
func (c *cluster) expectQuorum(via *process, want string) {
	c.Helper()
	time.Sleep(time.Second)
	partition := c.describe(via, metadata.QuorumTopic).Topics[0].Partitions[0]
	var ids [2][]int32
	for i, replicas := range [][]replicaState{partition.CurrentVoters, partition.Observers} {
		for _, replica := range replicas {
			ids[i] = append(ids[i], replica.ReplicaID)
		}
	}
	if got := fmt.Sprint(ids[0], ids[1]); got != want {
		c.Fatalf("got %s, want %s", got, want)
	}
}

func spare(id int32) spec {
	return spec{id: id, roles: controllerOnly, machine: "spare", seeds: "n1:9093,n2:9093,n3:9093"}
}

func TestDescribeQuorumShowsVotersObserversAndLag(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(controllerOnly, nil)
		c.kill(followers[0])
		must.OK(c, broker.createTopic("a", 1))
		time.Sleep(2 * time.Second)
		resp := c.describe(broker, metadata.QuorumTopic)
		partition := resp.Topics[0].Partitions[0]
		if partition.LeaderID != leader.id || partition.HighWatermark != int64(leader.Image().Index())+1 ||
			len(resp.Nodes) != 3 || resp.Nodes[1].Listeners[0].Host != "n2" || resp.Nodes[1].Listeners[0].Name != "CONTROLLER" {
			c.Fatalf("%+v", resp)
		}
		for _, replica := range append(partition.CurrentVoters, partition.Observers...) {
			lags, stale := replica.LogEndOffset < partition.HighWatermark, time.Since(time.UnixMilli(replica.LastCaughtUpTimestamp)) > time.Second
			if dead := replica.ReplicaID == followers[0].id; lags != dead || stale != dead || replica.ReplicaDirectoryID == [16]byte{} {
				c.Errorf("%+v", replica)
			}
		}
		c.expectQuorum(broker, "[1 2 3] [4]")
		if code := c.describe(broker, "other").Topics[0].Partitions[0].ErrorCode; code != kerr.UnknownTopicOrPartition.Code {
			c.Errorf("another topic got code %d", code)
		}
	})
}

func TestEachVoterInTurnIsReplacedAfterAWipe(t *testing.T) {
	inCluster(t, func(c *cluster) {
		all := c.start(voter(1), voter(2), voter(3))
		must.OK(c, all[0].createTopic("a", 3))
		for _, p := range all {
			c.kill(p)
			wiped := c.start(voter(p.id))[0]
			if member, _ := voterOf(c.leader().status.get().Members, p.id); member.ID != wiped.self.ID || wiped.Image().Topic("a") == nil {
				c.Fatalf("the voter is %+v", member)
			}
			c.expectQuorum(wiped, "[1 2 3] []")
		}
	})
}

func TestReplacedVoterStopsWhenItWakes(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, _ := c.startThree(controllerOnly, nil)
		c.isolate(followers[0])
		next := c.start(spare(followers[0].id))[0]
		c.network.Heal()
		c.expectError(<-followers[0].Failed(), "is in use")
		c.kill(followers[1])
		c.expectUndisturbed(leader, next)
	})
}

func TestVoterThatMissesAProbeIsNotReplaced(t *testing.T) {
	inCluster(t, func(c *cluster) {
		_, followers, _ := c.startThree(controllerOnly, nil)
		healthy := c.processes
		c.isolate(followers[0])
		time.AfterFunc(600*time.Millisecond, c.network.Heal)
		c.expectError(c.launch(spare(followers[0].id)).outcome(), "is in use")
		c.expectUndisturbed(healthy...)
	})
}

func TestDeadVoterIsReplacedByAnotherNodeID(t *testing.T) {
	inCluster(t, func(c *cluster) {
		dead, _, broker := c.startThree(controllerOnly, nil)
		c.kill(dead)
		added := c.start(spare(5))[0]
		c.expectQuorum(broker, "[1 2 3] [4 5]")
		c.expectChange(broker, removeVoter(dead), nil)
		c.expectChange(broker, addVoter(added), nil)
		c.expectQuorum(broker, "[2 3 5] [4]")
		c.kill(c.leader())
		c.expectUndisturbed(c.processes...)
	})
}

func TestQuorumGrowsFromOneAndShrinksToAnother(t *testing.T) {
	inCluster(t, func(c *cluster) {
		all := c.start(spec{id: 2, roles: controllerOnly, voters: "2@n2:9093"}, spec{id: 4, roles: brokerOnly, voters: "2@n2:9093"}, spare(5))
		first, broker, second := all[0], all[1], all[2]
		c.expectChange(broker, removeVoter(first), kerr.VoterNotFound)
		c.expectChange(broker, addVoter(second), nil)
		c.expectChange(broker, removeVoter(first), nil)
		c.expectQuorum(broker, "[5] [2 4]")
		c.kill(first)
		c.expectUndisturbed(broker, second)
		time.Sleep(absenteeLifetime)
		c.expectQuorum(broker, "[5] [4]")
	})
}

// separate leaves each follower with the leader alone to talk to.
func (c *cluster) separate(followers []*process) {
	c.network.Cut(followers[0].machine, followers[1].machine)
	c.network.Cut(followers[1].machine, followers[0].machine)
}

func TestNewLeaderWaitsToHearTheVotersThatWouldRemain(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(controllerOnly, nil)
		c.separate(followers)
		time.AfterFunc(600*time.Millisecond, c.network.Heal)
		c.expectChange(broker, removeVoter(leader), nil)
		c.kill(leader)
		c.expectUndisturbed(c.processes...)
	})
}

func TestNewLeaderKeepsAVoterWhileAnotherStaysSilent(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(controllerOnly, nil)
		c.separate(followers)
		c.expectChange(broker, removeVoter(leader), kerr.InvalidRequest)
		c.network.Heal()
		c.expectQuorum(broker, "[1 2 3] [4]")
	})
}

func TestVoterThatCallsButCannotBeReachedIsRemoved(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(controllerOnly, nil)
		unreachable := followers[1]
		closedPort := c.network.Host(unreachable.machine)
		restarted := c.start(c.kill(unreachable))[0]
		closedPort.Listen(restarted.listenerAddr(), nil)
		closedPort.Kill()
		c.start(c.kill(leader))
		c.expectChange(broker, removeVoter(restarted), nil)
	})
}

func TestBadVoterChangesAreRefused(t *testing.T) {
	inCluster(t, func(c *cluster) {
		leader, followers, broker := c.startThree(controllerOnly, nil)
		c.expectChange(broker, addVoter(leader), kerr.DuplicateVoter)
		c.expectChange(broker, addVoter(broker), kerr.RequestTimedOut)
		c.expectChange(broker, removeVoter(broker), kerr.VoterNotFound)
		c.expectChange(broker, &kmsg.RemoveRaftVoterRequest{VoterID: 1, VoterDirectoryID: [16]byte{1}}, kerr.VoterNotFound)
		c.expectChange(broker, &kmsg.RemoveRaftVoterRequest{VoterID: 1}, kerr.InvalidRequest)
		c.expectChange(broker, &kmsg.RemoveRaftVoterRequest{ClusterID: new("other")}, kerr.InconsistentClusterID)
		c.expectChange(broker, &kmsg.AddRaftVoterRequest{VoterID: 5, VoterDirectoryID: [16]byte{1}}, kerr.InvalidRequest)
		c.kill(followers[0])
		time.Sleep(2 * time.Second)
		c.expectChange(broker, removeVoter(followers[1]), kerr.InvalidRequest)
		c.expectQuorum(broker, "[1 2 3] [4]")
	})
}
