package replication_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
)

func TestTakingPartitionsTouchesNoDisk(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		b := c.brokers[1]
		c.create("old", nil, 1).produce("a")
		b.stop()
		b.start()
		before := b.fs.Stats()
		c.createWide("new", 1000, nil, 1)
		wantEqual(t, "the disk's activity", b.fs.Stats(), before)
	})
}

func TestATopicsSettingsTakeEffectLive(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		wantMaxBytes := func(want int) {
			t.Helper()
			cfg, err := tp.on(1).LeaderConfig()
			must.OK(t, err)
			wantEqual(t, "max.message.bytes", cfg.MaxMessageBytes, want)
		}
		tp.configure(kmsg.ConfigResourceTypeBroker, "1", settings{"message.max.bytes": "2000"})
		wantMaxBytes(2000)
		tp.configure(kmsg.ConfigResourceTypeTopic, tp.name, settings{"max.message.bytes": "1000"})
		wantMaxBytes(1000)
	})
}

func TestOldAndRepeatedMetadataChangeNothing(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		old := tp.current()
		tp.elect(2)
		thaw := tp.freeze(3)
		sent := tp.send(2, batchOf("a"))
		tp.freeze(1) // its progress, known by now, must not be forgotten

		b := tp.brokers[2]
		b.holdImages()
		for _, image := range []*metadata.Image{old, tp.current(), tp.current()} {
			b.manager.Apply(image, tp.node.Broker(nil, nil), b.epoch)
			sent.want(errWaiting)
		}
		thaw()
		sent.want(nil)
	})
}

func TestARecreatedTopicShowsNoOldRecords(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("old", "old")
		tp.brokers[3].stop()
		release := tp.brokers[2].holdImages() // it sees both changes in one image
		tp.delete()
		wantEqual(t, "whether broker 1 stores the topic", tp.brokers[1].stores(tp.name), false)
		tp = tp.create(tp.name, nil, 1, 2, 3)
		release()
		tp.brokers[3].start()
		wantEqual(t, "whether broker 3 stores the topic", tp.brokers[3].stores(tp.name), false)
		tp.produce("new")
		tp.wantEverywhere("new")
	})
}

func breakDisk(b *broker) {
	b.fs.SetFault(func(op disktest.Op, _ string) error {
		if op.Changes() {
			return syscall.EIO
		}
		return nil
	})
}

func TestALeaderWithAFailedDiskHandsOver(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		poll := tp.poll(1, consumer(), tp.at(1))
		tp.setIntercept(func(kmsg.Request) bool { return true })
		breakDisk(tp.brokers[1])
		tp.send(1, batchOf("refused")).want(kerr.KafkaStorageError)
		settle()
		wantError(t, poll.answers()[0].err, kerr.KafkaStorageError)

		pass(3 * time.Second)
		tp.wantLeader(1)
		tp.setIntercept(nil)
		pass(time.Second)
		tp.wantLeader(2)
		tp.produce("b")

		tp.setIntercept(func(req kmsg.Request) bool {
			if _, ok := req.(*peer.ReplicaReportRequest); ok {
				t.Error("a report was repeated after the image showed its outcome")
			}
			return false
		})
		pass(time.Minute)
		tp.brokers[1].kill()
		tp.brokers[1].start()
		tp.wantEverywhere("a", "b")
	})
}

func TestAFollowerWithAFailedDiskHoldsNoProduceUp(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		tp.produce("a")
		breakDisk(tp.brokers[3])
		sent := tp.send(1, batchOf("b"))
		settle()
		sent.want(nil)
		tp.wantISR(1, 2)
	})
}

func TestReplicasInAFolderThatFailedBeforeTheStartAreReported(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		b := c.brokers[1]
		b.stop()
		b.moreDirs = []string{"/second"}
		b.start()
		lost, kept := c.create("lost", nil, 1, 2), c.create("kept", nil, 1, 2)
		lost.produce("a")
		kept.produce("a")

		b.stop()
		b.failedDirs = map[string]error{dataDir: syscall.EIO}
		b.start()
		if offline := lost.state().Offline; !slices.Equal(offline, []int32{1}) {
			t.Errorf("the offline replicas are %v, want broker 1", offline)
		}
		kept.wantEverywhere("a")
	})
}
