package network

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	maxRequestBytes = 100 << 20
	replyChunkBytes = 32 << 10
	// window is how many packets may be on their way before their sender has to wait.
	window = 64
)

// nodeClientID matches the client ids under which Klamm's nodes call each other.
var nodeClientID = regexp.MustCompile(`^(?:klamm-node|broker)-(\d{1,9})`)

type proxy struct {
	network  *Network
	node     int32
	listener broker.Listener
	target   string
}

// A packet is bytes on their way or, without any, the end of their stream.
type packet struct {
	data []byte
	sent time.Time
}

func (p *proxy) serve(caller net.Conn) {
	ctx, cancel := context.WithCancel(p.network.life)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	context.AfterFunc(ctx, func() { _ = caller.Close() })

	requests := make(chan packet, window)
	running.Go(func() { send(ctx, requests, p.requestReader(caller)) })
	first := <-requests
	in := Flow{Caller: p.callerOf(caller, first.data), Callee: p.node, Listener: p.listener}
	out := in
	out.Replies = true
	if first.data == nil || !p.network.carry(ctx, in, first.sent) {
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		p.network.carry(ctx, out, time.Now())
		return
	}
	context.AfterFunc(ctx, func() { _ = callee.Close() })

	replies := make(chan packet, window)
	running.Go(func() { send(ctx, replies, chunkReader(callee)) })
	running.Go(func() {
		_, _ = callee.Write(first.data) // A failure shows as the end of the replies.
		p.deliver(ctx, in, requests, callee)
		_ = callee.(*net.TCPConn).CloseWrite()
	})
	p.deliver(ctx, out, replies, caller)
}

// send queues what read returns until that fails, and then the end of the stream.
func send(ctx context.Context, queue chan<- packet, read func() ([]byte, error)) {
	defer close(queue)
	for {
		data, err := read()
		if err != nil {
			data = nil
		}
		select {
		case queue <- packet{data, time.Now()}:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// deliver returns when the end of the stream has arrived, or its receiver is gone.
func (p *proxy) deliver(ctx context.Context, f Flow, queue <-chan packet, to io.Writer) {
	for next := range queue {
		if !p.network.carry(ctx, f, next.sent) || next.data == nil {
			return
		}
		if _, err := to.Write(next.data); err != nil {
			return
		}
	}
}

func (p *proxy) requestReader(conn net.Conn) func() ([]byte, error) {
	if p.network.encrypted.Load() != nil {
		return chunkReader(conn)
	}
	r := bufio.NewReader(conn)
	return func() ([]byte, error) {
		prefix, err := r.Peek(4)
		if err != nil {
			return nil, err
		}
		size := binary.BigEndian.Uint32(prefix)
		if size > maxRequestBytes {
			return nil, fmt.Errorf("a request of %d bytes", size)
		}
		frame := make([]byte, 4+size)
		if _, err := io.ReadFull(r, frame); err != nil {
			return nil, err
		}
		if p.listener == broker.Client && p.network.rewrite != nil {
			frame = p.network.rewrite(frame)
		}
		return frame, nil
	}
}

func chunkReader(conn net.Conn) func() ([]byte, error) {
	buffer := make([]byte, replyChunkBytes)
	return func() ([]byte, error) {
		n, err := conn.Read(buffer)
		return bytes.Clone(buffer[:n]), err
	}
}

func (p *proxy) callerOf(conn net.Conn, frame []byte) int32 {
	if p.listener == broker.Client {
		return Clients
	}
	if cluster := p.network.encrypted.Load(); cluster != nil {
		return ownerOf(processesOf(cluster), conn)
	}
	r := kbin.Reader{Src: frame}
	r.Span(4 + 2 + 2 + 4) // size, key, version, correlation id
	if clientID := r.NullableString(); clientID != nil {
		if match := nodeClientID.FindStringSubmatch(*clientID); match != nil {
			id, _ := strconv.ParseInt(match[1], 10, 32) // Nine digits always fit.
			return int32(id)
		}
	}
	return someNode
}
