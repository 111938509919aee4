// Package fleet starts and stops the nodes of one process. In dev mode it also
// crashes, restarts and cuts off single ones.
//
// Calls that change a node's state must not overlap. Fleet.mu is the only lock, and
// is never held for long.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/fabric"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/past"
	"github.com/klamm-broker/klamm/server/internal/seed"
)

// viewTimeout bounds what a broker that lags adds to a start.
const viewTimeout = 2 * time.Second

// Fleet is one node of a larger cluster, or all of a small one.
type Fleet struct {
	// Faults outlive each run of a node.
	Faults fault.Set

	members []*member
	logger  *slog.Logger
	failed  chan error
	network fabric.Network
	past    *past.Past

	mu sync.Mutex // guards each member's state and run
}

// Bind takes the nodes' ports, and touches no data. StopAll must follow even if it fails.
func Bind(configs []*config.Node, logger *slog.Logger) (*Fleet, error) {
	f := &Fleet{logger: logger, failed: make(chan error, 1)}
	for _, cfg := range configs {
		m := &member{fleet: f, config: cfg, logger: logger, state: Stopped}
		if len(configs) > 1 {
			m.logger = logger.With("node", cfg.ID)
		}
		if cfg.Dev {
			m.host = f.network.NewHost()
		}
		f.members = append(f.members, m)
		if err := m.bind(node.Rig{}); err != nil {
			return f, err
		}
	}
	if len(configs) > 1 {
		f.introduceVoters()
	}
	return f, nil
}

// introduceVoters tells the nodes which controller ports the system gave out.
func (f *Fleet) introduceVoters() {
	var voters []config.Voter
	for _, m := range f.members {
		if m.config.IsController {
			voters = append(voters, config.Voter{ID: m.config.ID, Addr: m.run.node.ControllerAddr()})
		}
	}
	for _, m := range f.members {
		m.config.SetVoters(voters)
	}
}

// Start starts the nodes that are bound, and adds the seed, which may be nil, and the
// topics of the settings. Then it calls seeded, if set, before any client is served.
func (f *Fleet) Start(ctx context.Context, s *seed.Seed, seeded func() error) error {
	// An early client must not see only some of the brokers, or auto-create a topic of the settings.
	held := s != nil || seeded != nil || len(f.members) > 1 || f.Whole() && len(f.Config().CreateTopics) > 0
	if held {
		for _, m := range f.members {
			m.run.node.HoldClients()
		}
	}
	if err := f.StartBare(ctx); err != nil {
		return err
	}
	nodes := f.Nodes()
	if len(nodes) > 1 {
		f.awaitOneView(ctx)
	}
	if s != nil {
		if err := s.Apply(ctx, nodes, f.logger); err != nil {
			return err
		}
	} else if held {
		eachBroker(nodes, (*node.Node).AdmitReplicas)
	}
	if len(nodes) > 1 {
		nodes[0].SpreadLeaders(ctx)
	}
	if err := nodes[0].EnsureTopics(ctx, f.Config().CreateTopics, !f.Whole()); err != nil {
		return err
	}
	if seeded != nil {
		if err := seeded(); err != nil {
			return err
		}
	}
	if held {
		eachBroker(nodes, (*node.Node).AdmitClients)
	}
	return nil
}

// awaitOneView lets each broker learn that the others have started.
func (f *Fleet) awaitOneView(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	index := f.Image().Index()
	eachBroker(f.Nodes(), func(n *node.Node) { _ = n.Broker().Views.Await(ctx, index) }) // One that lags still serves.
}

func eachBroker(nodes []*node.Node, do func(*node.Node)) {
	for _, n := range nodes {
		if n.Config.IsBroker {
			do(n)
		}
	}
}

// StartBare starts the nodes that are bound, all at once, since none is ready before a quorum is.
func (f *Fleet) StartBare(ctx context.Context) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	eachAtOnce(f.members, func(m *member) {
		if err := m.start(ctx); err != nil {
			abandon(err)
		}
	})
	return context.Cause(ctx)
}

func eachAtOnce[T any](items []T, do func(T)) {
	if len(items) == 1 { // A lone node's start is short enough to feel a change of thread.
		do(items[0])
		return
	}
	var doing sync.WaitGroup
	for _, item := range items {
		doing.Go(func() { do(item) })
	}
	doing.Wait()
}

// Whole reports whether the process holds every voter of its cluster.
func (f *Fleet) Whole() bool { return len(f.members) > 1 || node.IsLone(f.Config()) }

// Config returns the settings of the first node, whether or not it runs.
func (f *Fleet) Config() *config.Node { return f.members[0].config }

// Nodes returns the nodes that run now. In dev mode that may be none, and a
// restart or a reset replaces them, so callers do not keep them.
func (f *Fleet) Nodes() []*node.Node {
	var nodes []*node.Node
	for _, s := range f.Statuses() {
		if s.State == Running || s.State == CutOff {
			nodes = append(nodes, s.Node)
		}
	}
	return nodes
}

// Status is a node's latest run. Unless that is Running or CutOff, only the node's
// Config, Sockets, Image and String may be used.
type Status struct {
	Node  *node.Node
	State State
}

// Statuses returns one for each node, in the order of their ids.
func (f *Fleet) Statuses() []Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	statuses := make([]Status, len(f.members))
	for i, m := range f.members {
		statuses[i] = Status{m.run.node, m.state}
	}
	return statuses
}

// Addr returns the bound address of the node's first client listener, or "".
func (s Status) Addr() string {
	if i := slices.IndexFunc(s.Node.Sockets, func(s *node.Socket) bool { return !s.Config.Controller }); i >= 0 {
		return s.Node.Sockets[i].Addr().String()
	}
	return ""
}

// Image returns the newest metadata that any node has had in its latest run.
func (f *Fleet) Image() *metadata.Image {
	newest := metadata.Empty()
	for _, s := range f.Statuses() {
		if image := s.Node.Image(); image.Index() > newest.Index() {
			newest = image
		}
	}
	return newest
}

// Failed delivers an error after which a node cannot go on.
func (f *Fleet) Failed() <-chan error { return f.failed }

// Fail has Failed deliver err, unless it has another.
func (f *Fleet) Fail(err error) {
	select {
	case f.failed <- err:
	default:
	}
}

// StopAll stops every node, and gives up the ports. With handOver, a node of a larger
// cluster first moves its partitions to other brokers.
func (f *Fleet) StopAll(handOver bool) error {
	errs := make([]error, len(f.members))
	eachAtOnce(f.members, func(m *member) {
		if m.config.Disposable && f.Whole() {
			m.crash()
		} else {
			errs[slices.Index(f.members, m)] = m.stop(handOver && len(f.members) == 1)
		}
		if m.host != nil {
			m.host.Close()
		}
	})
	return errors.Join(errs...)
}
