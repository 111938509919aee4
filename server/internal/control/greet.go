package control

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/peer"
)

// maxGreeted bounds the addresses that one search learns.
const maxGreeted = 4 * maxMembers

// A greeting is one Hello to one address.
type greeting struct {
	addr  string
	hello *peer.HelloResponse // nil if none came
	err   error               // of the network, or a refusal
}

// greetings says Hello again and again to the seeds, the known members, and the
// members that those name, even at this node's own address, where its double may
// listen. Each address has its own loop, so that a frozen node delays no other's answer.
func (n *Node) greetings(ctx context.Context) iter.Seq[greeting] {
	return func(yield func(greeting) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var loops sync.WaitGroup
		defer loops.Wait()
		defer cancel()

		results := make(chan greeting)
		greeted := map[string]bool{"": true}
		greet := func(addr string) {
			if !greeted[addr] && len(greeted) < maxGreeted {
				greeted[addr] = true
				loops.Go(func() { n.keepGreeting(ctx, addr, results) })
			}
		}
		for _, addr := range n.seeds() {
			greet(addr)
		}
		for members := n.status.get().Members; ; {
			for _, member := range members {
				greet(member.Addr)
			}
			select {
			case g := <-results:
				if !yield(g) {
					return
				}
				if g.err == nil {
					members = g.hello.Members
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func (n *Node) keepGreeting(ctx context.Context, addr string, results chan<- greeting) {
	client := peer.NewClient(addr, n.options.Dial, n.clientID)
	defer client.Close()
	for pause := firstPause; ; pause = nextPause(pause) {
		_, noNewcomer := n.newcomer.watch()
		g := greeting{addr: addr}
		req := &peer.HelloRequest{From: n.identity()}
		if g.hello, g.err = sayHello(ctx, client, req, n.static.QuorumRequestTimeout); g.err == nil {
			g.err = g.hello.Err()
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case results <- g:
		case <-ctx.Done():
		}
		select {
		case <-time.After(pause):
		case <-noNewcomer.Done(): // It may be the last voter that a new cluster waits for.
		case <-ctx.Done():
			return
		}
	}
}

func sayHello(ctx context.Context, client *peer.Client, req *peer.HelloRequest, timeout time.Duration) (*peer.HelloResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	resp, err := client.Call(ctx, req)
	if err != nil {
		return nil, err
	}
	return resp.(*peer.HelloResponse), nil
}

// probe asks who is at addr. It is brief, as a Hello may wait for it.
func (n *Node) probe(ctx context.Context, addr string) (peer.Identity, error) {
	client := peer.NewClient(addr, n.options.Dial, n.clientID)
	defer client.Close()
	hello, err := sayHello(ctx, client, &peer.HelloRequest{From: n.identity(), Probe: true}, n.static.QuorumRequestTimeout/4)
	if err != nil {
		return peer.Identity{}, err
	}
	if hello.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
		return peer.Identity{}, hello.Err()
	}
	return hello.From, nil
}
