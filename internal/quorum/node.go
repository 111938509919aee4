package quorum

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/peer"
)

var (
	// ErrNotLeader says that a request changed nothing, because this node does
	// not lead in the given term, or is handing over.
	ErrNotLeader = errors.New("this node does not lead the quorum")
	// ErrDeposed says that leadership ended with an entry in flight, which the
	// next leader may yet commit.
	ErrDeposed = errors.New("this node lost the lead of the quorum")
	// ErrClosed is the error of every method after Close.
	ErrClosed = errors.New("this node is stopping")
)

const (
	queuedCommands   = 256
	maxMessageBytes  = 1 << 20
	maxInflight      = 64
	maxInflightBytes = 16 << 20
)

// StateMachine is what the log builds. One goroutine at a time calls it. An
// error stops the node.
type StateMachine interface {
	// Apply is called for every committed entry, with no data for Raft's own.
	Apply(index uint64, data []byte) error
	Restore(index uint64, snapshot []byte) error
	Snapshot() []byte
}

// Options configures a Node.
type Options struct {
	FS        disk.FS
	Dir       string // the metadata folder
	NodeID    int32
	Directory [16]byte // the id of Dir
	Addr      string

	Machine StateMachine
	// FormAlone, if set, makes a node with no log the only voter of a new
	// quorum, which starts from the snapshot that it returns.
	FormAlone func() ([]byte, error)
	// OnStatus and OnFailure are called by Raft's goroutine, and must not block.
	OnStatus  func(Status)
	OnFailure func(error)

	Dial      peer.Dialer
	ClientID  string
	ClusterID func() string

	// ElectionTimeout is ten heartbeats. A leader that is silent for twice as
	// long is replaced.
	ElectionTimeout time.Duration
	RequestTimeout  time.Duration
	SnapshotBytes   int64
	Logger          *slog.Logger
}

// Node is one controller's part in the quorum.
type Node struct {
	options  Options
	self     peer.Member
	founder  atomic.Uint64 // the member that formed the quorum; 0 with no log
	store    *store
	commands chan func()
	life     context.Context // ends with the reason why the node stopped
	stop     context.CancelCauseFunc
	running  sync.WaitGroup
	closeErr error

	// The rest belongs to Raft's goroutine.
	raft        *raft.RawNode
	members     []peer.Member // replaced whole, never changed in place
	conf        *raftpb.ConfState
	applied     uint64
	appliedTerm uint64
	logBytes    int64 // applied since the last snapshot
	status      Status
	lanes       map[uint64]*lane
	contacts    map[uint64]*contact // one for each member
	election    election
	waits       []*wait
	lastWaitID  uint64
}

// Open replays the log into the state machine and starts the node. A lone voter
// leads when Open returns. A node with no log waits for Form, or for a leader.
func Open(o Options) (*Node, error) {
	w, frames, cut, err := openWAL(o.FS, o.Dir, o.NodeID, o.Directory)
	if err != nil {
		return nil, err
	}
	if cut > 0 {
		o.Logger.Warn("cut an unfinished write from the end of the metadata log", "path", w.path, "bytes", cut)
	}
	n := &Node{
		options:  o,
		self:     peer.Member{ID: w.owner.raftID(), NodeID: o.NodeID, Directory: o.Directory, Addr: o.Addr},
		commands: make(chan func(), queuedCommands),
		lanes:    map[uint64]*lane{},
		contacts: map[uint64]*contact{},
	}
	n.store = &store{MemoryStorage: raft.NewMemoryStorage(), wal: w, capture: n.capture}
	n.life, n.stop = context.WithCancelCause(context.Background())
	if err := n.start(frames); err != nil {
		n.stop(err)
		n.running.Wait()
		w.close()
		return nil, err
	}
	n.running.Go(n.run)
	return n, nil
}

func (n *Node) start(frames []*raftpb.Message) error {
	snapshot, err := n.store.load(frames)
	switch {
	case err != nil:
	case snapshot != nil:
		err = n.restore(snapshot)
	case n.options.FormAlone != nil:
		err = n.formAlone()
	}
	if err != nil {
		return err
	}
	if err := n.startRaft(); err != nil {
		return err
	}
	return n.advance()
}

func (n *Node) startRaft() (err error) {
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        n.self.ID,
		ElectionTick:              leaseTicks,
		HeartbeatTick:             heartbeatTicks,
		Storage:                   n.store,
		Applied:                   n.applied,
		MaxSizePerMsg:             maxMessageBytes,
		MaxInflightMsgs:           maxInflight,
		MaxInflightBytes:          maxInflightBytes,
		CheckQuorum:               true,
		PreVote:                   true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		Logger:                    newRaftLogger(n.options.Logger),
	})
	n.election.term = n.store.hard.GetTerm()
	return err
}

// Self returns this node as a member that does not vote.
func (n *Node) Self() peer.Member { return n.self }

// Close stops the node, and reports whether the log was closed in good order.
func (n *Node) Close() error {
	n.stop(ErrClosed)
	n.running.Wait()
	return n.closeErr
}

func (n *Node) run() {
	defer n.store.wal.close()
	// A ticker drops the ticks that a stalled process misses, so Raft's timeouts
	// count only the time in which this node could have heard the others.
	var ticks <-chan time.Time
	for n.life.Err() == nil {
		if !n.needsTicks() {
			ticks = nil
		} else if ticks == nil {
			ticks = time.Tick(n.tickInterval())
		}
		select {
		case command := <-n.commands:
			command()
			for range len(n.commands) { // they share one sync
				(<-n.commands)()
			}
		case <-ticks:
			n.tick()
		case <-n.life.Done():
		}
		if n.life.Err() == nil {
			n.check(n.advance())
		}
	}
	if errors.Is(context.Cause(n.life), ErrClosed) && n.closeErr == nil {
		n.closeErr = n.store.seal()
	}
}

// check stops the node for good if err is not nil.
func (n *Node) check(err error) {
	if err != nil && n.closeErr == nil {
		n.closeErr = err
		n.options.OnFailure(err)
		n.stop(err)
	}
}

// submit queues a command for Raft's goroutine.
func (n *Node) submit(ctx context.Context, command func()) error {
	if n.life.Err() != nil {
		return context.Cause(n.life)
	}
	select {
	case n.commands <- command:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-n.life.Done():
		return context.Cause(n.life)
	}
}

// await runs a command, and waits until it or a later step calls done, once.
func (n *Node) await(ctx context.Context, command func(done func(error))) error {
	result := make(chan error, 1)
	if err := n.submit(ctx, func() { command(func(err error) { result <- err }) }); err != nil {
		return err
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-n.life.Done():
		return context.Cause(n.life)
	}
}
