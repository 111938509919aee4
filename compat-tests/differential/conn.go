package differential

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience bounds every wait for something that must happen.
const patience = 20 * time.Second

// fate is what a broker did with a request.
type fate string

const (
	answered  fate = "an answer"
	closed    fate = "a closed connection"
	silent    fate = "no answer"
	malformed fate = "a malformed answer"
	hanging   fate = "a transaction that never completes"
)

// outcome has a response if its fate is answered.
type outcome struct {
	fate    fate
	resp    kmsg.Response
	loading bool // The request was the first for a share partition.
	stuck   bool // A transaction is left without its markers.
}

func (o outcome) String() string {
	if o.fate == answered {
		return show(o.resp)
	}
	return string(o.fate)
}

// conn carries one request at a time.
type conn struct {
	net.Conn
	correlationID int32
}

// dial returns a connection that the broker is known to be reading.
func dial(ctx context.Context, addr string) (*conn, error) {
	nc, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: nc}
	if o := c.call(&kmsg.ApiVersionsRequest{}, plainClient); o.fate != answered {
		return nil, errors.Join(fmt.Errorf("ApiVersions to %s got %s", addr, o), c.Close())
	}
	return c, nil
}

func (c *conn) call(req kmsg.Request, clientID string) outcome {
	c.write(req, clientID)
	if produce, ok := req.(*kmsg.ProduceRequest); ok && produce.Acks == 0 {
		// Only the next request shows whether the connection was closed.
		if o := c.call(&kmsg.ApiVersionsRequest{}, clientID); o.fate != answered {
			return o
		}
		return outcome{fate: silent}
	}
	return c.read(req)
}

// write leaves a failure for read to find.
func (c *conn) write(req kmsg.Request, clientID string) {
	c.correlationID++
	_ = c.SetDeadline(time.Now().Add(patience))
	_, _ = c.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, req, c.correlationID))
}

func (c *conn) read(req kmsg.Request) outcome {
	frame, err := readFrame(c)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		_ = c.Close()
		return outcome{fate: silent}
	case err != nil:
		return outcome{fate: closed}
	}
	resp := req.ResponseKind()
	header := binary.BigEndian.AppendUint32(nil, uint32(c.correlationID))
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		header = append(header, 0)
	}
	body, ok := bytes.CutPrefix(frame, header)
	if !ok || resp.ReadFrom(body) != nil || len(resp.AppendTo(nil)) != len(body) {
		return outcome{fate: malformed}
	}
	return outcome{fate: answered, resp: resp}
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}
