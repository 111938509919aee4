package transport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/quota"
)

const (
	unlimited = math.MaxInt32
	// maxPace is the longest that a connection waits for a rate, as in Kafka.
	maxPace       = time.Second
	lookupTimeout = 2 * time.Second

	// What the memory limit must have for each connection, and for each that is being greeted.
	memoryPerConnection = 64 << 10
	memoryPerGreeting   = 1 << 20
	mostGreetings       = 4096
)

// gate counts connections against their limits.
type gate struct {
	options      Options
	byFiles      int // the client connections that there are descriptors for
	byMemory     int
	maxGreetings int // on each listener

	mu        sync.Mutex
	clients   crowd
	nodes     crowd
	listeners map[string]*tally
	hosts     map[string]int     // max.connections.per.ip.overrides,
	overrides map[netip.Addr]int // and what its hosts resolved to
}

type tally struct {
	open    int
	created quota.Bucket
}

// crowd is the connections of clients, or those of nodes, which clients thus cannot lock out.
type crowd struct {
	tally
	byAddress map[netip.Addr]int
	quotas    quota.Enforcer
}

func newGate(o Options, memory int64) *gate {
	return &gate{
		options: o,
		// Logs keep a third of all descriptors, sends a twentieth, and the rest is for nodes and Raft.
		byFiles:      disk.MaxOpenFiles() / 20 * 11,
		byMemory:     int(min(memory/memoryPerConnection, unlimited)),
		maxGreetings: int(min(max(memory/memoryPerGreeting, 1), mostGreetings)),
		clients:      crowd{byAddress: map[netip.Addr]int{}},
		nodes:        crowd{byAddress: map[netip.Addr]int{}},
		listeners:    map[string]*tally{},
	}
}

// counts returns where a listener's connections are counted. g.mu is held.
func (g *gate) counts(listener string) (*crowd, *tally) {
	if g.listeners[listener] == nil {
		g.listeners[listener] = new(tally)
	}
	if slices.Contains(g.options.NodeListeners, listener) {
		return &g.nodes, g.listeners[listener]
	}
	return &g.clients, g.listeners[listener]
}

// enter counts a connection until leave is called, or names the limit that refuses it.
func (g *gate) enter(listener string, remote net.Addr) (leave func(), err error) {
	tcp, _ := remote.(*net.TCPAddr)
	address := tcp.AddrPort().Addr().Unmap().WithZone("")
	limits := &g.options.Settings().Limits
	perAddress, overridden := g.resolve(limits.ByHost)[address]
	if !overridden {
		perAddress = limits.PerAddress
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	crowd, own := g.counts(listener)
	if err := g.checkRoom(limits, listener); err != nil {
		return nil, err
	}
	if crowd.byAddress[address] >= perAddress {
		return nil, fmt.Errorf("max.connections.per.ip, or its override, is reached: %d", perAddress)
	}
	if !crowd.quotas.Connect(g.options.Quotas(), limits, address) {
		return nil, errAddressRate
	}
	count := func(n int) {
		crowd.open, own.open = crowd.open+n, own.open+n
		if crowd.byAddress[address] += n; crowd.byAddress[address] == 0 {
			delete(crowd.byAddress, address)
		}
	}
	count(1)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		count(-1)
	}, nil
}

var errAddressRate = errors.New("the address is over its connection_creation_rate")

func (g *gate) checkRoom(limits *config.Limits, listener string) error {
	crowd, own := g.counts(listener)
	ownLimits, hasOwn := limits.ByListener[listener]
	switch {
	case hasOwn && own.open >= ownLimits.Open:
		return fmt.Errorf("the listener's max.connections is reached: %d", ownLimits.Open)
	case crowd == &g.nodes:
		return nil
	case crowd.open >= limits.Connections.Open:
		return fmt.Errorf("max.connections is reached: %d", limits.Connections.Open)
	case crowd.open >= g.byFiles:
		return fmt.Errorf("the limit on file descriptors (ulimit -n) allows only %d connections", g.byFiles)
	case crowd.open >= g.byMemory:
		return fmt.Errorf("the memory limit allows only %d connections", g.byMemory)
	}
	return nil
}

// pace counts a new connection, and returns how long it and those behind it must wait.
func (g *gate) pace(listener string) (wait time.Duration) {
	limits := &g.options.Settings().Limits
	add := func(b *quota.Bucket, perSecond int) {
		if perSecond != unlimited {
			wait = max(wait, b.Add(quota.Rate{PerSecond: float64(perSecond), Burst: limits.QuotaBurst}, time.Now(), 1))
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	crowd, own := g.counts(listener)
	if ownLimits, ok := limits.ByListener[listener]; ok {
		add(&own.created, ownLimits.PerSecond)
	}
	if crowd == &g.clients {
		add(&crowd.created, limits.Connections.PerSecond)
	}
	return min(wait, maxPace)
}

// resolve looks hosts up once for each change of the setting.
func (g *gate) resolve(hosts map[string]int) map[netip.Addr]int {
	g.mu.Lock()
	overrides, current := g.overrides, maps.Equal(g.hosts, hosts)
	g.mu.Unlock()
	if current {
		return overrides
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	overrides = map[netip.Addr]int{}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			g.options.Logger.Warn("max.connections.per.ip.overrides names a host without an address", "host", host, "error", err)
		}
		for _, a := range addresses {
			overrides[a.Unmap().WithZone("")] = hosts[host]
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hosts, g.overrides = hosts, overrides
	return overrides
}
