package controller

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

const (
	minISR2 = "min.insync.replicas=2"
	minISR3 = "min.insync.replicas=3"
)

func TestTheLastReplicaStandingDoesNotLeadAfterACrash(t *testing.T) {
	c := replicated(t, minISR2)
	c.kill(3)
	c.expect("leader 1, isr [1 2]")
	c.succeed(c.proposal(1))
	c.expect("leader 1, isr [1], elr [2]")
	c.kill(2, 1)
	c.start(1, 3)
	c.expect("no leader, elr [2], last known [1]")

	c.startAfterCleanStop(2)
	c.expect("leader 2, isr [2], last known [1]")
	c.succeed(c.proposal(2, 3))
	c.expect("leader 2, isr [2 3]")
}

// crashed returns the cluster after all three replicas were killed and restarted.
func crashed(t *testing.T) *cluster {
	t.Helper()
	c := replicated(t, minISR2)
	c.failOver()
	c.start(1, 2, 3)
	c.expect("no leader, last known [2 3]")
	return c
}

func TestTheLongestLogLeadsAfterAllCrashed(t *testing.T) {
	c := crashed(t)
	c.reportEnd(1, 9, 900) // not a candidate
	c.reportEnd(2, 0, 70)
	c.expect("no leader, last known [2 3]")
	c.reportEnd(3, 0, 100)
	c.expect("leader 3, isr [3], last known [2]")

	// Until another replica catches up, the rival remains the second copy.
	c.start(3)
	c.reportEnd(3, 0, 40)
	c.expect("no leader, last known [2 3]")
	c.reportEnd(2, 0, 70)
	c.expect("leader 2, isr [2], last known [3]")
}

func TestALaterEpochBeatsALongerLog(t *testing.T) {
	c := crashed(t)
	c.reportEnd(2, 0, 100)
	c.reportEnd(3, 1, 90)
	c.expect("leader 3, isr [3], last known [2]")
}

func TestStaleLogEndsDoNotCount(t *testing.T) {
	c := crashed(t)
	c.reportEnd(2, 0, 100)
	c.start(2)
	c.reportEnd(3, 0, 70)
	c.succeed(altered(c.report(2, peer.ReplicaReport{EndOffset: 100}), func(r *peer.ReplicaReportRequest) { r.Replicas[0].LeaderEpoch-- }))
	c.expect("no leader, last known [2 3]")
	c.reportEnd(2, 0, 10)
	c.expect("leader 3, isr [3], last known [2]")
}

func TestTheLongestLogIsWaitedFor(t *testing.T) {
	c := crashed(t)
	c.reportEnd(3, 0, 100)
	c.kill(3)
	c.reportEnd(2, 0, 70)
	c.expect("no leader, last known [2 3]")
	c.proveAlive(3)
	c.expect("leader 3, isr [3], last known [2]")
}

func TestALostCandidateIsNotWaitedFor(t *testing.T) {
	c := crashed(t)
	c.failDisk(2)
	c.expect("leader 3, isr [3], last known [2], offline [2]")

	c = crashed(t)
	c.succeed(&kmsg.UnregisterBrokerRequest{BrokerID: 2})
	c.expect("leader 3, isr [3], last known [2]")
}

func TestBrokersFencedTogetherAllStayEligible(t *testing.T) {
	c := replicated(t)
	c.pass(c.Settings.BrokerSessionTimeout, 4)
	c.expect("no leader, elr [1 2 3]")
	c.succeed(c.heartbeat(2))
	c.expect("leader 2, isr [2]")
}

func TestASoleReplicaLeadsAgainWithoutAReport(t *testing.T) {
	c := newCluster(t, 1)
	c.succeed(creation(configured(sized(subject, 1, 1), minISR2)))
	c.succeed(c.registration(1))
	if c.partition().AwaitsLogEnds() {
		t.Error("the broker is asked for its log end")
	}
	c.succeed(c.heartbeat(1))
	c.expect("leader 1, isr [1]")
	if c.partition().LeaderEpoch == 0 {
		t.Error("the leader epoch did not rise")
	}
}

func TestASoleCandidateOnNewDisksDoesNotEraseTheOthers(t *testing.T) {
	c := replicated(t)
	c.kill(1, 2, 3)
	c.startOnNewDisks(3)
	c.start(1, 2)
	c.reportEnd(3, -1, 0)
	c.reportEnd(1, 0, 100)
	c.reportEnd(2, 0, 99)
	c.expect("leader 1, isr [1]")
}

// restartMissing starts a broker that finds logs gone, on a new second folder if newFolder.
func (c *cluster) restartMissing(id int32, newFolder bool, missing peer.MissingLogs) {
	c.t.Helper()
	if newFolder {
		c.folders[id] = [][16]byte{c.registration(id).LogDirs[0], c.newID()}
	}
	req := c.registration(id)
	missing.AddTo(req)
	c.succeed(req)
	c.succeed(c.heartbeat(id))
}

func (c *cluster) missingLog(partition int32) peer.MissingLogs {
	return peer.MissingLogs{Logs: []peer.MissingLog{{TopicID: c.Image.Topic(subject).ID, Partition: partition}}}
}

func TestOnlyASoleCandidateThatLostItsLogWaitsForTheOthers(t *testing.T) {
	const waits, leads = "no leader, last known [1 2 3]", "leader 3, isr [3]"
	for name, test := range map[string]struct {
		restart func(*cluster)
		want    string
	}{
		"its log is gone":                 {func(c *cluster) { c.restartMissing(3, false, c.missingLog(0)) }, waits},
		"a new folder and no log at all":  {func(c *cluster) { c.restartMissing(3, true, peer.MissingLogs{NoneKnown: true}) }, waits},
		"another log was on the old disk": {func(c *cluster) { c.restartMissing(3, true, c.missingLog(1)) }, leads},
		"nothing was ever written":        {func(c *cluster) { c.restartMissing(3, false, peer.MissingLogs{NoneKnown: true}) }, leads},
	} {
		t.Run(name, func(t *testing.T) {
			c := replicated(t)
			c.kill(1, 2, 3)
			test.restart(c)
			c.expect(test.want)
		})
	}
}

func TestTheWaitForFullerCopiesOutlastsRestartsAndHasWaysOut(t *testing.T) {
	for _, wayOut := range []kmsg.Request{&kmsg.UnregisterBrokerRequest{BrokerID: 1}, election(uncleanElection, subject, 0)} {
		c := replicated(t)
		c.kill(1, 2, 3)
		c.restartMissing(3, true, c.missingLog(0))
		c.failOver()
		c.start(3, 2)
		c.reportEnd(3, -1, 0)
		c.reportEnd(2, 0, 99)
		c.expect("no leader, last known [1 2 3]")
		c.succeed(wayOut)
		c.expect("leader 2, isr [2]")
	}
}

func TestUnregisteringTheOnlyCandidateElectsNobody(t *testing.T) {
	c := replicated(t)
	c.kill(1, 2, 3)
	c.start(1, 2)
	c.succeed(&kmsg.UnregisterBrokerRequest{BrokerID: 3})
	c.expect("no leader, last known [3]")
	c.succeed(election(uncleanElection, subject, 0))
	c.expect("leader 1, isr [1]")
}

func TestASoleReplicaThatLostItsLogLeadsAgain(t *testing.T) {
	c := newCluster(t, 1)
	c.succeed(creation(sized(subject, 1, 1)))
	c.restartMissing(1, true, c.missingLog(0))
	c.expect("leader 1, isr [1]")
}

func TestAnUnreadableListOfMissingLogsIsRefused(t *testing.T) {
	c := newCluster(t, 1)
	req := c.registration(1)
	req.UnknownTags.Set(10_000, []byte{0})
	c.refuse(req, kerr.InvalidRegistration)
}

func TestACleanStopDoesNotVouchForAMissingFolder(t *testing.T) {
	c := replicated(t, minISR3)
	c.askToLeave(3)
	c.startAfterCleanStop(3)
	c.expect("leader 1, isr [1 2], elr [3]")
	c.folders[3] = c.folders[3][:1]
	c.startAfterCleanStop(3)
	c.expect("leader 1, isr [1 2], last known [3]")
}

func TestAFailedDiskKeepsAReplicaOutUntilItsBrokerRestarts(t *testing.T) {
	c := replicated(t)
	c.failDisk(1)
	c.expect("leader 2, isr [2 3], offline [1]")
	c.refuse(c.proposal(2, 3, 1), kerr.IneligibleReplica)
	c.failDisk(2)
	c.failDisk(3)
	c.expect("no leader, last known [3], offline [1 2 3]")
	c.start(1, 3)
	c.expect("leader 3, isr [3], offline [2]")
}

func TestALowerMinimumEndsEligibilityInTheSameBatch(t *testing.T) {
	c := replicated(t, minISR2)
	c.succeed(c.proposal(1))
	c.expect("leader 1, isr [1], elr [2 3]")
	c.succeed(edit(ofTopic, subject, opDelete, "min.insync.replicas"))
	c.expect("leader 1, isr [1]")

	c.succeed(edit(ofBroker, "", opSet, minISR3))
	c.succeed(c.proposal(1, 2, 3))
	c.succeed(c.proposal(1, 2))
	c.expect("leader 1, isr [1 2], elr [3]")
	c.succeed(edit(ofBroker, "", opSet, minISR2))
	c.expect("leader 1, isr [1 2]")
}

// stranded returns the cluster with no leader, and only a lagging replica alive.
func stranded(t *testing.T) *cluster {
	t.Helper()
	c := replicated(t, minISR2)
	c.succeed(c.proposal(1, 2))
	c.kill(1, 2)
	c.tick()
	c.expect("no leader, elr [1 2]")
	return c
}

func TestAnUncleanElectionNeedsASettingOrARequest(t *testing.T) {
	const allow = "unclean.leader.election.enable=true"
	for _, req := range []kmsg.Request{edit(ofTopic, subject, opSet, allow), edit(ofBroker, "", opSet, allow), election(uncleanElection, subject, 0)} {
		c := stranded(t)
		c.succeed(req)
		c.tick()
		c.expect("leader 3, isr [3]")
	}
	c := stranded(t)
	c.refuse(election(preferredElection, subject, 0), kerr.PreferredLeaderNotAvailable)
	c.kill(3)
	c.refuse(election(uncleanElection, subject, 0), kerr.EligibleLeadersNotAvailable)
}

func TestAnUncleanElectionPrefersAFormerMember(t *testing.T) {
	c := crashed(t)
	c.kill(2)
	c.succeed(election(uncleanElection, subject, 0))
	c.expect("leader 3, isr [3]")
}

func TestThePreferredReplicaLeadsAgainOnRequest(t *testing.T) {
	c := replicated(t)
	c.start(1)
	c.refuse(election(preferredElection, subject, 0), kerr.PreferredLeaderNotAvailable)
	c.succeed(c.proposal(2, 3, 1))
	if got := codes(c.do(election(preferredElection, subject, 0, 0))); !slices.Equal(got, []int16{0, 84}) {
		t.Errorf("codes %v", got)
	}
	c.expect("leader 1, isr [2 3 1]")
}

func TestThePreferredReplicaLeadsAgainInTime(t *testing.T) {
	for setting, want := range map[string]string{"true": "leader 1, isr [2 1]", "false": "leader 2, isr [2 1]"} {
		c := newCluster(t, 2, "auto.leader.rebalance.enable="+setting, "leader.imbalance.check.interval.seconds=5")
		c.succeed(creation(assigned(subject, []int32{1, 2})))
		c.start(1)
		c.succeed(c.proposal(2, 1))
		c.pass(4*time.Second, 1, 2)
		c.expect("leader 2, isr [2 1]")
		c.pass(time.Second, 1, 2)
		c.expect(want)
	}
}

func TestManyLeadershipsReturnInSteps(t *testing.T) {
	c := newCluster(t, 2, "leader.imbalance.check.interval.seconds=1")
	c.succeed(creation(assigned(subject, slices.Repeat([][]int32{{2, 1}}, 1500)...)))
	swap := move(subject)
	swap.Topics[0].Partitions = each(indexes(c.Image.Topic(subject)), func(i int32) kmsg.AlterPartitionAssignmentsRequestTopicPartition {
		return kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: i, Replicas: []int32{1, 2}}
	})
	c.succeed(swap)
	before := c.written
	for _, step := range []struct {
		wait  time.Duration
		moved int
	}{{time.Second, 1000}, {rebalancePause, 1500}} {
		if c.pass(step.wait, 1, 2); c.written-before != step.moved {
			t.Fatalf("%d leaderships moved, want %d", c.written-before, step.moved)
		}
	}
}
