// Package node wires the modules of one Klamm node together, and starts and
// stops them in order.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/datadir"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/api"
	"github.com/klamm-broker/klamm/server/internal/control"
	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/loglevel"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/server/internal/transport"
	"github.com/klamm-broker/klamm/server/internal/trouble"
)

// drainTimeout is how long running requests may take to answer at a stop.
const drainTimeout = 2 * time.Second

// Node is a broker, a controller, or both.
type Node struct {
	Config  *config.Node
	Sockets []*Socket

	fs       disk.FS
	rig      *Rig // nil outside dev mode
	logger   *slog.Logger
	logLevel *loglevel.Switch
	security security
	trouble  trouble.Book

	folders    *datadir.Set
	control    *control.Node
	access     *guard.Authorizer
	transport  *transport.Transport
	membership *control.Membership
	broker     *api.Broker
	// cleanEpoch tells the next run whether this one's logs are complete.
	cleanEpoch int64
	// clientsAdmitted is nil unless clients are held at the start.
	clientsAdmitted chan struct{}
	serving         atomic.Bool
	// stops undo the steps of Start, and run in reverse.
	stops []func() error
}

// Bind reads the node's key stores and takes its ports. It touches no data, so
// that a bad store or a port in use stops the start before anything is written.
func Bind(cfg *config.Node, fs disk.FS, logger *slog.Logger, rig *Rig) (*Node, error) {
	n := &Node{Config: cfg, fs: fs, rig: rig}
	n.logger, n.logLevel = loglevel.Wrap(logger)
	if err := n.openSecurity(); err != nil {
		return nil, err
	}
	sockets, err := n.bindAll()
	if err != nil {
		return nil, err
	}
	n.Sockets = sockets
	n.onStop(func() { closeAll(sockets) })
	return n, nil
}

// IsLone reports whether a node is the only voter of its cluster.
func IsLone(cfg *config.Node) bool { return cfg.IsController && len(cfg.Voters) == 1 }

// ControllerAddr returns where other nodes reach this one's controller, or "".
func (n *Node) ControllerAddr() string {
	if s := n.Socket(n.Config.ControllerListener); s != nil {
		return s.Advertised()
	}
	return ""
}

// Start returns when the node serves. Close must follow even if it fails.
func (n *Node) Start(ctx context.Context) (err error) {
	defer func() { n.serving.Store(err == nil) }()
	if err := n.openFolders(); err != nil {
		return err
	}
	if err := n.startControl(); err != nil {
		return err
	}
	if err := n.control.Ready(ctx); err != nil {
		return err
	}
	n.access.Load()
	if !n.Config.IsBroker {
		return nil
	}
	return n.startBroker(ctx)
}

func (n *Node) folderPaths() []string {
	if slices.Contains(n.Config.LogDirs, n.Config.MetadataDir) {
		return n.Config.LogDirs
	}
	return append(slices.Clone(n.Config.LogDirs), n.Config.MetadataDir)
}

func (n *Node) openFolders() (err error) {
	if n.folders, err = datadir.Open(n.fs, n.folderPaths(), n.Config.ID, n.Config.ClusterID); err != nil {
		return err
	}
	n.cleanEpoch = n.folders.CleanEpoch()
	n.stops = append(n.stops, func() error { return n.folders.Close(n.cleanEpoch) })
	return nil
}

func (n *Node) startControl() (err error) {
	o := control.Options{
		Node: n.Config, FS: n.fs, Folders: n.folders, ControllerAddr: n.ControllerAddr(), Logger: n.logger,
		Dial: n.security.dialController, DialBare: n.dialTCP,
	}
	if n.rig != nil {
		o.Patient, o.Past, o.Founding, o.Incarnation = n.rig.Patient, n.rig.Past, n.rig.Founding, n.rig.Incarnation
	}
	if n.control, err = control.Start(o); err != nil {
		return err
	}
	n.security.dynamic.Store(n.control)
	n.access = guard.New(n.Config.Authorizer, n.control.Image, n.logger)
	n.access.NoteDenialsIn(&n.trouble)
	if n.transport, err = transport.New(n.transportOptions()); err != nil {
		return errors.Join(err, n.control.Close())
	}
	n.onStop(n.transport.Close)
	if slices.ContainsFunc(n.Sockets, func(s *Socket) bool { return s.Config.Controller }) {
		n.serve(true, n.controllerDispatcher())
	}
	// The controller stops before its listener, which it needs to hand over.
	n.stops = append(n.stops, n.control.Close)
	return nil
}

func (n *Node) controllerDispatcher() session.Dispatcher {
	return session.ForNodes(api.ControllerDispatcher(n.Config, n.control, n.access, n.logLevel), func(client *session.Client) bool {
		return n.access.Caller(client).May(guard.ClusterAction, guard.Cluster, "")
	})
}

// serve accepts connections on the controller's listeners or on the broker's.
func (n *Node) serve(controller bool, dispatcher session.Dispatcher) {
	for _, s := range n.Sockets {
		if s.Config.Controller != controller {
			continue
		}
		greet := n.greeter(s.Config, dispatcher)
		listener := n.transport.Serve(s.Listener, s.Config.Name, greet, dispatcher)
		n.onStop(func() {
			ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
			defer cancel()
			listener.Close(ctx)
		})
	}
}

func (n *Node) onStop(stop func()) {
	n.stops = append(n.stops, func() error { stop(); return nil })
}

// FS returns the file system that the node stores in.
func (n *Node) FS() disk.FS { return n.fs }

// Broker returns the modules of a started broker, and nil for a node without that role.
func (n *Node) Broker() *api.Broker { return n.broker }

// Failed delivers an error after which the started node cannot go on.
func (n *Node) Failed() <-chan error { return n.control.Failed() }

// Close stops whatever has started.
func (n *Node) Close() error {
	n.serving.Store(false)
	var errs []error
	for _, stop := range slices.Backward(n.stops) {
		errs = append(errs, stop())
	}
	return errors.Join(errs...)
}

// String says where the node listens and stores.
func (n *Node) String() string {
	listeners := make([]string, len(n.Sockets))
	for i, s := range n.Sockets {
		listeners[i] = s.Config.Name + "://" + s.Addr().String()
		if s.Config.AdvertisedHost != "" && s.Advertised() != s.Addr().String() {
			listeners[i] += " (advertised as " + s.Advertised() + ")"
		}
	}
	return fmt.Sprintf("node %d listens on %s and stores in %s",
		n.Config.ID, strings.Join(listeners, ", "), strings.Join(n.folderPaths(), ", "))
}
