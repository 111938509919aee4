package control

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/controller"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/quorum"
	"github.com/klamm-broker/klamm/wire"
)

const queuedJobs = 128

// A job is a request that waits for the active controller of one term.
type job struct {
	term    uint64
	attempt peer.Attempt
	request kmsg.Request

	done   chan struct{} // closed once the two below are set
	answer answer
	err    error
}

// enqueue waits for room and for the answer. A queued job runs even if ctx ends.
func (n *Node) enqueue(ctx context.Context, p priority, j *job) (answer, error) {
	select {
	case n.jobs[p] <- j:
	default:
		select {
		case n.jobs[p] <- j:
		case <-ctx.Done():
			return answer{}, errNotController()
		}
	}
	select {
	case <-j.done:
		return j.answer, j.err
	case <-ctx.Done():
		return answer{}, errInterrupted(context.Cause(ctx))
	}
}

// attemptError turns a failure of the quorum into one after which ask tries again.
func attemptError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, quorum.ErrNotLeader), errors.Is(err, quorum.ErrBusy):
		return errNotController()
	default:
		return errInterrupted(err)
	}
}

func (n *Node) leadWhenElected() {
	for n.life.Err() == nil {
		r, lasting := n.route.watch()
		ctx, cancel := within(n.life, lasting)
		if r.local {
			n.lead(ctx, r.term)
		}
		<-ctx.Done()
		cancel()
	}
}

func (n *Node) lead(ctx context.Context, term uint64) {
	var tending sync.WaitGroup
	defer tending.Wait()
	tending.Go(func() { n.tendMembers(ctx, term) })

	a := n.newActive(term)
	if status := n.status.get(); status.Predecessor.ID != 0 {
		// Its session began to run out when it fell silent. It keeps the time for
		// one heartbeat, in case only its link to this node was broken.
		silence := min(status.Silence, n.static.BrokerSessionTimeout-n.static.BrokerHeartbeatInterval)
		a.controller.LastHeard(status.Predecessor.NodeID, time.Now().Add(-max(silence, 0)))
	}
	for {
		// Within a term, a commit fails only during a handover, which may be
		// called off. The controller's soft state is then ahead of the log.
		err := a.run(ctx)
		if !sleep(ctx, longestPause) {
			return
		}
		n.options.Logger.Debug("restarting the active controller", "reason", err)
		a = n.newActive(term)
	}
}

// active is the active controller. It decides one batch at a time, and commits
// it before it answers or decides the next.
type active struct {
	node       *Node
	term       uint64
	controller *controller.Controller
}

func (n *Node) newActive(term uint64) *active {
	return &active{node: n, term: term, controller: controller.New(rand.Reader, time.Now())}
}

func (a *active) run(ctx context.Context) error {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for ctx.Err() == nil {
		// Heartbeats that have arrived count before any session is judged.
		for range len(a.node.jobs[heartbeats]) {
			if err := a.serve(ctx, <-a.node.jobs[heartbeats]); err != nil {
				return err
			}
		}
		gone, goneLasts := a.node.gone.watch()
		if err := a.fenceGone(ctx, gone); err != nil {
			return err
		}
		if err := a.tick(ctx, timer); err != nil {
			return err
		}
		if j := a.nextJob(ctx, goneLasts, timer); j != nil {
			if err := a.serve(ctx, j); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// nextJob returns nil when there is something else to do.
func (a *active) nextJob(ctx, goneLasts context.Context, timer *time.Timer) (j *job) {
	jobs := &a.node.jobs
	if len(jobs[fromBrokers]) > 0 {
		return <-jobs[fromBrokers]
	}
	select {
	case j = <-jobs[heartbeats]:
	case j = <-jobs[fromBrokers]:
	case j = <-jobs[fromClients]:
	case <-timer.C:
	case <-goneLasts.Done():
	case <-ctx.Done():
	}
	return j
}

func (a *active) input() controller.Input {
	s := a.node.metadata.state.get()
	in := controller.Input{Image: s.image, Settings: s.settings, Now: time.Now(), Controllers: a.node.status.get().Members}
	if past := a.node.options.Past; past != nil {
		in.FirstEpoch, in.TakeTopicID = past.FirstEpoch(), past.TakeTopicID
	}
	return in
}

func (a *active) fenceGone(ctx context.Context, gone []target) error {
	for _, t := range gone {
		if err := a.commit(ctx, entry{records: a.controller.BrokerGone(a.input(), t.brokerID, t.brokerEpoch)}); err != nil {
			return err
		}
	}
	return nil
}

// tick does the controller's timed work, and sets the timer for the next.
func (a *active) tick(ctx context.Context, timer *time.Timer) error {
	in := a.input()
	records, next := a.controller.Tick(in)
	switch {
	case len(records) > 0:
		timer.Reset(0)
	case next.IsZero():
		timer.Stop()
	default:
		timer.Reset(next.Sub(in.Now))
	}
	return a.commit(ctx, entry{records: records})
}

func (a *active) commit(ctx context.Context, e entry) error {
	if len(e.records) == 0 {
		return nil
	}
	before := a.node.Image()
	if err := a.node.quorum.Propose(ctx, a.term, e.encode()); err != nil {
		return err
	}
	for _, broker := range a.node.Image().Brokers() {
		if old := before.Broker(broker.ID); broker.Fenced && !broker.ShuttingDown && old.Active() && old.Epoch == broker.Epoch {
			a.node.options.Logger.Info("fenced a broker", "broker", broker.ID)
		}
	}
	return nil
}

// serve returns an error only if the controller must be replaced.
func (a *active) serve(ctx context.Context, j *job) error {
	defer close(j.done)
	if j.term != a.term {
		j.err = errNotController()
		return nil
	}
	if a.answerRepeat(j) {
		return nil
	}
	decision := a.controller.Handle(a.input(), j.request)
	if decision.Fault != nil {
		a.node.options.Logger.Error("the controller failed on a request", "api", j.request.Key(), "error", decision.Fault)
		j.answer = answer{response: decision.Response}
		return decision.Fault
	}
	err := a.ratify(ctx, j, decision)
	j.answer, j.err = answer{decision.Response, a.node.Image().Index()}, attemptError(err)
	return err
}

// answerRepeat answers a job that has, or may have, already taken effect.
func (a *active) answerRepeat(j *job) bool {
	if j.attempt.ID == [16]byte{} {
		return false
	}
	switch done, certain := a.node.metadata.recall(j.attempt.ID, j.attempt.After); {
	case done != nil && done.response != nil:
		j.answer, j.err = decodeAnswer(j.request, done.response, done.index)
	case done != nil || !certain && j.attempt.Repeat:
		j.err = wire.Errorf(kerr.RequestTimedOut, "the controller's answer was lost; the request may have taken effect")
	default:
		return false
	}
	return true
}

// ratify makes a decision safe to tell: it commits the records or, if there are
// none, checks that no other leader has changed what the decision rests on.
func (a *active) ratify(ctx context.Context, j *job, decision controller.Decision) error {
	if len(decision.Records) == 0 {
		if beat, ok := decision.Response.(*kmsg.BrokerHeartbeatResponse); ok && beat.ErrorCode == 0 {
			return nil // it promises nothing
		}
		return a.node.quorum.Confirm(ctx, a.term)
	}
	e := entry{request: j.attempt.ID, records: decision.Records}
	if e.request != [16]byte{} {
		if response := encodeAnswer(j.request, decision.Response); len(response) <= maxStoredResponse {
			e.response = response
		}
	}
	return a.commit(ctx, e)
}
