package clients

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// segmentBytes is the least that a topic may have.
const segmentBytes = 1 << 20

func TestCompactedLogIsReadToItsEnd(t *testing.T) {
	clients := allClients(t)
	onOneBroker(t, func(t *testing.T, cluster *broker.Cluster) {
		admin := newAdmin(t, cluster)
		logs := map[codec]*sparseLog{}
		for _, c := range clients {
			if logs[c.codecs] == nil {
				created := createTopic(t, cluster, fmt.Sprint("compacted-", int(c.codecs)), 1, fmt.Sprint("segment.bytes=", segmentBytes))
				logs[c.codecs] = &sparseLog{t: t, topic: created, codecs: c.codecs}
				logs[c.codecs].fill()
				logs[c.codecs].compact(admin, cluster.Node(1).DataDir)
			}
		}
		readers := slices.DeleteFunc(slices.Clone(clients), func(c namedClient) bool {
			// As Kafka serves this log, kafka-go cannot get past its emptied batches, and KafkaJS never commits its end.
			return cluster.Kind == broker.Kafka && (c.name == "kafka-go" || c.name == "kafkajs")
		})
		sideBySide(t, readers, func(t *testing.T, c namedClient) {
			log, group := logs[c.codecs], c.name+"-compacted"
			var got []record
			leave := join(t, c, log.topic, group, func(r record) { got = append(got, r) })
			awaitCommits(t, admin, log.topic, group)
			leave()
			if diff := cmp.Diff(log.survivors(), got, cmp.AllowUnexported(record{}, message{})); diff != "" {
				t.Errorf("wrong records (-want +got):\n%.3000s", diff)
			}
		})
	})
}

// A sparseLog is a partition that is written so that compaction leaves every kind of hole in it.
type sparseLog struct {
	t       *testing.T
	topic   topic
	codecs  codec // It has batches of each one below this.
	written []record
}

// fill relies on this: compaction drops a batch that has lost all its records, unless it is
// the last of its producer. That one stays, empty.
func (l *sparseLog) fill() {
	const short = 300
	l.write(uncompressed, short, "stale stale")
	for codec := range l.codecs {
		l.write(codec, short, fmt.Sprintf("stale %[1]s-1 stale stale %[1]s-2 stale", codec), "stale stale", "stale stale stale")
	}
	l.write(uncompressed, short, "stale") // The second emptied batch in a row.
	l.write(uncompressed, short, "kept", "stale")
	// A value this long has a segment to itself, and a fetch is answered from one segment.
	const long = segmentBytes - 200
	l.write(uncompressed, long, "stale")
	l.write(uncompressed, short, "stale")
	l.write(uncompressed, long, "last") // Compaction leaves the last segment alone.
}

// write sends batches, each given by its keys, from a producer of their own.
func (l *sparseLog) write(codec codec, valueSize int, batches ...string) {
	producer, err := franzProducer(l.topic, codec, kgo.ManualFlushing())
	must.OK(l.t, err)
	defer producer.Close()
	ctx := expect.Within(l.t, patience)
	for _, keys := range batches {
		first := kgo.AbortingFirstErrPromise(producer)
		for key := range strings.FieldsSeq(keys) {
			offset := int64(len(l.written))
			m := message{key, fmt.Sprint(offset, strings.Repeat(".", valueSize))}
			l.written = append(l.written, record{0, offset, m})
			producer.Produce(ctx, kgo.KeyStringRecord(m.key, m.value), first.Promise())
		}
		must.OK(l.t, errors.Join(producer.Flush(ctx), first.Err()))
	}
}

// survivors returns the last record of each key.
func (l *sparseLog) survivors() []record {
	last := map[string]int64{}
	for _, r := range l.written {
		last[r.key] = r.offset
	}
	return slices.DeleteFunc(slices.Clone(l.written), func(r record) bool { return r.offset != last[r.key] })
}

// holes counts what a reader of a compacted log must get past.
type holes struct {
	Records         int
	ThinnedBatches  int
	EmptiedBatches  int
	Gaps            int // between batches
	EmptiedSegments int // with batches, but no record
}

// compact turns compaction on, and waits until the batches in a data folder have the holes that fill planned.
func (l *sparseLog) compact(admin *kadm.Client, dataDir string) {
	altered, err := admin.AlterTopicConfigs(expect.Within(l.t, patience), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, l.topic.name)
	must.OK(l.t, err)
	must.OK(l.t, altered[0].Err)

	codecs := int(l.codecs)
	want := holes{Records: len(l.survivors()), ThinnedBatches: codecs, EmptiedBatches: codecs + 4, Gaps: codecs, EmptiedSegments: 1}
	expect.Eventually(l.t, patience, func(context.Context) error {
		got, err := countHoles(filepath.Join(dataDir, l.topic.name+"-0"))
		if err == nil && got != want {
			return fmt.Errorf("the log has %+v, want %+v", got, want)
		}
		return err
	})
}

func countHoles(folder string) (h holes, err error) {
	segments, err := filepath.Glob(filepath.Join(folder, "[0-9]*.log"))
	if err != nil {
		return h, err
	}
	next := int64(0)
	for _, path := range segments {
		batches, err := readSegment(path)
		if err != nil {
			return h, err
		}
		before := h.Records
		for _, b := range batches {
			if b.FirstOffset > next {
				h.Gaps++
			}
			if b.NumRecords == 0 {
				h.EmptiedBatches++
			} else if b.NumRecords <= b.LastOffsetDelta {
				h.ThinnedBatches++
			}
			h.Records += int(b.NumRecords)
			next = b.FirstOffset + int64(b.LastOffsetDelta) + 1
		}
		if len(batches) > 0 && h.Records == before {
			h.EmptiedSegments++
		}
	}
	return h, nil
}

func readSegment(path string) (batches []kmsg.RecordBatch, err error) {
	const lengthEnd = 12
	data, err := os.ReadFile(path)
	for err == nil && len(data) > 0 {
		var b kmsg.RecordBatch
		if err = b.ReadFrom(data); err == nil {
			batches, data = append(batches, b), data[lengthEnd+b.Length:]
		}
	}
	return batches, err
}
