//go:build linux

package limits

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// memoryCap is set on the broker's data segment, which needs no privilege. It counts all that
// the heap has ever mapped, so it binds before a control group's cap of that size would.
const memoryCap = 512 * mib

// capData returns the shell command that sets such a cap.
func capData(size int) string {
	// With cgo, each thread would map 8 MiB of stack that the static binary does not have.
	return fmt.Sprint("ulimit -s 512 && ulimit -d ", size>>10)
}

func TestACappedBrokerOutlastsHostileClients(t *testing.T) {
	for name, misbehave := range map[string]func(site){
		"false length prefixes":   falseLengths,
		"decompression bombs":     bombs,
		"huge arrays":             hugeArrays,
		"slow senders":            slowSenders,
		"clients that never read": neverReading,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, capData(memoryCap), nil)
			normal := s.roundTrips()
			normal()
			misbehave(s)
			normal() // while they are at it

			process, err := procfs.NewProc(s.node.PID())
			s.must(err)
			status, err := process.NewStatus()
			s.must(err)
			if t.Logf("peak resident memory %d MiB, mapped %d MiB", status.VmHWM/mib, status.VmData/mib); status.VmHWM > memoryCap {
				t.Error("the broker has passed its cap")
			}
		})
	}
}

func TestTheCapBinds(t *testing.T) {
	s := start(t, "export GOMEMLIMIT=off && "+capData(memoryCap/2), map[string]string{"queued.max.request.bytes": "2000000000"})
	body := make([]byte, 30*mib)
	connected := make(chan struct{}) // or the broker may die before the last has dialled
	s.crowd(10, func(conn *net.TCPConn) {
		<-connected
		_, _ = conn.Write(append(claim(100_000_000), body...))
	})
	close(connected)
	s.wantLogged("fatal error")
	if s.eventually("the end", func() bool { return !s.node.Running() }); s.node.Kill() == nil {
		t.Error("a broker that ignores the cap has survived")
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// claim is the start of a Produce request of that size.
func claim(size uint32) []byte {
	return append(binary.BigEndian.AppendUint32(nil, size), 0, 0, 0, 7, 0, 0, 0, 1, 0, 0)
}

func falseLengths(s site) {
	for _, size := range []uint32{1<<31 - 1, 1 << 31, 100_000_000, 35 * mib} {
		s.crowd(250, func(conn *net.TCPConn) { _, _ = conn.Write(claim(size)) })()
	}
	s.wantLogged("socket.request.max.bytes")
	s.wantLogged("the memory limit allows")
}

func slowSenders(s site) {
	large := append(claim(35*mib), make([]byte, 24*mib)...)
	trickle := func(first []byte) func(*net.TCPConn) {
		return func(conn *net.TCPConn) {
			for _, err := conn.Write(first); err == nil; _, err = conn.Write([]byte{0}) {
				time.Sleep(200 * time.Millisecond)
			}
		}
	}
	s.crowd(500, trickle(append(claim(60_000), make([]byte, 30_000)...)))
	s.crowd(16, trickle(large))
	s.wantLogged("sent a large request slowly")
}

func neverReading(s site) {
	for i := range 40 {
		s.createTopic(fmt.Sprint("wide", i), 1)
	}
	// Together the answers come to more than the cap.
	settings := &kmsg.DescribeConfigsRequest{Version: 3, IncludeDocumentation: true, IncludeSynonyms: true}
	for i := range 160 {
		settings.Resources = append(settings.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: fmt.Sprint("wide", i%40)})
	}
	names := &kmsg.MetadataRequest{Version: 4}
	for i := range 150 {
		names.Topics = append(names.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint(i, strings.Repeat("?", 30_000)))})
	}
	deaf := func(requests []byte) func(*net.TCPConn) {
		return func(conn *net.TCPConn) {
			_ = conn.SetReadBuffer(4096)
			_, _ = conn.Write(requests)
		}
	}
	s.crowd(20, deaf(bytes.Repeat(frame(settings), 20)))
	s.crowd(120, deaf(frame(names)))()
	s.wantLogged("unread answers")
}

func hugeArrays(s site) {
	var tagged kmsg.MetadataRequestTopic
	tagged.UnknownTags.Set(1, nil)
	impossible := frame(&kmsg.DescribeGroupsRequest{Groups: []string{strings.Repeat("x", 30_000)}})
	binary.BigEndian.PutUint32(impossible[14:], 1<<31-1)
	for _, request := range [][]byte{
		frame(&kmsg.MetadataRequest{Version: 9, Topics: slices.Repeat([]kmsg.MetadataRequestTopic{tagged}, 1_500_000)}),
		frame(&kmsg.DescribeGroupsRequest{Version: 5, Groups: make([]string, 8_000_000)}),
		impossible,
	} {
		s.crowd(8, func(conn *net.TCPConn) {
			if _, err := exchange(conn, request); err == nil {
				s.Error("a request past the limit was answered")
			}
		})()
	}
	s.wantLogged("array elements")

	// These are within the limit, and must take turns.
	offsets := &kmsg.OffsetFetchRequest{Version: 5, Group: "g", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "normal"}}}
	positions := &kmsg.FetchRequest{Version: 11, ReplicaID: -1, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{{Topic: "normal"}}}
	for i := range int32(75_000) {
		offsets.Topics[0].Partitions = append(offsets.Topics[0].Partitions, i)
		positions.Topics[0].Partitions = append(positions.Topics[0].Partitions, kmsg.FetchRequestTopicPartition{Partition: i + 1})
	}
	for _, request := range [][]byte{frame(offsets), frame(positions)} {
		s.crowd(12, func(conn *net.TCPConn) {
			if _, err := exchange(conn, request); err != nil {
				s.Errorf("a request within the limit: %v", err)
			}
		})()
	}
}

// bomb returns a batch of one record whose value is that many zeros.
func bomb(codec kgo.CompressionCodecType, size int) []byte {
	head := binary.AppendVarint([]byte{0, 0, 0, 1}, int64(size))
	head = append(binary.AppendVarint(nil, int64(len(head)+size+1)), head...)
	var packed bytes.Buffer
	var w io.WriteCloser
	switch codec {
	case kgo.CodecGzip:
		w, _ = gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	case kgo.CodecSnappy:
		packed.Write(snappy.Encode(nil, append(head, make([]byte, size+1)...)))
	case kgo.CodecZstd:
		w, _ = zstd.NewWriter(&packed, zstd.WithWindowSize(16*mib), zstd.WithEncoderLevel(zstd.SpeedFastest))
	}
	if w != nil {
		_, _ = w.Write(append(head, make([]byte, size+1)...))
		_ = w.Close()
	}
	now := time.Now().UnixMilli()
	batch := (&kmsg.RecordBatch{
		Magic: 2, Attributes: int16(codec), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: now, MaxTimestamp: now, NumRecords: 1, Records: packed.Bytes(),
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

// produceAtOnce sends batch to the first partitions of a topic from many connections, and wants
// that outcome for the last of them.
func (s site) produceAtOnce(clients int, topic string, partitions int32, batch []byte, want int16) {
	req := &kmsg.ProduceRequest{Version: 8, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
	for i := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: i, Records: batch})
	}
	request := frame(req)
	s.crowd(clients, func(conn *net.TCPConn) {
		resp := kmsg.ProduceResponse{Version: req.Version}
		if body, err := exchange(conn, request); err != nil || resp.ReadFrom(body) != nil {
			s.Errorf("no answer to a produce: %v", err)
		} else if got := resp.Topics[0].Partitions[partitions-1].ErrorCode; got != want {
			s.Errorf("topic %s gives error %d, want %d", topic, got, want)
		}
	})()
}

func bombs(s site) {
	s.createTopic("kept", 1000)
	s.createTopic("recoded", 1, kmsg.CreateTopicsRequestTopicConfig{Name: "compression.type", Value: new("lz4")})
	tooLarge, large := kerr.MessageTooLarge.Code, bomb(kgo.CodecZstd, 100*mib)
	s.produceAtOnce(4, "kept", 1, bomb(kgo.CodecGzip, 140*mib), tooLarge)
	s.produceAtOnce(40, "kept", 1, bomb(kgo.CodecSnappy, 16*mib), 0)
	s.produceAtOnce(16, "kept", 1, large, 0)
	s.produceAtOnce(2, "kept", 1000, large, tooLarge)
	s.produceAtOnce(4, "recoded", 1, large, tooLarge)
	s.wantLogged("inflates past the limit")

	// Finding a time opens the stored batch.
	s.createTopic("stored", 1)
	s.produceAtOnce(1, "stored", 1, large, 0)
	lookUp := frame(&kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: "stored", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: 1}}},
	}})
	s.crowd(16, func(conn *net.TCPConn) {
		if _, err := exchange(conn, lookUp); err != nil {
			s.Errorf("no answer to a look-up: %v", err)
		}
	})()
}
