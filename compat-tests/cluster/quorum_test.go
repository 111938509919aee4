package cluster

import (
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

type replicaState = kmsg.DescribeQuorumResponseTopicPartitionReplicaState

func describeQuorumRequest() *kmsg.DescribeQuorumRequest {
	return &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}
}

func (c *client) quorum() kmsg.DescribeQuorumResponseTopicPartition {
	c.Helper()
	resp := ask(c, c.home, describeQuorumRequest())
	c.wantCode("describing the quorum", resp.ErrorCode, nil)
	c.wantCode("describing the quorum's log", resp.Topics[0].Partitions[0].ErrorCode, nil)
	return resp.Topics[0].Partitions[0]
}

func idsOf(replicas []replicaState) (ids []int32) {
	for _, r := range replicas {
		ids = append(ids, r.ReplicaID)
	}
	return sorted(ids)
}

// awaitCaughtUp waits until a voter or observer holds all that is committed now, and returns its state.
func (c *client) awaitCaughtUp(id int32) (state replicaState) {
	c.Helper()
	committed := c.quorum().HighWatermark
	c.eventually(func() error {
		q := c.quorum()
		for _, state = range slices.Concat(q.CurrentVoters, q.Observers) {
			if state.ReplicaID == id && state.LogEndOffset >= committed {
				return nil
			}
		}
		return fmt.Errorf("node %d has not reached offset %d: %+v", id, committed, q)
	})
	return state
}

func TestDescribeQuorum(t *testing.T) {
	onBoth(t, func(c *client) {
		c.home = 3 // which has to forward the request
		for id := int32(1); id <= 4; id++ {
			c.awaitCaughtUp(id)
		}
		q := c.quorum()
		wantEqual(c, "the leader", q.LeaderID, 1)
		wantEqual(c, "the voters", idsOf(q.CurrentVoters), []int32{1})
		wantEqual(c, "the observers", idsOf(q.Observers), []int32{2, 3, 4})
		if q.LeaderEpoch < 1 || q.HighWatermark < 1 {
			c.Errorf("the quorum is in epoch %d at offset %d", q.LeaderEpoch, q.HighWatermark)
		}
		var listeners []string
		for _, node := range ask(c, 3, describeQuorumRequest()).Nodes {
			for _, l := range node.Listeners {
				listeners = append(listeners, fmt.Sprintf("%d %s %s", node.NodeID, l.Name, hostPort(l.Host, int32(l.Port))))
			}
		}
		wantEqual(c, "the voters' listeners", listeners, []string{"1 CONTROLLER " + c.cluster.Node(1).Advertised(broker.Controller)})
	})
}

func TestFiveVotersOutliveTwoLeaders(t *testing.T) {
	onKlamm(t, withRoles(5, 2, klammsOwnSession()), func(c *client) {
		wantEqual(c, "the brokers", liveBrokers(c.metadata(c.home)), []int32{6, 7})
		wantEqual(c, "the voters", idsOf(c.quorum().CurrentVoters), []int32{1, 2, 3, 4, 5})
		topic := c.placedTopic(2, 2, nil)
		load := topic.startLoad()
		for range 2 {
			c.must(c.cluster.Node(c.quorum().LeaderID).Kill())
			c.placedTopic(1, 2, nil)
			load.awaitProgress()
		}
		for _, p := range topic.states(c.home) {
			wantEqual(c, "a partition's leader epoch", p.LeaderEpoch, 0)
		}
		load.finish()
	})
}

func (c *client) bytesIn(dir string) (total int64) {
	c.Helper()
	c.must(filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	}))
	return total
}

func TestNodesCatchUpBySnapshot(t *testing.T) {
	onKlamm(t, withRoles(3, 2, map[string]string{"metadata.log.max.record.bytes.between.snapshots": "20000"}), func(c *client) {
		const changes, changeBytes = 300, 10_000
		absent, absentBroker := c.cluster.Node(3), c.cluster.Node(5)
		c.awaitCaughtUp(absent.ID) // Without a log, it would return as another voter.
		c.must(absent.Kill())
		c.must(absentBroker.Stop(c.patient()))
		topic, admin := c.topicOn(nil, []int32{4}), c.admin()
		for i := range changes {
			value := strings.Repeat("10:1,", changeBytes/5) + fmt.Sprint(i, ":1")
			results, err := admin.AlterTopicConfigs(c.patient(), []kadm.AlterConfig{{Name: "leader.replication.throttled.replicas", Value: &value}}, topic.name)
			c.must(err)
			c.must(results[0].Err)
		}
		c.must(absent.Start(c.patient()))
		c.awaitCaughtUp(absent.ID)

		// With the other controllers gone, all that the broker learns comes from the one that was away.
		for _, id := range []int32{1, 2} {
			remove := &kmsg.RemoveRaftVoterRequest{VoterID: id, VoterDirectoryID: c.awaitCaughtUp(id).ReplicaDirectoryID}
			c.wantCode("removing a voter", ask(c, c.home, remove).ErrorCode, nil)
			node := c.cluster.Node(id)
			c.must(node.Kill())
			if size := c.bytesIn(node.DataDir); size > changes*changeBytes/10 {
				c.Errorf("%s holds %d bytes, so its log was not compacted", node, size)
			}
		}
		c.must(absentBroker.Start(c.patient()))
		described := ask(c, absentBroker.ID, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.name, ConfigNames: []string{"leader.replication.throttled.replicas"},
		}}}).Resources[0]
		c.wantCode("describing the topic", described.ErrorCode, nil)
		if got := *described.Configs[0].Value; !strings.HasSuffix(got, fmt.Sprint(",", changes-1, ":1")) {
			c.Errorf("the setting ends in %q, which is not its last value", got[len(got)-20:])
		}
	})
}

func TestDeadControllerIsReplaced(t *testing.T) {
	onKlamm(t, withRoles(3, 1, nil), func(c *client) {
		topic := c.placedTopic(1, 1, nil)
		dead := c.awaitCaughtUp(c.quorum().LeaderID)
		survivors := slices.DeleteFunc([]int32{1, 2, 3}, func(id int32) bool { return id == dead.ReplicaID })
		c.must(c.cluster.Node(dead.ReplicaID).Kill())

		remove := &kmsg.RemoveRaftVoterRequest{ClusterID: &c.cluster.ID, VoterID: dead.ReplicaID, VoterDirectoryID: dead.ReplicaDirectoryID}
		c.wantCode("removing the dead voter", ask(c, c.home, remove).ErrorCode, nil)
		c.wantCode("removing it again", ask(c, c.home, remove).ErrorCode, kerr.VoterNotFound)
		wantEqual(c, "the voters", idsOf(c.quorum().CurrentVoters), survivors)

		fresh := c.addNode(broker.ControllerOnly, map[string]string{
			"controller.quorum.voters":            "",
			"controller.quorum.bootstrap.servers": c.cluster.Node(survivors[0]).Advertised(broker.Controller),
		})
		c.must(fresh.Start(c.patient()))
		addr := netip.MustParseAddrPort(fresh.Advertised(broker.Controller))
		add := &kmsg.AddRaftVoterRequest{
			ClusterID: &c.cluster.ID, TimeoutMillis: patienceMillis, VoterID: fresh.ID, VoterDirectoryID: c.awaitCaughtUp(fresh.ID).ReplicaDirectoryID,
			Listeners: []kmsg.AddRaftVoterRequestListener{{Name: string(broker.Controller), Host: addr.Addr().String(), Port: addr.Port()}},
		}
		wantEqual(c, "the voters before it is added", idsOf(c.quorum().CurrentVoters), survivors)
		c.wantCode("adding the new voter", ask(c, c.home, add).ErrorCode, nil)
		c.wantCode("adding it again", ask(c, c.home, add).ErrorCode, kerr.DuplicateVoter)
		wantEqual(c, "the voters", idsOf(c.quorum().CurrentVoters), append(survivors, fresh.ID))

		// Now there is no majority without the new voter.
		c.must(c.cluster.Node(survivors[0]).Kill())
		c.must(c.cluster.Node(c.home).Restart(c.patient()))
		c.placedTopic(1, 1, nil)
		topic.write(c.home, 0, "served")
	})
}

func TestUnregisterBroker(t *testing.T) {
	onKlamm(t, withRoles(1, 2, nil), func(c *client) {
		registered := func() (ids []int32) {
			for _, b := range ask(c, c.home, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeFencedBrokers: true}).Brokers {
				ids = append(ids, b.NodeID)
			}
			return sorted(ids)
		}
		retired := c.cluster.Node(3)
		c.must(retired.Stop(c.patient()))
		wantEqual(c, "the registered brokers", registered(), []int32{2, 3})
		req := &kmsg.UnregisterBrokerRequest{BrokerID: retired.ID}
		c.wantCode("unregistering", ask(c, c.home, req).ErrorCode, nil)
		wantEqual(c, "the registered brokers", registered(), []int32{2})
		c.wantCode("unregistering again", ask(c, c.home, req).ErrorCode, kerr.BrokerIDNotRegistered)

		c.must(retired.Start(c.patient()))
		c.awaitHealth(2, 3)
	})
}

func TestWithoutAQuorumAdminRequestsFailInTime(t *testing.T) {
	onKlamm(t, threeNodes(nil), func(c *client) {
		// The survivor is the active controller, which at first believes that it still is.
		c.home = c.quorum().LeaderID
		others := []int32{c.home%3 + 1, (c.home+1)%3 + 1}
		topic := c.topicOn(map[string]string{"min.insync.replicas": "2"}, append([]int32{c.home}, others...))
		topic.write(c.home, 0, "committed")
		for _, id := range others {
			c.must(c.cluster.Node(id).Kill())
		}

		// Each asks for more time than the test's patience, so that it is the broker that sets the bound.
		const forever = 10 * patienceMillis
		createReq, produceReq := createRequest(1, 1, nil), topic.produceRequest(0, allReplicas, "unreplicated")
		createReq.TimeoutMillis, produceReq.TimeoutMillis = forever, 2000
		create, produce := send(c, c.home, createReq), send(c, c.home, produceReq)
		grow := send(c, c.home, &kmsg.CreatePartitionsRequest{Version: 3, TimeoutMillis: forever, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic.name, Count: 2}}})
		configure := send(c, c.home, &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("86400000")}},
		}}})
		elect := send(c, c.home, &kmsg.ElectLeadersRequest{Version: 2, TimeoutMillis: forever})
		list := send(c, c.home, &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: forever})
		describe := send(c, c.home, describeQuorumRequest())
		for name, code := range map[string]int16{
			"CreateTopics":               create().Topics[0].ErrorCode,
			"CreatePartitions":           grow().Topics[0].ErrorCode,
			"IncrementalAlterConfigs":    configure().Resources[0].ErrorCode,
			"ElectLeaders":               elect().ErrorCode,
			"ListPartitionReassignments": list().ErrorCode,
			"DescribeQuorum":             describe().ErrorCode,
			"Produce":                    produced(produce()).ErrorCode,
		} {
			c.wantCode(name, code, kerr.RequestTimedOut)
		}
		topic.awaitValues(c.home, "committed")

		c.must(c.cluster.Node(others[0]).Start(c.patient()))
		c.placedTopic(1, 1, nil)
	})
}
