package quorum

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/peer/peertest"
)

const walPath = "/data/__cluster_metadata/quorum.wal"

// replica is a node whose state machine is the list of committed words.
type replica struct {
	*Node
	id   int32
	fs   *disktest.FS
	host *peertest.Host

	mu       sync.Mutex
	words    []string
	status   Status
	failure  error
	restores int
}

func (r *replica) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *replica) Apply(_ uint64, data []byte) error {
	r.locked(func() { r.words = append(r.words, strings.Fields(string(data))...) })
	return nil
}

func (r *replica) Restore(_ uint64, snapshot []byte) error {
	r.locked(func() { r.words, r.restores = strings.Fields(string(snapshot)), r.restores+1 })
	return nil
}

func (r *replica) Snapshot() []byte { return []byte(strings.Join(r.log(), " ")) }

func (r *replica) log() (words []string) {
	r.locked(func() { words = slices.Clone(r.words) })
	return words
}

func (r *replica) state() (status Status) {
	r.locked(func() { status = r.status })
	return status
}

func (r *replica) failed() (err error) {
	r.locked(func() { err = r.failure })
	return err
}

func (r *replica) say(word string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return r.Propose(ctx, r.state().Term, []byte(word))
}

func (r *replica) options() Options {
	return Options{
		FS: r.fs, Dir: "/data", NodeID: r.id, Directory: [16]byte{byte(r.id)}, Machine: r,
		OnStatus:  func(s Status) { r.locked(func() { r.status = s }) },
		OnFailure: func(err error) { r.locked(func() { r.failure = err }) },
		ClusterID: func() string { return "test" },

		ElectionTimeout: time.Second, RequestTimeout: 2 * time.Second, SnapshotBytes: 40,
		Logger: slog.New(slog.DiscardHandler),
	}
}

func newDisk(t *testing.T) *disktest.FS {
	fs := disktest.New()
	must.OK(t, disk.MakeDir(fs, "/data"))
	return fs
}

func openAlone(fs *disktest.FS) (r *replica, err error) {
	r = &replica{id: 1, fs: fs}
	o := r.options()
	o.FormAlone = func() ([]byte, error) { return nil, nil }
	r.Node, err = Open(o)
	return r, err
}

func mustOpenAlone(t *testing.T, fs *disktest.FS) *replica {
	t.Helper()
	r, err := openAlone(fs)
	must.OK(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

// group is several replicas under testing/synctest.
type group struct {
	*testing.T
	network  peertest.Network
	replicas []*replica
}

func newGroup(t *testing.T, size int) *group {
	g := &group{T: t, replicas: make([]*replica, size)}
	var voters []peer.Member
	for i := range size {
		voters = append(voters, g.start(int32(i), newDisk(t)).Self())
	}
	must.OK(t, g.replicas[0].Form(t.Context(), voters, nil))
	g.converge()
	return g
}

func (g *group) start(id int32, fs *disktest.FS) *replica {
	return g.startAt(id, fs, fmt.Sprint(id, ":1"))
}

func (g *group) startAt(id int32, fs *disktest.FS, addr string) *replica {
	r := &replica{id: id, fs: fs, host: g.network.Host(fmt.Sprint(id))}
	o := r.options()
	o.Addr, o.Dial = addr, r.host.Dial
	var err error
	r.Node, err = Open(o)
	must.OK(g.T, err)
	r.host.Listen(addr, func(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
		return &peer.RaftResponse{Result: peer.ResultOf(r.Receive(ctx, req.(*peer.RaftRequest)))}, nil
	})
	g.replicas[id] = r
	g.Cleanup(func() { r.crash(0) })
	return r
}

// crash returns the disk as a power cut leaves it.
func (r *replica) crash(seed uint64) *disktest.FS {
	r.fs.CutPowerAt(1)
	r.host.Kill()
	r.Close()
	r.locked(func() { r.status = Status{} })
	return r.fs.Crash(seed)
}

func (g *group) isolate(r *replica) {
	for _, other := range g.replicas {
		g.network.Cut(fmt.Sprint(r.id), fmt.Sprint(other.id))
		g.network.Cut(fmt.Sprint(other.id), fmt.Sprint(r.id))
	}
}

func (g *group) await(what string, holds func() bool) {
	g.Helper()
	began := time.Now()
	for !holds() {
		if time.Since(began) > time.Minute {
			g.Fatal("still waiting for", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// leader waits for a leader in a term after the given one.
func (g *group) leader(after uint64) (leader *replica) {
	g.Helper()
	g.await("a leader", func() bool {
		for _, r := range g.replicas {
			if s := r.state(); s.Leading && s.Term > after {
				leader, after = r, s.Term
			}
		}
		return leader != nil
	})
	return leader
}

func (g *group) followers(leader *replica) []*replica {
	return slices.DeleteFunc(slices.Clone(g.replicas), func(r *replica) bool { return r == leader })
}

// converge waits until all follow one leader and hold its log, and returns it.
func (g *group) converge() (leader *replica) {
	g.Helper()
	g.await("equal logs", func() bool {
		leader = g.leader(0)
		return !slices.ContainsFunc(g.replicas, func(r *replica) bool {
			return r.state().Leader.ID != leader.Self().ID || !slices.Equal(r.log(), leader.log())
		})
	})
	return leader
}
