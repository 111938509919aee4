package ecosystem

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

// startRelay returns an address that leads to a broker. It turns ListOffsets v0, which Kafka 4 and Klamm
// refuse, into v1, and passes all else unchanged. Like a broker, it takes one request at a time, so
// it cannot carry a Produce request without acks.
func startRelay(t *testing.T, target string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must.OK(t, err)
	ctx, cancel := context.WithCancel(context.Background()) // Clients use it while they close.
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var relaying sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		relaying.Wait()
	})
	relaying.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relaying.Go(func() { relay(ctx, client, target) })
		}
	})
	return listener.Addr().String()
}

// relay serves a connection until either side ends it.
func relay(ctx context.Context, client net.Conn, target string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	for err == nil {
		err = relayOne(client, server)
	}
}

func relayOne(client, server net.Conn) error {
	request, err := readFrame(client)
	if err != nil {
		return err
	}
	exchange := roundTrip
	if binary.BigEndian.Uint32(request) == uint32(kmsg.ListOffsets)<<16 {
		exchange = listOffsetsV0
	}
	response, err := exchange(server, request)
	if err != nil {
		return err
	}
	return writeFrame(client, response)
}

func listOffsetsV0(server net.Conn, frame []byte) ([]byte, error) {
	const versionAt, clientIDAt, correlationIDSize = 2, 8, 4
	body := clientIDAt + 2 + max(0, int(int16(binary.BigEndian.Uint16(frame[clientIDAt:]))))
	var req kmsg.ListOffsetsRequest
	if err := req.ReadFrom(frame[body:]); err != nil {
		return nil, err
	}
	req.Version = 1
	header := slices.Clone(frame[:body])
	binary.BigEndian.PutUint16(header[versionAt:], 1)
	answer, err := roundTrip(server, req.AppendTo(header))
	if err != nil {
		return nil, err
	}
	resp := kmsg.ListOffsetsResponse{Version: 1}
	if err := resp.ReadFrom(answer[correlationIDSize:]); err != nil {
		return nil, err
	}
	resp.Version = 0
	for _, topic := range resp.Topics {
		for i, p := range topic.Partitions {
			topic.Partitions[i].OldStyleOffsets = []int64{p.Offset}
		}
	}
	return resp.AppendTo(slices.Clone(answer[:correlationIDSize])), nil
}

func roundTrip(server net.Conn, request []byte) ([]byte, error) {
	if err := writeFrame(server, request); err != nil {
		return nil, err
	}
	return readFrame(server)
}

func readFrame(conn net.Conn) ([]byte, error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(conn, frame)
	return frame, err
}

func writeFrame(conn net.Conn, frame []byte) error {
	_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	return err
}
