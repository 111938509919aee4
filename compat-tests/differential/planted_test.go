package differential

import (
	"encoding/binary"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// tamper starts a proxy to a broker, which lets edit change each answer to an OffsetFetch.
func tamper(t *testing.T, target string, edit func(*kmsg.OffsetFetchResponse)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			relay(client, server, edit)
		}
	}()
	return listener.Addr().String()
}

func relay(client, server net.Conn, edit func(*kmsg.OffsetFetchResponse)) {
	// The tester has one request in flight, so an answer is to the last one.
	fetches := make(chan *kmsg.OffsetFetchResponse, 1)
	go copyFrames(server, client, func(frame []byte) []byte {
		if int16(binary.BigEndian.Uint16(frame)) == kmsg.OffsetFetch.Int16() {
			fetches <- &kmsg.OffsetFetchResponse{Version: int16(binary.BigEndian.Uint16(frame[2:]))}
		}
		return frame
	})
	go copyFrames(client, server, func(frame []byte) []byte {
		if len(fetches) == 0 {
			return frame
		}
		resp, headerSize := <-fetches, 4
		if resp.IsFlexible() {
			headerSize++
		}
		if resp.ReadFrom(frame[headerSize:]) != nil {
			return frame
		}
		edit(resp)
		return resp.AppendTo(slices.Clone(frame[:headerSize]))
	})
}

func copyFrames(to, from net.Conn, change func([]byte) []byte) {
	defer to.Close()
	for frame, err := readFrame(from); err == nil; frame, err = readFrame(from) {
		frame = change(frame)
		_, _ = to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	}
}

// The planted difference shows only in a committed offset, so it takes a topic, a commit and
// a fetch, and three more requests if a member of a classic group commits.
func TestAPlantedDifferenceIsCaughtAndShrunk(t *testing.T) {
	brokers := &pair{kafka: start(t, broker.Klamm), klamm: start(t, broker.Klamm)}
	brokers.klamm.addr = tamper(t, brokers.klamm.addr, func(resp *kmsg.OffsetFetchResponse) {
		walk(resp, func(f field) {
			if f.name == "Offset" && f.Int() >= 0 {
				f.SetInt(f.Int() + 1)
			}
		})
	})
	r, err := brokers.run(t.Context(), options{firstSeed: 1, requests: 1500, shrinkTime: 2 * time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	shortest := sequenceLength
	for name, k := range r.kinds {
		planted := strings.HasPrefix(name, "OffsetFetch ") && strings.HasSuffix(name, "Topics.Partitions.Offset")
		if planted != (k.shrunk != nil) {
			t.Fatalf("want a replay to show the planted difference and no other, got %s %s", r.findings(true), r.findings(false))
		}
		if !planted {
			t.Log("as a stall may cause, not in a replay:", name)
			continue
		}
		t.Log(k.shrunk)
		shortest = min(shortest, len(k.shrunk.steps))
	}
	if shortest < 3 || shortest > 6 {
		t.Errorf("%d kinds of difference, of which the shortest case has %d steps; want 3 to 6", len(r.kinds), shortest)
	}
}
