package cluster

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// wantRefusal launches a node, which must exit with a failure and say why in its last line.
func (c *client) wantRefusal(node *broker.Node, phrases ...string) {
	c.Helper()
	c.must(node.Launch())
	c.eventually(func() error { return differs(fmt.Sprint("whether ", node, " runs"), node.Running(), false) })
	if err := node.Kill(); err == nil || !strings.Contains(err.Error(), "exit status 1") {
		c.Errorf("want exit status 1, got %v", err)
	}
	output, err := os.ReadFile(node.LogFile)
	c.must(err)
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	for _, phrase := range phrases {
		if last := lines[len(lines)-1]; !strings.Contains(last, phrase) {
			c.Errorf("%s ended with %q, which lacks %q", node, last, phrase)
		}
	}
}

// undisturbed runs intrude, and checks that it caused no election and fenced nobody.
func (c *client) undisturbed(brokers []int32, intrude func()) {
	c.Helper()
	topic := c.placedTopic(int32(len(brokers)), int16(len(brokers)), nil)
	before, states := c.quorum(), topic.states(c.home)
	intrude()
	after := c.quorum()
	wantEqual(c, "the quorum's epoch", after.LeaderEpoch, before.LeaderEpoch)
	wantEqual(c, "the voters", idsOf(after.CurrentVoters), idsOf(before.CurrentVoters))
	wantEqual(c, "the brokers", liveBrokers(c.metadata(c.home)), brokers)
	for i, p := range topic.states(c.home) {
		wantEqual(c, "a partition's leader epoch", p.LeaderEpoch, states[i].LeaderEpoch)
	}
}

func TestNodeOfAnotherClusterIsRefused(t *testing.T) {
	onKlamm(t, threeNodes(nil), func(c *client) {
		other := broker.StartForTest(c, broker.Config{Kind: broker.Klamm, Nodes: withRoles(1, 3, nil).Nodes})
		stranger := other.Node(4)
		c.must(stranger.Stop(c.patient()))
		voters := "\ncontroller.quorum.voters="
		for _, n := range c.cluster.Nodes() {
			voters += fmt.Sprintf("%d@%s,", n.ID, n.Advertised(broker.Controller))
		}
		c.appendProperties(stranger, strings.TrimSuffix(voters, ","))
		c.undisturbed([]int32{1, 2, 3}, func() {
			c.wantRefusal(stranger, "cluster id", other.ID, c.cluster.ID)
			// And the other way round: this cluster's settings over the other's data.
			c.wantRefusal(c.addNode(broker.BrokerOnly, map[string]string{"log.dirs": stranger.DataDir}), "cluster", other.ID, c.cluster.ID)
		})
	})
}

// appendProperties overrides what the node's file says.
func (c *client) appendProperties(node *broker.Node, lines string) {
	c.Helper()
	file, err := os.ReadFile(node.PropertiesFile)
	c.must(err)
	c.must(os.WriteFile(node.PropertiesFile, append(file, lines...), 0o600))
}

func TestNodeIDInUseIsRefused(t *testing.T) {
	onKlamm(t, withRoles(3, 2, klammsOwnSession()), func(c *client) {
		c.undisturbed([]int32{4, 5}, func() {
			c.wantRefusal(c.addNode(broker.BrokerOnly, map[string]string{"node.id": "5"}), "node id 5 is in use")
			c.wantRefusal(c.addNode(broker.ControllerOnly, map[string]string{"node.id": "2"}), "node id 2 is in use")
		})
	})
}

func TestVotersThatDisagreeAreRefused(t *testing.T) {
	onKlamm(t, threeNodes(nil), func(c *client) {
		cluster, odd := c.cluster, c.cluster.Node(3)
		for _, node := range cluster.Nodes() { // The list counts only when a cluster is formed.
			c.must(node.Kill())
			c.must(node.Wipe(c.Context()))
		}
		original, err := os.ReadFile(odd.PropertiesFile)
		c.must(err)
		c.appendProperties(odd, fmt.Sprintf("controller.quorum.voters=1@%s,3@%s\n", cluster.Node(1).Advertised(broker.Controller), odd.Advertised(broker.Controller)))
		c.must(cluster.Node(1).Launch())
		c.must(cluster.Node(2).Launch())
		c.wantRefusal(odd, "voters disagree", "controller.quorum.voters")

		c.must(os.WriteFile(odd.PropertiesFile, original, 0o600))
		c.must(odd.Launch())
		c.must(cluster.WaitReady(c.patient()))
	})
}
