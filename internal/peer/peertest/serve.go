package peertest

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

func (l listener) serve(client *Host, conn net.Conn) {
	ctx, drop := context.WithCancel(l.host.life)
	defer drop()
	defer context.AfterFunc(client.life, drop)()
	context.AfterFunc(ctx, func() { conn.Close() })

	frames := make(chan []byte)
	go func() {
		defer close(frames)
		defer drop()
		readFrames(ctx, conn, frames)
	}()
	network := l.host.network
	for frame := range frames {
		if network.pass(ctx, client, l.host) != nil {
			return
		}
		reply, err := l.answer(ctx, frame)
		clear(frame) // as the real listener reuses it
		if err != nil || network.pass(ctx, l.host, client) != nil {
			return
		}
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

func readFrames(ctx context.Context, conn net.Conn, frames chan<- []byte) {
	for {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		select {
		case frames <- frame:
		case <-ctx.Done():
			return
		}
	}
}

func (l listener) answer(ctx context.Context, frame []byte) ([]byte, error) {
	header, rest, err := wire.ParseRequestHeader(frame)
	if err != nil {
		return nil, err
	}
	resp, err := l.dispatch(ctx, header, rest)
	if err != nil {
		return nil, err
	}
	return kbin.AppendBytes(nil, resp.AppendTo(kbin.AppendInt32(nil, header.CorrelationID))), nil
}

func (l listener) dispatch(ctx context.Context, header wire.RequestHeader, rest []byte) (kmsg.Response, error) {
	if header.Key == kmsg.ApiVersions.Int16() {
		return kmsg.NewPtrApiVersionsResponse(), nil
	}
	for _, newRequest := range peer.Requests() {
		if req := newRequest(); req.Key() == header.Key && l.handler != nil {
			if err := wire.DecodeRequest(header, rest, req); err != nil {
				return nil, err
			}
			return l.handler(ctx, req)
		}
	}
	return nil, fmt.Errorf("API %d is not served", header.Key)
}
