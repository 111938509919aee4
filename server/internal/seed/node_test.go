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
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/node"
)

// A heldNode is a lone node that has started, and holds its clients.
type heldNode struct {
	*node.Node
	t   *testing.T
	ctx context.Context
}

func startHeld(t *testing.T, fs disk.FS) heldNode {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	n := heldNode{t: t, ctx: ctx}
	cfg, _, err := config.NewNode(map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": "/data"})
	must.OK(n.t, err)
	n.Node, err = node.Bind(cfg, fs, slog.New(slog.DiscardHandler), nil)
	must.OK(n.t, err)
	t.Cleanup(func() { must.OK(n.t, n.Close()) })
	n.HoldClients()
	must.OK(n.t, n.Start(ctx))
	return n
}

func (n heldNode) seedTwoRecords() {
	n.t.Helper()
	must.OK(n.t, mustParse(n.t, withRecord("value: a\n      - value: b")).Apply(n.ctx, []*node.Node{n.Node}, slog.New(slog.DiscardHandler)))
	n.AdmitClients()
}

// askForEnd returns once it has connected. The answer says where the seeded partition ends.
func (n heldNode) askForEnd() <-chan string {
	connected, answer := make(chan struct{}), make(chan string, 1)
	client := peer.NewClient(n.Sockets[0].Addr().String(), func(ctx context.Context, addr string) (net.Conn, error) {
		defer close(connected)
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}, "early")
	go func() {
		defer client.Close()
		resp, err := client.Call(n.ctx, &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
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
	return answer
}

func TestAClientThatAsksEarlyIsAnsweredAfterTheSeed(t *testing.T) {
	n := startHeld(t, disktest.New())
	answer := n.askForEnd()
	n.seedTwoRecords()
	if got := <-answer; got != "error 0, end 2" {
		t.Errorf("the answer is %s", got)
	}
}

func TestSeededRecordsSurviveAPowerCut(t *testing.T) {
	fs := disktest.New()
	startHeld(t, fs).seedTwoRecords()
	n := startHeld(t, fs.Crash(0))
	n.seedTwoRecords()
	if got := <-n.askForEnd(); got != "error 0, end 2" {
		t.Errorf("the answer is %s", got)
	}
}
