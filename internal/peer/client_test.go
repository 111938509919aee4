package peer_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/peer/peertest"
)

// echoClient talks to a node that sends back what it gets, and leaves an empty request unanswered.
func echoClient(t *testing.T) *peer.Client {
	var network peertest.Network
	host := network.Host("a")
	host.Listen("a:1", func(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
		inner := req.(*peer.ForwardRequest).Inner
		if len(inner) == 0 {
			<-ctx.Done()
		}
		return &peer.ForwardResponse{Inner: inner}, nil
	})
	client := peer.NewClient("a:1", host.Dial, "test")
	t.Cleanup(client.Close)
	return client
}

func expectEcho(t *testing.T, client *peer.Client, size int) {
	t.Helper()
	sent := bytes.Repeat([]byte("abcdefg"), size)
	resp, err := client.Call(t.Context(), &peer.ForwardRequest{Inner: sent})
	if err != nil || !bytes.Equal(resp.(*peer.ForwardResponse).Inner, sent) {
		t.Fatalf("echo of %d bytes failed: %v", len(sent), err)
	}
}

func TestCallAfterATimeoutGetsItsOwnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := echoClient(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := client.Call(ctx, new(peer.ForwardRequest)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		for _, size := range []int{1, 100_000, 2} {
			expectEcho(t, client, size)
		}
	})
}

func TestCloseFailsTheRunningCallAndLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := echoClient(t)
		time.AfterFunc(time.Second, client.Close)
		for range 2 {
			if _, err := client.Call(t.Context(), new(peer.ForwardRequest)); !errors.Is(err, net.ErrClosed) {
				t.Fatal(err)
			}
		}
	})
}

// replying returns a client whose first request gets the given bytes.
func replying(t *testing.T, reply []byte) *peer.Client {
	client := peer.NewClient("a:1", func(context.Context, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			var size int32
			_ = binary.Read(far, binary.BigEndian, &size)
			_, _ = io.CopyN(io.Discard, far, int64(size))
			_, _ = far.Write(reply)
		}()
		return near, nil
	}, "test")
	t.Cleanup(client.Close)
	return client
}

func TestLargeFlexibleAnswerIsReadPastItsHeaderTags(t *testing.T) {
	want := &kmsg.MetadataResponse{Version: 12, ClusterID: new(strings.Repeat("x", 300_000))}
	header := []byte{0, 0, 0, 1, 1, 7, 2, 0xff, 0xff}
	resp, err := replying(t, kbin.AppendBytes(nil, want.AppendTo(header))).Call(t.Context(), &kmsg.MetadataRequest{Version: 12})
	if err != nil || *resp.(*kmsg.MetadataResponse).ClusterID != *want.ClusterID {
		t.Fatal("wrong answer:", err)
	}
}

func TestMalformedAnswersAreErrors(t *testing.T) {
	for want, reply := range map[string][]byte{
		"too short": {0xff, 0xff, 0xff, 0xff},
		"EOF":       []byte("HTTP/1.1 400 Bad Request"),
		"marked 9":  {0, 0, 0, 4, 0, 0, 0, 9},
		"decode":    {0, 0, 0, 4, 0, 0, 0, 1},
	} {
		if _, err := replying(t, reply).Call(t.Context(), new(peer.HelloRequest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
