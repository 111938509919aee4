package crash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	// room is what the broker may write before writes fail.
	room          = 2 << 20
	fillTopic     = "fill"
	fillValueSize = 10_000
)

// The limit cuts a write short in the middle of a batch.
func TestFileSizeLimitRefusesRecordsAndKeepsAcknowledgedOnes(t *testing.T) {
	node := newKlamm(t, nil)
	must.OK(t, node.Start(patiently(t)))
	f := newFiller(t, node, 1<<30)
	must.OK(t, unix.Prlimit(node.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: room, Max: room}, nil))
	f.fill()
	must.OK(t, node.Kill())
	f.checkAfterStart()
}

func TestFullDiskRefusesRecordsAndKeepsAcknowledgedOnes(t *testing.T) {
	if !broker.InOwnNamespaces(t, unix.CLONE_NEWNS) {
		return
	}
	// The disk fills at an append to a segment, or near the making of one.
	for _, segmentBytes := range []int{1 << 30, fillValueSize * 3 / 2} {
		t.Run(fmt.Sprint("segments of ", segmentBytes), func(t *testing.T) {
			node := newKlamm(t, nil)
			mountSmallDisk(t, node)
			must.OK(t, node.Start(patiently(t)))
			f := newFiller(t, node, segmentBytes)
			ballast := leaveOnlyRoom(t, node.DataDir)
			f.fill()
			must.OK(t, node.Kill())
			must.OK(t, os.Remove(ballast))
			f.checkAfterStart()
		})
	}
}

func mountSmallDisk(t *testing.T, node *broker.Node) {
	must.OK(t, os.Mkdir(node.DataDir, 0o750))
	must.OK(t, unix.Mount("tmpfs", node.DataDir, "tmpfs", 0, "size=32m"))
	t.Cleanup(func() { must.OK(t, errors.Join(node.Kill(), unix.Unmount(node.DataDir, 0))) })
}

// leaveOnlyRoom fills the rest of the disk with a file, and returns its path.
func leaveOnlyRoom(t *testing.T, dir string) string {
	var disk unix.Statfs_t
	must.OK(t, unix.Statfs(dir, &disk))
	ballast := filepath.Join(dir, "ballast")
	must.OK(t, os.WriteFile(ballast, make([]byte, int(disk.Bavail)*int(disk.Bsize)-room), 0o600))
	return ballast
}

// A filler writes to one partition, with no retries, so that it sees every answer.
type filler struct {
	t      *testing.T
	node   *broker.Node
	client *kgo.Client
	id     kadm.TopicID
	sent   int
	acked  map[int64]string
}

func newFiller(t *testing.T, node *broker.Node, segmentBytes int) *filler {
	client := newClient(t, node)
	configs := map[string]*string{"internal.segment.bytes": new(fmt.Sprint(segmentBytes))}
	created, err := kadm.NewClient(client).CreateTopic(patiently(t), 1, 1, configs, fillTopic)
	must.OK(t, err)
	return &filler{t: t, node: node, client: client, id: created.ID, acked: map[int64]string{}}
}

// fill writes twice what there is room for.
func (f *filler) fill() {
	refused := 0
	for range 2 * room / fillValueSize {
		switch err := f.send(); {
		case errors.Is(err, kerr.KafkaStorageError):
			refused++
		case refused > 0 && errors.Is(err, kerr.NotLeaderForPartition):
			// A partition whose folder has failed loses its leader.
		default:
			must.OK(f.t, err)
		}
	}
	if refused == 0 || len(f.acked) == 0 || len(f.acked) > room/fillValueSize {
		f.t.Fatalf("%d records were acknowledged and %d got KAFKA_STORAGE_ERROR, with room for %d",
			len(f.acked), refused, room/fillValueSize)
	}
	f.t.Logf("of %d records, %d were acknowledged and %d got KAFKA_STORAGE_ERROR", f.sent, len(f.acked), refused)
}

// checkAfterStart starts the node, now with room, which must have all that it acknowledged and take more.
func (f *filler) checkAfterStart() {
	must.OK(f.t, f.node.Start(patiently(f.t)))
	f.client = newClient(f.t, f.node)
	must.OK(f.t, f.send())
	log := readPartitions(f.t, f.node, fillTopic)[0]
	for offset, value := range f.acked {
		if offset >= int64(len(log)) || log[offset] != value {
			f.t.Fatalf("%.20q is not at its offset %d, in a log of %d records", value, offset, len(log))
		}
	}
}

func (f *filler) send() error {
	f.sent++
	value := strings.Repeat(fmt.Sprintf("%9d ", f.sent), fillValueSize/10)
	request := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{{
		Topic: fillTopic, TopicID: f.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: broker.Batch([]byte(value))}},
	}}}
	response, err := request.RequestWith(patiently(f.t), f.client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	answer := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return err
	}
	if earlier, taken := f.acked[answer.BaseOffset]; taken {
		return fmt.Errorf("offset %d was acknowledged for %.20q and for %.20q", answer.BaseOffset, earlier, value)
	}
	f.acked[answer.BaseOffset] = value
	return nil
}
