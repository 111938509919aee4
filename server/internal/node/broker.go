package node

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/coordinator"
	"github.com/klamm-broker/klamm/coordinator/share"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/shard"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/server/internal/api"
	"github.com/klamm-broker/klamm/server/internal/reconcile"
	"github.com/klamm-broker/klamm/txn"
)

const (
	// handOverTimeout bounds a stop when no controller answers.
	handOverTimeout = 5 * time.Second
	// createTimeout bounds the creation of the topics named in the settings.
	createTimeout = 30 * time.Second
	// spreadTimeout bounds what a replica that lags adds to a start, unless half a heartbeat is longer.
	spreadTimeout = 2 * time.Second

	uncleanEpoch = -1
)

func (n *Node) startBroker(ctx context.Context) (err error) {
	b := &api.Broker{
		Node: n.Config, Control: n.control, Access: n.access, Dial: n.security.dialBroker,
		Logger: n.logger, LogLevel: n.logLevel, CheckTLS: n.checkTLS, Trouble: &n.trouble,
	}
	n.broker = b
	if n.rig != nil {
		b.Past = n.rig.Past
	}
	if err := n.openLogs(); err != nil {
		return err
	}
	if err := n.checkLogsBelong(); err != nil {
		return err
	}
	n.startCoordinators()
	if n.rig != nil {
		n.onStop(b.EnterDev(n.rig.Faults))
	}

	var applied atomic.Uint64
	if n.membership, err = n.control.Register(ctx, n.endpoints(), n.cleanEpoch, missingLogs(b.Store), applied.Load); err != nil {
		return err
	}
	n.checkMinISR()
	b.Epoch = n.membership.Epoch()
	n.cleanEpoch = b.Epoch
	recordPlacements := n.placementRecorder()
	b.Views = reconcile.Start(n.Config, n.control, func(view *reconcile.View) {
		recordPlacements(view.Image)
		b.Tally.Apply(view.Image)
		b.Replicas.Apply(view.Image, view.Settings, b.Epoch)
		b.Shares.Apply(view.Image, view.Settings)
		b.Groups.Apply(view.Image, view.Settings)
		b.Transactions.Apply(view.Image, view.Settings)
		applied.Store(view.Image.Index())
	})
	n.onStop(b.Views.Close)

	if err := n.membership.AwaitUnfenced(ctx); err != nil {
		return err
	}
	if err := b.Views.Await(ctx, n.control.Image().Index()); err != nil {
		return err
	}
	if n.clientsAdmitted == nil {
		n.serve(false, b.Dispatcher())
	}
	return nil
}

func (n *Node) startCoordinators() {
	b := n.broker
	open := func(id metadata.PartitionID, leaderEpoch int32) (shard.Log, error) {
		return b.Replicas.Leadership(id, leaderEpoch)
	}
	b.Shares = share.New(share.Options{
		NodeID: n.Config.ID, InterBrokerListener: n.Config.InterBrokerListener, Dial: b.Dial,
		Replicas: b.Replicas, CreateStateTopic: b.CreateShareStateTopic, Logger: n.logger,
	})
	n.onStop(b.Shares.Close)
	b.Groups = coordinator.New(coordinator.Options{
		NodeID: n.Config.ID, Open: open, Logger: n.logger, Rebalanced: n.trouble.Rebalanced,
		DeleteShareState: b.Shares.Forget, BeginShareState: b.Shares.Begin, ChecksACLs: n.access != nil,
	})
	n.onStop(b.Groups.Close)
	b.Transactions = txn.New(txn.Options{
		NodeID: n.Config.ID, InterBrokerListener: n.Config.InterBrokerListener, Dial: b.Dial,
		Open: open, NewProducerID: b.NewProducerID, WriteMarkers: b.WriteMarkers, Logger: n.logger,
	})
	n.onStop(b.Transactions.Close)
}

func (n *Node) openLogs() error {
	failed := make(map[string]error)
	for _, dir := range n.Config.LogDirs {
		if err := n.folders.Failed(dir); err != nil {
			failed[dir] = err
		}
	}
	// The store may report a failure before the manager exists. That is no
	// loss: the manager meets it when it first uses the log.
	var replicas atomic.Pointer[replication.Manager]
	store, err := log.OpenStore(log.StoreOptions{
		FS: n.fs, Dirs: n.Config.LogDirs, Failed: failed, Settings: n.control.Settings, Logger: n.logger,
		OnFailure: func(logs []log.ID) {
			if m := replicas.Load(); m != nil {
				m.LogsFailed(logs)
			}
		},
	})
	if err != nil {
		n.cleanEpoch = uncleanEpoch
		return err
	}
	if len(store.Lost()) > 0 {
		n.cleanEpoch = uncleanEpoch
	}
	n.stops = append(n.stops, func() error {
		err := store.Close()
		if err != nil {
			n.cleanEpoch = uncleanEpoch
		}
		return err
	})
	replicas.Store(replication.New(replication.Options{
		NodeID: n.Config.ID, InterBrokerListener: n.Config.InterBrokerListener,
		Store: store, Dial: n.security.dialBroker, Controller: n.control.Do, Logger: n.logger,
	}))
	n.broker.Store, n.broker.Replicas = store, replicas.Load()
	n.onStop(n.broker.Replicas.Close)
	return nil
}

func missingLogs(store *log.Store) peer.MissingLogs {
	missing := peer.MissingLogs{NoneKnown: len(store.Stored()) == 0}
	for _, id := range store.Missing() {
		missing.Logs = append(missing.Logs, peer.MissingLog{TopicID: id.TopicID, Partition: id.Partition})
	}
	return missing
}

func (n *Node) endpoints() []metadata.Endpoint {
	var endpoints []metadata.Endpoint
	for _, s := range n.Sockets {
		if !s.Config.Controller {
			endpoints = append(endpoints, s.advertised)
		}
	}
	return endpoints
}

// EnsureTopics creates the topics that are missing. If more brokers may be
// starting, it waits for as many as the topics have replicas.
func (n *Node) EnsureTopics(ctx context.Context, specs []config.TopicSpec, moreBrokers bool) error {
	if n.broker == nil || len(specs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, createTimeout)
	defer cancel()
	for first := true; ; first = false {
		tried := n.control.Image()
		err := n.broker.EnsureTopics(ctx, specs)
		if !moreBrokers || !errors.Is(err, kerr.InvalidReplicationFactor) {
			return err
		}
		if first {
			n.logger.Info("waiting for more brokers", "reason", err)
		}
		if _, gaveUp := n.control.Next(ctx, tried); gaveUp != nil {
			return err
		}
	}
}

// SpreadLeaders returns partitions to their preferred replicas, as far as those
// are soon in sync. When a whole cluster restarts, one broker takes them all.
func (n *Node) SpreadLeaders(ctx context.Context) {
	if !n.control.Settings().AutoLeaderRebalance || !HasTopics(n.control.Image()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, max(spreadTimeout, n.control.Settings().BrokerHeartbeatInterval/2))
	defer cancel()
	for tried := n.control.Image(); !n.broker.ElectPreferred(ctx); {
		var err error
		if tried, err = n.control.Next(ctx, tried); err != nil {
			return
		}
	}
}

// HasTopics reports whether a cluster has any topic.
func HasTopics(image *metadata.Image) bool {
	for range image.Topics() {
		return true
	}
	return false
}

// checkMinISR warns of a promise that the node's settings make and its cluster
// does not keep.
func (n *Node) checkMinISR() {
	asked, actual := n.control.Static().Topic(nil).MinInsyncReplicas, n.control.Settings().Topic(nil).MinInsyncReplicas
	if asked > actual {
		n.logger.Warn("min.insync.replicas is ignored: the cluster keeps one value for all nodes; "+
			"change it with kafka-configs --entity-type brokers --entity-default", "given", asked, "cluster", actual)
	}
}

// HandOver moves the node's partitions to other brokers while it still serves.
func (n *Node) HandOver() {
	if n.membership == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	if err := n.membership.Leave(ctx); err != nil {
		n.logger.Warn("stopping without handing partitions over", "error", err)
	}
}
