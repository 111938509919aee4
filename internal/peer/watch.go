package peer

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	probeTimeout  = time.Second
	probeInterval = 100 * time.Millisecond
	// silentHold is less than a listener waits for a handshake or a login.
	silentHold = 5 * time.Second
)

// Watch holds an idle connection to the node at addr until ctx ends. It calls
// report(false) whenever the node starts to answer, and report(true) whenever
// there is proof that its process is gone: an established connection dropped,
// and then the port refused a new one or, as a proxy in front of it does,
// closed it unanswered. Silence, however long, proves nothing.
func Watch(ctx context.Context, addr string, dial Dialer, clientID string, report func(gone bool)) {
	client := NewClient(addr, dial, clientID)
	defer client.Close()
	dropped := false
	for ctx.Err() == nil {
		next := time.Now().Add(probeInterval)
		err := client.probe(ctx)
		switch {
		case err == nil:
			report(false)
			client.awaitDrop(ctx)
			if !dropped {
				next = time.Time{}
			}
			dropped = true
		case dropped && IsRefusal(err):
			report(true)
			dropped = false
		default:
			dropped = false
		}
		select {
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
	}
}

// WatchPort is Watch for a port that the caller cannot log in to. It sends
// nothing, so a node may hang up on it, and only a refused dial is proof.
func WatchPort(ctx context.Context, addr string, dial Dialer, report func(gone bool)) {
	held := false
	for ctx.Err() == nil {
		next := time.Now().Add(probeInterval)
		hold, cancel := context.WithTimeout(ctx, silentHold)
		conn, err := dial(hold, addr)
		if err == nil {
			report(false)
			context.AfterFunc(hold, func() { conn.Close() })
			_, _ = conn.Read(make([]byte, 1))
		} else if held && IsRefusal(err) {
			report(true)
		}
		cancel()
		held = err == nil
		select {
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
	}
}

func (c *Client) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := c.Call(ctx, kmsg.NewPtrApiVersionsRequest())
	return err
}

// awaitDrop returns when the idle connection ends, or ctx does.
func (c *Client) awaitDrop(ctx context.Context) {
	defer c.disconnect()
	conn, err := c.connect(ctx)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = conn.Read(make([]byte, 1)) // whatever arrives unasked ends the connection
}

// IsRefusal tells an answer from the other host, that nothing serves the port,
// from silence and from this host's own troubles.
func IsRefusal(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || isRefusedOrReset(err)
}
