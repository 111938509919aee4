package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *client) logDirs(id int32) []kmsg.DescribeLogDirsResponseDir {
	c.Helper()
	return ask(c, id, &kmsg.DescribeLogDirsRequest{Version: 4}).Dirs
}

// folderPath returns the full path of the log folder that log.dirs calls name.
func (c *client) folderPath(id int32, name string) string {
	c.Helper()
	for _, dir := range c.logDirs(id) {
		if filepath.Base(dir.Dir) == name {
			return dir.Dir
		}
	}
	c.Fatalf("node %d has no folder %s", id, name)
	return ""
}

// folderOf returns the name of the folder in which a broker keeps a partition.
func (t *topic) folderOf(id, partition int32) (name string, stored bool) {
	t.Helper()
	for _, dir := range t.logDirs(id) {
		for _, topic := range dir.Topics {
			for _, p := range topic.Partitions {
				if topic.Topic == t.name && p.Partition == partition && !p.IsFuture {
					return filepath.Base(dir.Dir), true
				}
			}
		}
	}
	return "", false
}

func (t *topic) alterFolder(id, partition int32, path string) (code int16) {
	t.Helper()
	return ask(t.client, id, &kmsg.AlterReplicaLogDirsRequest{Version: 2, Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
		Dir: path, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: t.name, Partitions: []int32{partition}}},
	}}}).Topics[0].Partitions[0].ErrorCode
}

// moveToFolder returns when the move is done.
func (t *topic) moveToFolder(id, partition int32, name string) {
	t.Helper()
	t.wantCode("moving a replica", t.alterFolder(id, partition, t.folderPath(id, name)), nil)
	t.eventually(func() error {
		got, _ := t.folderOf(id, partition)
		return differs(fmt.Sprintf("the folder of partition %d on node %d", partition, id), got, name)
	})
}

func TestReplicaMovesBetweenFoldersUnderLoad(t *testing.T) {
	onBoth(t, func(c *client) {
		topic := c.topicOn(map[string]string{"min.insync.replicas": "2", "segment.bytes": "1048576"}, []int32{2, 3})
		for range 8 {
			topic.write(2, 0, strings.Repeat("x", 500_000))
		}
		load := topic.startLoad()
		for _, id := range []int32{2, 3} { // the leader and the follower
			from, _ := topic.folderOf(id, 0)
			to := map[string]string{"first": "second", "second": "first"}[from]
			topic.moveToFolder(id, 0, to)
			load.awaitProgress()
			if _, err := os.Stat(filepath.Join(c.folderPath(id, to), topic.name+"-0")); err != nil {
				c.Error(err)
			}
		}
		c.wantCode("moving to an unknown folder", topic.alterFolder(2, 0, c.TempDir()), kerr.LogDirNotFound)
		load.finish()
	})
}

func TestFailedFolderTakesOnlyItsOwnPartitionsOffline(t *testing.T) {
	onKlamm(t, threeNodes(map[string]string{"log.dirs": "first,second"}), func(c *client) {
		// A roll is what meets the missing folder: open files would still take writes.
		rolling := map[string]string{"internal.segment.bytes": "1024"}
		replicated := c.topicOn(rolling, []int32{1, 2, 3}, []int32{1, 2, 3})
		alone := c.topicOn(nil, []int32{1})
		alone.write(1, 0, "kept")
		load := replicated.startLoad(kgo.AlwaysRetryEOF()) // A kill may cut a connection before its first answer.
		replicated.moveToFolder(1, 0, "second")
		replicated.moveToFolder(1, 1, "first")
		alone.moveToFolder(1, 0, "second")

		path := c.folderPath(1, "second")
		c.must(os.Rename(path, path+".away"))
		c.must(os.WriteFile(path, nil, 0o600))
		wantFailure := func() {
			c.Helper()
			c.eventually(func() error {
				return differs("the ISR in the failed folder", sorted(replicated.states(1)[0].ISR), []int32{2, 3})
			})
			c.eventually(func() error {
				return differs("the offline replicas", replicated.states(1)[0].OfflineReplicas, []int32{1})
			})
			alone.await(1, 0, -1)
			c.eventually(func() error {
				return differs("the ISR in the sound folder", sorted(replicated.states(1)[1].ISR), []int32{1, 2, 3})
			})
			codes := map[string]int16{}
			for _, dir := range c.logDirs(1) {
				codes[filepath.Base(dir.Dir)] = dir.ErrorCode
			}
			wantEqual(c, "the folders' errors", codes, map[string]int16{"first": 0, "second": kerr.KafkaStorageError.Code})
			load.awaitProgress()
		}
		wantFailure()
		wantEqual(c, "the leader epoch in the sound folder", replicated.await(1, 1, 1, 1, 2, 3).LeaderEpoch, 0)

		node := c.cluster.Node(1)
		c.must(node.Kill())
		c.must(node.Start(c.patient()))
		wantFailure()

		c.must(node.Kill())
		c.must(os.Remove(path))
		c.must(os.Rename(path+".away", path))
		c.must(node.Start(c.patient()))
		c.awaitHealth(1, 2, 3)
		alone.awaitValues(1, "kept")
		load.finish()
	})
}
