// Package network puts a loopback proxy in front of each listener of a cluster, and
// holds or delays the bytes that pass between chosen parties.
//
// A proxy learns who calls from the client id of a connection's first request. Held
// bytes, and the end of their stream, arrive when the hold ends, as after a real split.
// A connection to a stopped node is closed unanswered, unless a hold hides that too.
//
// The one mutex is never held during I/O.
package network

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	// Clients stands for all callers of client listeners, in the place of a node id.
	Clients int32 = 0
	// someNode is a caller that does not name itself. It suffers what any node would.
	someNode int32 = -1
)

// Flow is one direction of the connections that Caller opens to Callee.
type Flow struct {
	Caller, Callee int32
	Replies        bool
	// Listener is the callee's. Left empty, it means all.
	Listener broker.Listener
}

func (f Flow) String() string {
	arrow := "->"
	if f.Replies {
		arrow = "<-"
	}
	return fmt.Sprint(f.Caller, arrow, f.Callee, f.Listener)
}

// On narrows flows to one listener.
func On(listener broker.Listener, flows []Flow) []Flow {
	narrowed := slices.Clone(flows)
	for i := range narrowed {
		narrowed[i].Listener = listener
	}
	return narrowed
}

// Calls returns both flows of the connections that caller opens, as a firewall sees them.
func Calls(caller, callee int32) []Flow {
	return []Flow{{Caller: caller, Callee: callee}, {Caller: caller, Callee: callee, Replies: true}}
}

// OneWay returns the flows that carry bytes from one party to another, whoever called.
func OneWay(from, to int32) []Flow {
	return []Flow{{Caller: from, Callee: to}, {Caller: to, Callee: from, Replies: true}}
}

// Between returns all flows between a party and each of the others.
func Between(party int32, others ...int32) (flows []Flow) {
	for _, other := range others {
		flows = slices.Concat(flows, Calls(party, other), Calls(other, party))
	}
	return flows
}

// An impairment holds its flows, or delays them if it has a delay.
type impairment struct {
	flows []Flow
	delay time.Duration
}

func (i *impairment) affects(f Flow) bool {
	return slices.ContainsFunc(i.flows, func(g Flow) bool {
		return f.Callee == g.Callee && f.Replies == g.Replies && (g.Listener == "" || f.Listener == g.Listener) &&
			(f.Caller == g.Caller || f.Caller == someNode && g.Caller != Clients)
	})
}

// Network is the set of proxies of one cluster.
type Network struct {
	rewrite   func(frame []byte) []byte
	life      context.Context
	end       context.CancelFunc
	running   sync.WaitGroup
	encrypted atomic.Pointer[broker.Cluster] // nil while requests can be read

	mu          sync.Mutex
	impairments []*impairment
	eased       chan struct{} // closed and replaced when an impairment ends
}

// New returns a network with no proxy yet. Unless rewrite is nil, it is given each
// request of a client, with its size prefix, and returns what to pass on.
func New(rewrite func(frame []byte) []byte) *Network {
	life, end := context.WithCancel(context.Background())
	return &Network{rewrite: rewrite, life: life, end: end, eased: make(chan struct{})}
}

// Advertise starts a proxy for one listener and returns its address. It fits broker.Config.
func (n *Network) Advertise(node int32, listener broker.Listener, bound string) (string, error) {
	socket, err := new(net.ListenConfig).Listen(n.life, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.life, func() { _ = socket.Close() })
	p := &proxy{network: n, node: node, listener: listener, target: bound}
	n.running.Go(func() {
		for {
			conn, err := socket.Accept()
			if err != nil {
				return
			}
			n.running.Go(func() { p.serve(conn) })
		}
	})
	return socket.Addr().String(), nil
}

// Hold lets nothing through the flows until heal is called.
func (n *Network) Hold(flows []Flow) (heal func()) { return n.Delay(flows, 0) }

// Delay makes each byte of the flows late by delay, until heal is called. A delay of 0 holds them.
func (n *Network) Delay(flows []Flow, delay time.Duration) (heal func()) {
	added := &impairment{flows, delay}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.impairments = append(n.impairments, added)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.impairments = slices.DeleteFunc(n.impairments, func(i *impairment) bool { return i == added })
		close(n.eased)
		n.eased = make(chan struct{})
	}
}

// Close ends all proxies and their connections.
func (n *Network) Close() {
	n.end()
	n.running.Wait()
}

func (n *Network) condition(f Flow) (held bool, delay time.Duration, eased <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, i := range n.impairments {
		if i.affects(f) {
			held, delay = held || i.delay == 0, delay+i.delay
		}
	}
	return held, delay, n.eased
}

// carry waits until what was sent on f at the given time may arrive. It returns false if ctx ends first.
func (n *Network) carry(ctx context.Context, f Flow, sent time.Time) bool {
	for {
		held, delay, eased := n.condition(f)
		var due <-chan time.Time
		if !held {
			left := time.Until(sent.Add(delay))
			if left <= 0 {
				return true
			}
			due = time.After(left)
		}
		select {
		case <-due:
		case <-eased:
		case <-ctx.Done():
			return false
		}
	}
}
