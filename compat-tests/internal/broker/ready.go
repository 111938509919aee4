package broker

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	readyTimeout = 3 * time.Minute
	probeTimeout = 5 * time.Second
	maxProbeSize = 1 << 20
)

// WaitReady waits until the node answers on its bound address and, if it is a broker, lists itself
// as live. It fails at once if the process ends, and after three minutes at the latest.
func (n *Node) WaitReady(ctx context.Context) error {
	return n.waitUntilItLists(ctx, []int32{n.ID})
}

func (n *Node) waitUntilItLists(ctx context.Context, brokers []int32) error {
	p := n.current()
	if p == nil {
		return fmt.Errorf("%s is not running", n)
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for began := time.Now(); ; {
		err := n.probe(ctx, brokers)
		if err == nil {
			return nil
		}
		// A pause of 2% of the time so far keeps a measured start exact without slowing a long one.
		pause := min(max(time.Since(began)/50, 500*time.Microsecond), 100*time.Millisecond)
		select {
		case <-time.After(pause):
		case <-p.done:
			n.forget(p)
			return n.exitError(p)
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w: %w\n%s", n, ctx.Err(), err, n.LogTail())
		}
	}
}

func (n *Node) probe(ctx context.Context, brokers []int32) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	config := n.cluster.config
	if n.Roles == ControllerOnly && strings.HasSuffix(config.Protocols[Controller], "SSL") {
		// Only a node may be able to get further. The brokers' readiness shows the rest.
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Bound(Controller))
		if err != nil {
			return err
		}
		return conn.Close()
	}
	if n.Roles == ControllerOnly {
		return ask(ctx, n.Bound(Controller), &kmsg.ApiVersionsRequest{}, &kmsg.ApiVersionsResponse{})
	}
	req := kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{}}
	resp := kmsg.MetadataResponse{Version: 1}
	var err error
	if config.Login == nil {
		err = ask(ctx, n.Bound(Client), &req, &resp)
	} else {
		resp, err = askLoggedIn(ctx, n.Bound(Client), config.Login, &req)
	}
	if err != nil {
		return err
	}
	for _, id := range brokers {
		if !slices.ContainsFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == id }) {
			return fmt.Errorf("it does not list broker %d", id)
		}
	}
	return nil
}

func askLoggedIn(ctx context.Context, addr string, login []kgo.Opt, req *kmsg.MetadataRequest) (kmsg.MetadataResponse, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(addr), kgo.DisableClientMetrics()}, login...)...)
	if err != nil {
		return kmsg.MetadataResponse{}, err
	}
	defer client.Close()
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return kmsg.MetadataResponse{}, err
	}
	return *resp, nil
}

// ask makes one request, of a version without tagged fields, on a connection of its own.
func ask(ctx context.Context, addr string, req kmsg.Request, resp kmsg.Response) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("readiness"))
	if _, err := conn.Write(formatter.AppendRequest(nil, req, 0)); err != nil {
		return err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(conn, min(int64(header.Size)-4, maxProbeSize)))
	if err != nil {
		return err
	}
	return resp.ReadFrom(body)
}
