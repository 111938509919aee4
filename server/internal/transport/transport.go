// Package transport accepts connections and moves their bytes for package session.
//
// On Linux and macOS a gnet event loop reads every plain TCP connection, and workers
// write to its socket themselves, with sendfile. Any other net.Conn, and
// every connection on other systems, has a goroutine that reads it.
//
// Transport.mu, Listener.mu, gate.mu and socket.mu are never held together.
package transport

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// Options configure a Transport.
type Options struct {
	Settings func() *config.Broker // the current settings; called for each request
	Logger   *slog.Logger
	// Quotas returns the current quotas, which may be nil. It is called for each connection.
	Quotas func() *metadata.QuotaSet
	// Refused, if set, is told why a connection was refused or closed. It must not block.
	Refused func(client *session.Client, reason error)
	// NodeListeners are for other nodes. Their connections count apart from those of clients.
	NodeListeners []string
	Portable      bool // use the net.Conn driver even where the event loop works
}

// Stats counts the bytes sent to clients.
type Stats struct {
	SendfileBytes int64
	CopiedBytes   int64
}

// Transport serves the listeners of one broker.
type Transport struct {
	options  Options
	sessions *session.Pool
	gate     *gate
	loop     *eventLoop // nil if every connection is portable

	open sync.WaitGroup // connections, and the goroutines that accept or read them
	once sync.Once

	mu        sync.Mutex
	listeners map[*Listener]struct{}
}

// New returns a transport without listeners.
func New(o Options) (*Transport, error) {
	memory := session.MemoryLimit()
	t := &Transport{options: o, sessions: session.NewPool(o.Settings, memory, o.Logger), gate: newGate(o, memory), listeners: map[*Listener]struct{}{}}
	t.sessions.Refusals.Note = o.Refused
	if !o.Portable {
		var err error
		if t.loop, err = startEventLoop(&t.open); err != nil {
			return nil, fmt.Errorf("start the event loop: %w", err)
		}
	}
	return t, nil
}

// Stats returns the counts since New.
func (t *Transport) Stats() Stats {
	byFile, byCopy := t.sessions.Sent()
	return Stats{SendfileBytes: byFile, CopiedBytes: byCopy}
}

// Connections counts the open connections of each listener that has had any.
func (t *Transport) Connections() map[string]int {
	t.gate.mu.Lock()
	defer t.gate.mu.Unlock()
	counts := make(map[string]int, len(t.gate.listeners))
	for name, listener := range t.gate.listeners {
		counts[name] = listener.open
	}
	return counts
}

func (t *Transport) serving() []*Listener {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.listeners))
}

// Abort stops accepting, and drops every connection without another byte, as the
// end of the process would. Close must follow.
func (t *Transport) Abort() {
	for _, l := range t.serving() {
		conns, _ := l.stopAccepting()
		for _, c := range conns {
			c.Halt()
		}
	}
}

// Close closes at once any listener still open, and waits for running requests to return.
func (t *Transport) Close() {
	t.once.Do(func() {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		for _, l := range t.serving() {
			l.Close(now)
		}
		t.open.Wait()
		if t.loop != nil {
			t.loop.stop()
		}
		t.sessions.Close()
	})
}
