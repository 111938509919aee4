package server_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/wire"
)

// BenchmarkAllocations shows what the broker allocates for a request, by the number of its records.
// The client allocates nothing while the clock runs.
func BenchmarkAllocations(b *testing.B) {
	for _, records := range []int{1, 5000} {
		var batch wire.BatchBuilder
		for range records {
			batch.Add(time.Now().UnixMilli(), nil, make([]byte, 100))
		}
		produce := &kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
			Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Build()}},
		}}}
		fetch := &kmsg.FetchRequest{Version: 11, ReplicaID: -1, MaxBytes: 1 << 20, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{{
			Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{{CurrentLeaderEpoch: -1, PartitionMaxBytes: 1 << 20}},
		}}}
		for _, req := range []kmsg.Request{produce, fetch} {
			b.Run(fmt.Sprintf("%s/%d", kmsg.NameForKey(req.Key()), records), func(b *testing.B) {
				c := dialFreshBroker(b)
				produced := kmsg.ProduceResponse{Version: produce.Version}
				if err := produced.ReadFrom(c.ask(framed(produce))); err != nil || produced.Topics[0].Partitions[0].ErrorCode != 0 {
					b.Fatalf("the batch was not stored: %+v, %v", produced, err)
				}
				request := framed(req)
				b.ReportAllocs()
				for b.Loop() {
					c.ask(request)
				}
				b.ReportMetric(float64(len(c.answer)), "answer-bytes")
			})
		}
	}
}

func framed(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, req, 0)
}

type frugalClient struct {
	b      *testing.B
	conn   net.Conn
	answer []byte
}

func dialFreshBroker(b *testing.B) *frugalClient {
	s := must.Get(server.Start(b.Context(), server.Options{Logger: slog.New(slog.DiscardHandler), Settings: map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": b.TempDir(), "create.topics": "t",
	}}))(b)
	b.Cleanup(func() { _ = s.Close() })
	conn := must.Get(new(net.Dialer).DialContext(b.Context(), "tcp", s.Addrs()[0]))(b)
	b.Cleanup(func() { _ = conn.Close() })
	return &frugalClient{b: b, conn: conn}
}

// ask returns the body of the answer, which is valid until the next call.
func (c *frugalClient) ask(request []byte) []byte {
	if _, err := c.conn.Write(request); err != nil {
		c.b.Fatal(err)
	}
	return c.read(int(binary.BigEndian.Uint32(c.read(4))))[4:]
}

func (c *frugalClient) read(size int) []byte {
	c.answer = slices.Grow(c.answer[:0], size)[:size]
	if _, err := io.ReadFull(c.conn, c.answer); err != nil {
		c.b.Fatal(err)
	}
	return c.answer
}
