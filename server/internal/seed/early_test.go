package seed

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/node"
)

func TestAClientThatAsksEarlyIsAnsweredAfterTheSeed(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cfg, _, err := config.NewNode(map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": t.TempDir()})
	check(err)
	logger := slog.New(slog.DiscardHandler)
	n, err := node.Bind(cfg, disk.OS(), logger, nil)
	check(err)
	defer n.Close()
	n.HoldClients()
	check(n.Start(ctx))

	connected := make(chan struct{})
	client := peer.NewClient(n.Sockets[0].Addr().String(), func(ctx context.Context, addr string) (net.Conn, error) {
		defer close(connected)
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}, "early")
	defer client.Close()
	answer := make(chan string, 1)
	go func() {
		resp, err := client.Call(ctx, &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: -1}}},
		}})
		if err != nil {
			answer <- err.Error()
			return
		}
		partition := resp.(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0]
		answer <- fmt.Sprint("error ", partition.ErrorCode, ", end ", partition.Offset)
	}()
	<-connected
	check(mustParse(t, withRecord("value: a\n      - value: b")).Apply(ctx, []*node.Node{n}, logger))
	n.AdmitClients()
	if got := <-answer; got != "error 0, end 2" {
		t.Errorf("the answer is %s", got)
	}
}
