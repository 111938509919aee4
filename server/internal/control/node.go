package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/datadir"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
	"github.com/klamm-broker/klamm/server/internal/past"
)

var errStopping = errors.New("this node is stopping")

// Options configures a Node.
type Options struct {
	Node    *config.Node
	FS      disk.FS
	Folders *datadir.Set // includes Node.MetadataDir
	// ControllerAddr is the advertised address of the controller listener, or "".
	ControllerAddr string
	// Dial reaches controller listeners. DialBare connects without TLS or a login.
	Dial, DialBare peer.Dialer
	Logger         *slog.Logger

	// The rest is set only in dev mode.

	// Patient waits for a quorum without the limit of initial.broker.registration.timeout.ms.
	Patient bool
	Past    *past.Past
	// Founding is the state that a cluster without a metadata log is formed with.
	Founding *metadata.Image
	// Incarnation, unless zero, is that of this broker's registration in Founding.
	Incarnation [16]byte
}

// Node is one node's part in the cluster.
type Node struct {
	options     Options
	static      *config.Broker // the settings that no request changes
	self        peer.Member
	incarnation [16]byte
	clientID    string
	started     time.Time
	// initialUsers hashes passwords, so it runs only if it is needed.
	initialUsers func() (*metadata.Image, error)

	life    context.Context // ends with the reason why the node stopped
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	failed  chan error

	metadata    *machine
	status      cell[quorum.Status] // on a broker-only node, as the leader tells it
	route       cell[route]
	joinedID    atomic.Pointer[string] // the id of the cluster that accepted it
	established cell[bool]
	newcomer    cell[[16]byte] // the latest controller process to say Hello
	lines       [priorities]chan *line
	memberships chan *Membership

	// Only on controllers:
	quorum    *quorum.Node
	jobs      [priorities]chan *job
	gone      cell[[]target]
	observers observers
	accepted  greeters // controllers, for forming a cluster
	refused   greeters // so that each is logged once
}

// route is the way to the active controller. The zero value is none.
type route struct {
	leader peer.Member
	local  bool
	term   uint64
}

func (r route) known() bool { return r.leader.ID != 0 }

// Start opens the metadata log, if the node keeps one, and looks for the cluster
// in the background.
func Start(o Options) (*Node, error) {
	n := &Node{
		options:     o,
		static:      o.Node.Broker(nil, nil),
		self:        peer.Member{NodeID: o.Node.ID, Directory: o.Folders.ID(o.Node.MetadataDir)},
		clientID:    fmt.Sprintf("klamm-node-%d", o.Node.ID),
		started:     time.Now(),
		failed:      make(chan error, 1),
		memberships: make(chan *Membership, 1),
	}
	n.initialUsers = sync.OnceValues(func() (*metadata.Image, error) { return imageOfUsers(o.Node.InitialUsers) })
	if n.incarnation = o.Incarnation; n.incarnation == [16]byte{} {
		rand.Read(n.incarnation[:])
	}
	n.life, n.stop = context.WithCancelCause(context.Background())
	n.metadata = newMachine(o.Node, n.static)
	n.status.set(quorum.Status{})
	n.route.set(route{})
	n.established.set(false)
	n.newcomer.set([16]byte{})
	n.makeLines()

	if o.Node.IsController {
		if err := n.startController(); err != nil {
			n.stop(err)
			return nil, err
		}
	} else {
		n.running.Go(n.followLeaders)
	}
	if o.Node.IsBroker {
		n.running.Go(n.keepMembership)
	}
	n.running.Go(n.establish)
	return n, nil
}

func (n *Node) startController() (err error) {
	if err := n.options.Folders.Failed(n.options.Node.MetadataDir); err != nil {
		return fmt.Errorf("a controller cannot run without its metadata folder: %w", err)
	}
	o := quorum.Options{
		FS: n.options.FS, Dir: n.options.Node.MetadataDir,
		NodeID: n.self.NodeID, Directory: n.self.Directory, Addr: n.controllerAddr(),
		Machine: n.metadata, OnStatus: n.setStatus, OnFailure: n.fail,
		Dial: n.options.Dial, ClientID: n.clientID, ClusterID: n.clusterID,
		ElectionTimeout: n.static.QuorumElectionTimeout, RequestTimeout: n.static.QuorumRequestTimeout,
		SnapshotBytes: n.static.MetadataSnapshotBytes, Logger: n.options.Logger,
	}
	if n.isListedVoter() && len(n.options.Node.Voters) == 1 {
		o.FormAlone = func() ([]byte, error) { return n.firstSnapshot(n.options.Node.ClusterID) }
	} else if o.Addr == "" {
		return errors.New("a controller needs a controller listener to work with other controllers")
	}
	if n.quorum, err = quorum.Open(o); err != nil {
		return err
	}
	if err := n.checkQuorumCanMeet(); err != nil {
		return errors.Join(err, n.quorum.Close())
	}
	n.self = n.quorum.Self()
	n.gone.set(nil)
	for i := range n.jobs {
		n.jobs[i] = make(chan *job, queuedJobs)
	}
	n.running.Go(n.leadWhenElected)
	n.running.Go(n.stayInQuorum)
	n.running.Go(n.watchForDeaths)
	return nil
}

// setStatus is called by one goroutine: Raft's, or the one that follows leaders.
func (n *Node) setStatus(status quorum.Status) {
	n.status.set(status)
	next := route{leader: peer.Member{ID: status.Leader.ID, NodeID: status.Leader.NodeID}, local: status.Leading}
	if next.local {
		next.term = status.Term
	} else {
		next.leader.Addr = status.Leader.Addr
	}
	if next == n.route.get() {
		return
	}
	n.route.set(next)
	if next.known() && n.established.get() {
		n.options.Logger.Info("found the active controller", "controller", next.leader.NodeID)
	}
}

// Image returns the newest committed metadata that this node has.
func (n *Node) Image() *metadata.Image { return n.metadata.state.get().image }

// Settings returns this node's settings as of Image. The pointer changes only
// when dynamic settings may have.
func (n *Node) Settings() *config.Broker { return n.metadata.state.get().settings }

// Static returns this node's settings without the dynamic ones.
func (n *Node) Static() *config.Broker { return n.static }

// Next waits for an image newer than after, which may be nil.
func (n *Node) Next(ctx context.Context, after *metadata.Image) (*metadata.Image, error) {
	return n.awaitImage(ctx, func(im *metadata.Image) bool { return after == nil || im.Index() > after.Index() })
}

func (n *Node) awaitImage(ctx context.Context, wanted func(*metadata.Image) bool) (*metadata.Image, error) {
	ctx, cancel := within(ctx, n.life)
	defer cancel()
	s, err := n.metadata.state.await(ctx, func(s state) bool { return wanted(s.image) })
	if err != nil {
		return nil, err
	}
	return s.image, nil
}

// knownVoters returns the quorum's voters by id, as far as this node knows them.
func (n *Node) knownVoters() []config.Voter {
	var voters []config.Voter
	for _, member := range n.status.get().Members {
		if member.Voter {
			voters = append(voters, config.Voter{ID: member.NodeID, Addr: member.Addr})
		}
	}
	return sortedVoters(voters)
}

func sortedVoters(voters []config.Voter) []config.Voter {
	return order.Sorted(slices.Values(voters), func(a, b config.Voter) int { return cmp.Compare(a.ID, b.ID) })
}

// Failed delivers the error, if any, that stopped the node. Close must follow.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	n.stop(err)
	if cause := context.Cause(n.life); !errors.Is(cause, errStopping) {
		select {
		case n.failed <- cause:
		default:
		}
	}
}

// Halt stops the node with no handover. Close must follow.
func (n *Node) Halt() {
	n.stop(errStopping)
	if n.quorum != nil {
		_ = n.quorum.Close() // Close reports it
	}
}

// Close hands the lead of the quorum over, if it can do so soon, and stops the
// node. The controller listener should stay open until it returns.
func (n *Node) Close() error {
	if n.quorum != nil {
		ctx, cancel := context.WithTimeout(context.Background(), n.static.QuorumElectionTimeout)
		if err := n.quorum.HandOver(ctx); err != nil {
			n.options.Logger.Debug("stopping without a successor", "reason", err)
		}
		cancel()
	}
	n.stop(errStopping)
	n.running.Wait()
	n.closeLines()
	if n.quorum != nil {
		return n.quorum.Close()
	}
	return nil
}
