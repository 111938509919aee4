package cluster

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLastReplicaInSyncThatReturnsEmptyDoesNotEraseTheOthers(t *testing.T) {
	twoFolders := map[string]string{"log.dirs": "first,second"}
	for name, loss := range map[string]struct {
		settings map[string]string
		folder   string
	}{
		"the only folder":                   {map[string]string{"log.dirs": "second"}, "second"},
		"one of two folders":                {twoFolders, "second"},
		"the partition's folder":            {twoFolders, "second/*-0"},
		"every folder but the metadata one": {map[string]string{"log.dirs": "second", "metadata.log.dir": "first"}, "second"},
	} {
		t.Run(name, func(t *testing.T) {
			onKlamm(t, withRoles(1, 2, loss.settings), func(c *client) {
				topic := c.topicOn(nil, []int32{2, 3})
				topic.write(2, 0, "kept")
				topic.moveToFolder(3, 0, "second")
				lost, err := filepath.Glob(filepath.Join(filepath.Dir(c.folderPath(3, "second")), loss.folder))
				c.must(err)
				wantEqual(c, "folders to lose", len(lost), 1)

				other, last := c.cluster.Node(2), c.cluster.Node(3)
				c.must(other.Stop(c.patient()))
				topic.await(3, 0, 3, 3)
				c.must(last.Stop(c.patient()))
				c.must(os.RemoveAll(lost[0]))

				c.must(last.Start(c.patient()))
				wantEqual(c, "the leader while only the empty replica is back", topic.states(3)[0].Leader, -1)
				c.must(other.Start(c.patient()))
				topic.await(3, 0, 2, 2, 3)
				topic.awaitValues(3, "kept")
			})
		})
	}
}

func TestLastNodeOfAStoppedClusterMayLoseItsDisk(t *testing.T) {
	onKlamm(t, threeNodes(nil), func(c *client) {
		written, blank := c.topicOn(nil, []int32{1, 2, 3}), c.topicOn(nil, []int32{1, 2, 3})
		written.write(1, 0, "kept")
		c.must(c.cluster.Node(1).Stop(c.patient()))
		c.must(c.cluster.Node(2).Stop(c.patient()))
		written.await(3, 0, 3, 3)
		c.must(c.cluster.Node(3).Stop(c.patient()))
		c.must(c.cluster.Node(3).Wipe(c.Context()))

		for _, node := range c.cluster.Nodes() {
			c.must(node.Launch())
		}
		c.must(c.cluster.WaitReady(c.patient()))
		c.awaitHealth(1, 2, 3)
		written.awaitValues(3, "kept")
		blank.write(blank.states(3)[0].Leader, 0, "first")
	})
}
