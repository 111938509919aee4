package store

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// connections bounds the requests in flight to one broker.
	connections = 16
	// itemsPerRequest keeps a request far below its size cap.
	itemsPerRequest = 1000
	// patience, in write timeouts, outlasts a coordinator's failover and ends before
	// a client gives its request up.
	patience = 4

	minPause, maxPause = 5 * time.Millisecond, 250 * time.Millisecond
)

// Client reaches the coordinator of any key, in this broker or another.
type Client struct {
	Local    *Store
	Listener string // between brokers
	Dial     peer.Dialer
	// CreateTopic tries to create the state topic.
	CreateTopic func(context.Context)

	mu     sync.Mutex
	links  map[int32]*link
	closed bool
}

// link holds the connections to a live broker.
type link struct {
	*peer.Pool
	addr string
}

// Do runs op on each item. It follows a coordinator that moves, and gives up with
// COORDINATOR_NOT_AVAILABLE, in which case the op may or may not have happened.
func (c *Client) Do(ctx context.Context, op Op, group string, items []*Item) {
	if len(items) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience*c.Local.timeout())
	defer cancel()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		c.try(ctx, op, group, items)
		if items = slices.DeleteFunc(slices.Clone(items), c.settled); len(items) == 0 {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			for _, item := range items {
				item.Err = wire.Errorf(kerr.CoordinatorNotAvailable, "the share coordinator did not answer in time: %v", item.Err)
			}
			return
		}
	}
}

func (c *Client) settled(item *Item) bool {
	switch wire.ErrorCode(item.Err) {
	case kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code, kerr.CoordinatorLoadInProgress.Code:
		return false
	case kerr.UnknownTopicOrPartition.Code: // The coordinator's metadata may lag.
		_, partition := c.Local.image.Load().Partition(item.ID)
		return partition == nil
	default:
		return true
	}
}

func (c *Client) try(ctx context.Context, op Op, group string, items []*Item) {
	if c.Local.image.Load().Topic(metadata.ShareStateTopic) == nil {
		c.CreateTopic(ctx)
	}
	topic := c.Local.image.Load().Topic(metadata.ShareStateTopic)
	byBroker := map[int32][]*Item{}
	for _, item := range items {
		leader := shard.LeaderFor(Key{group, item.ID}.String(), topic)
		byBroker[leader] = append(byBroker[leader], item)
	}
	self := c.Local.options.NodeID
	var calls sync.WaitGroup
	for broker, items := range byBroker {
		if broker != self {
			calls.Go(func() {
				for chunk := range slices.Chunk(items, itemsPerRequest) {
					c.send(ctx, broker, op, group, chunk)
				}
			})
		}
	}
	c.Local.Do(ctx, op, group, byBroker[self])
	calls.Wait()
}

func (c *Client) send(ctx context.Context, broker int32, op Op, group string, items []*Item) {
	resp, err := c.Call(ctx, broker, encodeRequest(op, group, items))
	outcomes := decodeResponse(resp)
	if err == nil && len(outcomes) != len(items) {
		err = errors.New("its answer does not match the request")
	}
	for i, item := range items {
		if err != nil {
			item.Err = wire.Errorf(kerr.CoordinatorNotAvailable, "broker %d: %v", broker, err)
		} else if item.Err = outcomes[i].Err; item.Err == nil && (op == Read || op == Summarize) {
			item.State, item.Finished = outcomes[i].State, outcomes[i].Finished
		}
	}
}

// Call sends another broker a request that may be repeated, and whose answer has no
// byte fields.
func (c *Client) Call(ctx context.Context, broker int32, req kmsg.Request) (kmsg.Response, error) {
	l := c.linkTo(broker)
	if l == nil {
		return nil, kerr.BrokerNotAvailable
	}
	ctx, cancel := context.WithTimeout(ctx, 2*c.Local.timeout())
	defer cancel()
	return l.Call(ctx, req)
}

// addressOf is empty unless the broker is live. It needs mu.
func (c *Client) addressOf(id int32) string {
	if c.closed {
		return ""
	}
	return c.Local.image.Load().LiveAddr(id, c.Listener)
}

func (c *Client) linkTo(id int32) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.links[id]; l != nil {
		return l
	}
	addr := c.addressOf(id)
	if addr == "" {
		return nil
	}
	l := &link{peer.NewPool(addr, c.Dial, "klamm-share-groups", connections), addr}
	if c.links == nil {
		c.links = map[int32]*link{}
	}
	c.links[id] = l
	return l
}

// DropStaleLinks fails the calls to brokers that have gone or moved, so that they are
// soon tried elsewhere.
func (c *Client) DropStaleLinks() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, l := range c.links {
		if c.addressOf(id) != l.addr {
			delete(c.links, id)
			l.Close()
		}
	}
}

// Close drops all connections for good.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.DropStaleLinks()
}
