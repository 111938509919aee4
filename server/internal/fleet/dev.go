package fleet

import (
	"cmp"
	"context"
	"slices"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/past"
)

// What follows is for dev mode only, and an id must be that of a node in the process.

func (f *Fleet) member(id int32) *member {
	return f.members[slices.IndexFunc(f.members, func(m *member) bool { return m.config.ID == id })]
}

// Stop stops a node as SIGTERM would.
func (f *Fleet) Stop(id int32) error {
	m := f.member(id)
	err := m.stop(true)
	m.host.SetDown(true)
	m.host.Refuse()
	return err
}

// Crash stops a node as kill -9 would.
func (f *Fleet) Crash(id int32) {
	m := f.member(id)
	m.crash()
	m.host.Refuse()
}

// SetCut parts a running node from the others, or joins it to them again.
func (f *Fleet) SetCut(id int32, cut bool) {
	m, state := f.member(id), Running
	if cut {
		state = CutOff
	}
	m.setState(state)
	m.host.SetCut(cut)
}

// Restart begins the next run of a node that is down. The node is Starting until it
// has a quorum, however long that takes. If it fails instead, the error is delivered
// before it is Stopped.
func (f *Fleet) Restart(id int32) <-chan error {
	m, failure, done := f.member(id), make(chan error, 1), make(chan struct{})
	m.abandonStart()
	if err := m.bind(node.Rig{Patient: true}); err != nil {
		failure <- err
		return failure
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.abandon = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		if err := m.start(ctx); err != nil && ctx.Err() == nil {
			m.logger.Error("the node did not restart", "error", err)
			m.host.SetDown(true)
			_ = m.run.node.Close() // its error would repeat err
			m.host.Refuse()
			failure <- err
			m.setState(Stopped)
		}
	}()
	return failure
}

// HasQuorum reports whether enough voters are up and connected. Those in other
// processes count as such.
func (f *Fleet) HasQuorum() bool {
	voters, missing := f.Config().Voters, 0
	for _, s := range f.Statuses() {
		isVoter := slices.ContainsFunc(voters, func(v config.Voter) bool { return v.ID == s.Node.Config.ID })
		if isVoter && s.State != Running && s.State != Starting {
			missing++
		}
	}
	return missing == 0 || len(voters)-missing > len(voters)/2
}

// CrashAll crashes every node, and Rebind must follow. Clients are not refused
// meanwhile, but wait. Once nothing more can be acknowledged it calls last, which may
// read the logs of the nodes that were running.
func (f *Fleet) CrashAll(last func([]*node.Node)) {
	eachAtOnce(f.members, (*member).abandonStart)
	running := f.Nodes()
	var open []*run
	for _, m := range f.members {
		if _, isOpen := m.leave(Crashed); isOpen {
			m.run.dead.Store(true)
			open = append(open, m.run)
		}
	}
	for _, m := range f.members {
		m.host.SetCut(true)
	}
	eachAtOnce(open, (*run).halt)
	last(running)
	eachAtOnce(open, (*run).bury)
}

// Founding says how nodes that have no metadata log form their cluster again. The
// zero value is for nodes that have one.
type Founding struct {
	Image *metadata.Image
	// Registered says that the brokers in Image are the runs that are about to begin.
	Registered bool
	Past       *past.Past
}

// Rebind replaces runs that have ended or have not started.
func (f *Fleet) Rebind(founding Founding) error {
	f.past = cmp.Or(founding.Past, f.past)
	for _, m := range f.members {
		if err := m.stop(false); err != nil {
			return err
		}
		rig := node.Rig{Founding: founding.Image}
		if founding.Registered {
			if b := founding.Image.Broker(m.config.ID); b != nil {
				rig.Incarnation = b.Incarnation
			}
		}
		if err := m.bind(rig); err != nil {
			return err
		}
	}
	return nil
}
