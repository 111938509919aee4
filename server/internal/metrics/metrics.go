// Package metrics shows the nodes of a process to Prometheus. It keeps no state
// of its own: each scrape reads the brokers' counters and metadata as they are.
//
// It uses only Prometheus's encoder. The client library would take over 1 MiB of every idle
// broker, and add its collectors and /debug/vars to the globals of programs that embed one.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/singleflight"

	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/web"
)

const (
	// askTimeout is how long a part may wait for coordinators and other brokers.
	askTimeout = 3 * time.Second
	// scrapeTimeout is when a part is given up, as one that waits for a disk must be.
	scrapeTimeout = askTimeout + time.Second
	maxScrapes    = 4
	// sendTimeout keeps scrapers that do not read from holding every turn.
	sendTimeout = 30 * time.Second
)

// Options describe the process.
type Options struct {
	// Nodes returns those that run now.
	Nodes func() []*node.Node
	// Readiness has an entry for every node, running or not: nil if it is ready.
	Readiness func() map[int32]error
	// Public shows the names of topics and groups to those who have not logged in.
	Public bool
	Logger *slog.Logger
}

type exporter struct {
	Options
	server  *web.Server
	scrapes chan struct{} // holds a token for each that is under way
	// running lets scrapes share a part, so that one that hangs is not begun again.
	running singleflight.Group
}

// Mount serves /metrics, and the traffic for the console's charts.
func Mount(s *web.Server, o Options) {
	e := &exporter{Options: o, server: s, scrapes: make(chan struct{}, maxScrapes)}
	s.HandleOpen("GET /metrics", e)
	s.Handle("GET /api/traffic", e.serveTraffic)
}

// sight says whether a scraper may learn of a topic or group. With nil it learns of none.
type sight func(resource kmsg.ACLResourceType, name string) bool

func (sees sight) misses(s sample) bool {
	hidden := func(resource kmsg.ACLResourceType, name *string) bool {
		return name != nil && (sees == nil || !sees(resource, *name))
	}
	return hidden(kmsg.ACLResourceTypeTopic, s.topic) || hidden(kmsg.ACLResourceTypeGroup, s.group)
}

func (e *exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e.serve(w, r); err != nil {
		web.WriteError(w, err)
	}
}

func (e *exporter) serve(w http.ResponseWriter, r *http.Request) error {
	must, can := e.server.TakesLogins()
	if !must || e.Public {
		return e.scrape(w, r, func(kmsg.ACLResourceType, string) bool { return true })
	}
	// One job may send the same credentials to a controller, or to a broker that cannot check them yet.
	if !can || r.Header.Get("Authorization") == "" || len(e.brokers()) == 0 {
		return e.scrape(w, r, nil)
	}
	return e.server.As(r, func(c *web.Caller) error {
		return e.scrape(w, r, func(resource kmsg.ACLResourceType, name string) bool {
			return c.May(kmsg.ACLOperationDescribe, resource, name)
		})
	})
}

func (e *exporter) brokers() (brokers []*node.Node) {
	for _, n := range e.Nodes() {
		if n.Config.IsBroker && n.Serving() {
			brokers = append(brokers, n)
		}
	}
	return brokers
}

func (e *exporter) scrape(w http.ResponseWriter, r *http.Request, sees sight) error {
	turn, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
	defer cancel()
	select {
	case e.scrapes <- struct{}{}:
		defer func() { <-e.scrapes }()
	case <-turn.Done():
		return web.Errorf(http.StatusServiceUnavailable, "%d scrapes are under way already", maxScrapes)
	}
	samples := append(slices.DeleteFunc(e.collect(r.Context(), sees != nil), sees.misses), readProcess()...)
	if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTimeout)); err != nil {
		return err
	}
	if err := writePage(w, r, samples); err != nil {
		e.Logger.Debug("a scrape was cut short", "reason", err)
	}
	return nil
}

// A part is some of a node's metrics. With an error, those that it has added still hold.
type part struct {
	name string
	read func(context.Context, *node.Node, *sheet) error
}

func partsOf(n *node.Node, named bool) []part {
	switch {
	case !n.Serving():
		return nil
	case !n.Config.IsBroker:
		return []part{{"cluster", readCluster}, {"disks", readDisks}}
	}
	parts := []part{
		{"cluster", readCluster}, {"disks", readDisks}, {"requests", readRequests}, {"topics", readTopics},
		{"transactions", readTransactions}, {"groups", readGroups},
	}
	if named {
		parts = append(parts, part{"lag", readLag})
	}
	return parts
}

// collect runs all parts at once, and goes on without those that are late.
func (e *exporter) collect(ctx context.Context, named bool) (samples []sample) {
	type awaited struct {
		node   *node.Node
		part   string
		result <-chan singleflight.Result
	}
	var all []awaited
	for id, reason := range e.Readiness() {
		s := newSheet(id)
		s.gauge("ready", "1 while the node is ready, as /readyz tells.").set(flag(reason == nil))
		samples = append(samples, s.samples...)
	}
	for _, n := range e.Nodes() {
		for _, p := range partsOf(n, named) {
			all = append(all, awaited{n, p.name, e.running.DoChan(fmt.Sprintf("%p %s", n, p.name), func() (any, error) { return e.run(p, n) })})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	for _, a := range all {
		result := await(ctx, a.result)
		if result.Err != nil {
			e.Logger.Debug("some metrics are missing", "node", a.node.Config.ID, "part", a.part, "reason", result.Err)
		}
		read, _ := result.Val.([]sample)
		s := newSheet(a.node.Config.ID)
		s.gauge("scrape_incomplete", "1 if this scrape lacks some of a part's series.", "part").set(flag(result.Err != nil), a.part)
		samples = append(append(samples, read...), s.samples...)
	}
	return samples
}

// await prefers a result to the end of ctx.
func await(ctx context.Context, results <-chan singleflight.Result) singleflight.Result {
	select {
	case result := <-results:
		return result
	case <-ctx.Done():
		if len(results) > 0 {
			return <-results
		}
		return singleflight.Result{Err: errors.New("it took too long")}
	}
}

// run recovers, since a fault in a metric must not stop a broker.
func (e *exporter) run(p part, n *node.Node) (samples []sample, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			e.Logger.Error("panic while reading metrics", "part", p.name, "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("it failed")
		}
	}()
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	s := newSheet(n.Config.ID)
	err = p.read(ctx, n, s)
	return s.samples, err
}
