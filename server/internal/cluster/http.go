package cluster

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/klamm-broker/klamm/server/internal/console"
	"github.com/klamm-broker/klamm/server/internal/devapi"
	"github.com/klamm-broker/klamm/server/internal/metrics"
	"github.com/klamm-broker/klamm/server/internal/web"
)

// site is the process's HTTP listener, which outlives its nodes.
type site struct {
	server *web.Server // nil while HTTP is off
	// started is set once the topics and the seed of the settings exist.
	started atomic.Bool
}

// startHTTP serves before the nodes do, so that health checks are answered while
// they wait for a quorum.
func (c *Cluster) startHTTP() error {
	settings := c.Config().HTTP
	if settings == nil {
		return nil
	}
	s, err := web.Listen(web.Options{Config: c.Config(), Nodes: c.Nodes, Logger: c.logger})
	if _, unbound := errors.AsType[*net.OpError](err); unbound && settings.Optional {
		c.logger.Warn("going on without the console and metrics; choose another address with --http or http.listener", "error", err)
		return nil
	} else if err != nil {
		return err
	}
	s.HandleOpen("GET /healthz", probe(func() error { return nil }))
	s.HandleOpen("GET /readyz", probe(c.ready))
	metrics.Mount(s, metrics.Options{Nodes: c.Nodes, Readiness: c.readiness, Public: settings.PublicMetrics, Logger: c.logger})
	if c.controls != nil {
		devapi.Mount(s, c.controls)
	}
	console.Mount(s)
	s.Serve()
	c.site.server = s
	return nil
}

func probe(check func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

// readiness gives each node's reason for not being ready, or nil, by id.
func (c *Cluster) readiness() map[int32]error {
	reasons := make(map[int32]error, len(c.configs))
	for _, cfg := range c.configs {
		reasons[cfg.ID] = errors.New("is not running, or still waits for its controller quorum")
	}
	for _, n := range c.Nodes() {
		reasons[n.Config.ID] = n.Ready()
	}
	return reasons
}

func (c *Cluster) ready() error {
	var errs []error
	reasons := c.readiness()
	for _, cfg := range c.configs {
		if reason := reasons[cfg.ID]; reason != nil {
			errs = append(errs, fmt.Errorf("node %d %w", cfg.ID, reason))
		}
	}
	if errs == nil && !c.site.started.Load() {
		return errors.New("the start is not complete")
	}
	return errors.Join(errs...)
}

// URL returns "" while HTTP is off.
func (c *Cluster) URL() string {
	if c.site.server == nil {
		return ""
	}
	return c.site.server.URL()
}

// line says where the site is, after the lines of the nodes.
func (s *site) line() string {
	if s.server == nil {
		return ""
	}
	return "the console, /metrics and /readyz are at " + s.server.URL() + "\n"
}

func (s *site) close() {
	if s.server != nil {
		s.server.Close()
	}
}
