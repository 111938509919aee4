package fleet

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/fabric"
	"github.com/klamm-broker/klamm/server/internal/node"
)

// State is what has become of a node.
type State string

// The states. A node is Starting for as long as it waits for a quorum.
const (
	Starting State = "starting"
	Running  State = "running"
	CutOff   State = "cut-off"
	Stopped  State = "stopped"
	Crashed  State = "crashed"
)

// A member is a node through all its runs.
type member struct {
	fleet  *Fleet
	config *config.Node
	logger *slog.Logger
	host   *fabric.Host // nil outside dev mode

	state State
	run   *run
	// abandon, if set, ends a start that goes on in the background, and waits for it.
	abandon func()
}

// A run lasts from a node's Bind to its Close.
type run struct {
	node     *node.Node
	disk     *fabric.Disk // nil outside dev mode
	dead     atomic.Bool  // it logs nothing more
	ending   chan struct{}
	watching sync.WaitGroup
}

func (m *member) setState(state State) (former State) {
	m.fleet.mu.Lock()
	defer m.fleet.mu.Unlock()
	former, m.state = m.state, state
	return former
}

// bind begins a run. rig need hold only what is particular to that run.
func (m *member) bind(rig node.Rig) (err error) {
	r := &run{ending: make(chan struct{})}
	if m.host == nil {
		r.node, err = node.Bind(m.config, disk.OS(), m.logger, nil)
	} else {
		rig.Listen, rig.Dial, rig.Faults, rig.Past = m.host.Listen, m.host.Dial, &m.fleet.Faults, m.fleet.past
		r.disk = fabric.NewDisk(m.config.Disposable)
		r.node, err = node.Bind(m.config, r.disk, slog.New(mortal{m.logger.Handler(), &r.dead}), &rig)
	}
	if err != nil {
		return err
	}
	if m.host != nil {
		for _, s := range r.node.Sockets {
			m.host.Advertise(s.Config.Name, s.Advertised())
		}
		m.host.SetCut(false)
		m.host.SetDown(false)
	}
	m.fleet.mu.Lock()
	defer m.fleet.mu.Unlock()
	m.run, m.state = r, Starting
	return nil
}

func (m *member) start(ctx context.Context) error {
	r := m.run
	if err := r.node.Start(ctx); err != nil {
		return err
	}
	m.setState(Running)
	r.watching.Go(func() {
		select {
		case err := <-r.node.Failed():
			m.fleet.Fail(err)
		case <-r.ending:
		}
	})
	return nil
}

// leave takes the member out of service. It returns the state that it had, and
// whether it has a run to close.
func (m *member) leave(state State) (former State, open bool) {
	if former = m.setState(state); former == Stopped || former == Crashed {
		return former, false
	}
	close(m.run.ending)
	m.run.watching.Wait()
	return former, true
}

func (m *member) abandonStart() {
	if m.abandon != nil {
		m.abandon()
		m.abandon = nil
	}
}

func (m *member) stop(handOver bool) error {
	m.abandonStart()
	former, open := m.leave(Stopped)
	if !open {
		return nil
	}
	if handOver && former == Running {
		m.run.node.HandOver()
	}
	return m.run.node.Close()
}

func (m *member) crash() {
	m.abandonStart()
	if _, open := m.leave(Crashed); open {
		m.host.SetDown(true)
		m.run.halt()
		m.run.bury()
	}
}

// halt ends all that others can see of the run. Its logs can still be read.
func (r *run) halt() {
	r.dead.Store(true)
	r.node.Halt()
}

// bury follows halt, since no client may learn of the writes that fail from here on.
func (r *run) bury() {
	r.disk.Freeze()
	_ = r.node.Close() // it frees goroutines and descriptors, and fails to write
}

// mortal passes on what a run logs until that crashes.
type mortal struct {
	slog.Handler
	dead *atomic.Bool
}

func (h mortal) Handle(ctx context.Context, r slog.Record) error {
	if h.dead.Load() {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h mortal) WithAttrs(attrs []slog.Attr) slog.Handler {
	return mortal{h.Handler.WithAttrs(attrs), h.dead}
}

func (h mortal) WithGroup(name string) slog.Handler { return mortal{h.Handler.WithGroup(name), h.dead} }
