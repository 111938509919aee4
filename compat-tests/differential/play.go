package differential

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// parkedAfter is how long both brokers must hold back an answer before the sequence goes on without it.
	parkedAfter = 15 * time.Millisecond
	// followsWithin is how long one broker may hold it back after the other has answered.
	followsWithin = 3 * time.Second
)

// step is a canonical request. Its number, which names the ids that it brings, survives shrinking.
type step struct {
	number int
	req    kmsg.Request
	secure bool // It goes to the listener with SASL.
}

// pair is the two brokers.
type pair struct {
	kafka, klamm endpoint
	plays        atomic.Int32
	// turns is held exclusively by a play that changes what all sequences share.
	turns sync.RWMutex
}

// play is one run of a sequence, on fresh names.
type play struct {
	kafka, klamm *side
	parked       []*parkedStep
	topics       []kmsg.MetadataResponseTopic
	compared     []*exchange
	unexplained  []difference
	explained    []*deliberate
	assigns      bool // A consumer or share group may exist.
	// diverged says that the brokers may now hold different state, so the play must end.
	diverged bool
}

type parkedStep struct {
	step
	kafka, klamm <-chan outcome
}

// play runs script between setting up and tidying.
func (p *pair) play(ctx context.Context, alone bool, script func(*play)) (*play, error) {
	lock := p.turns.RLocker()
	if alone {
		lock = &p.turns
	}
	lock.Lock()
	defer lock.Unlock()
	prefix := fmt.Sprintf("seq%05d", p.plays.Add(1))
	join := func(e endpoint) *side {
		return &side{ids: ids{endpoint: e, prefix: prefix}, ctx: ctx, unread: map[string][]string{}}
	}
	pl := &play{kafka: join(p.kafka), klamm: join(p.klamm)}
	script(pl)
	pl.both(func(s *side) {
		s.tidy(alone)
		s.close()
	})
	return pl, errors.Join(pl.kafka.err, pl.klamm.err)
}

func (p *play) both(do func(*side)) {
	var wg sync.WaitGroup
	wg.Go(func() { do(p.kafka) })
	do(p.klamm)
	wg.Wait()
}

func onBoth[T any](p *play, do func(*side) T) (kafka, klamm T) {
	p.both(func(s *side) {
		if s == p.kafka {
			kafka = do(s)
		} else {
			klamm = do(s)
		}
	})
	return kafka, klamm
}

func (p *play) over() bool { return p.diverged || p.kafka.err != nil || p.klamm.err != nil }

// do sends a step to both brokers. It returns the exchanges that have ended: the step's own,
// unless it is parked, and any that were parked before.
func (p *play) do(st step) []*exchange {
	if known := avoided(st.req, p.topics); known != nil {
		p.explained = append(p.explained, known)
		return nil
	}
	before := len(p.compared)
	var x *exchange
	if k := kmsg.Key(st.req.Key()); k == kmsg.JoinGroup || k == kmsg.SyncGroup {
		p.parked = append(p.parked, &parkedStep{st, p.kafka.park(st), p.klamm.park(st)})
	} else {
		x = &exchange{step: st}
		x.kafka, x.klamm = onBoth(p, func(s *side) outcome { return s.perform(st) })
	}
	releases := len(p.parked) > 0 && mayRelease(st.req)
	if releases {
		p.awaitGroups(st.number)
	}
	shared := st.req.Key() == kmsg.ShareGroupHeartbeat.Int16()
	if p.assigns = p.assigns || shared || st.req.Key() == kmsg.ConsumerGroupHeartbeat.Int16(); p.assigns && mayAssign(st.req) {
		if kafka, klamm := onBoth(p, func(s *side) targets { return s.targets(st) }); kafka.rearranges(klamm, shared) {
			p.explained, p.diverged = append(p.explained, choiceOfOwners), true
		} else if x != nil {
			x.givesOthers = !slices.Equal(kafka.union(), klamm.union())
		}
	}
	if x != nil {
		p.judge(x)
	}
	if changesTopics(st.req) {
		p.topics, _ = onBoth(p, func(s *side) []kmsg.MetadataResponseTopic { return s.topics(st.number) })
	}
	if releases && !p.over() {
		p.collect(st.number)
	}
	return p.compared[before:]
}

func mayRelease(req kmsg.Request) bool {
	return slices.Contains([]kmsg.Key{kmsg.JoinGroup, kmsg.SyncGroup, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat}, kmsg.Key(req.Key()))
}

// awaitGroups gives a parked step time to reach both coordinators, which then describe the groups alike.
func (p *play) awaitGroups(number int) {
	for began := time.Now(); !p.over() && time.Since(began) < followsWithin; time.Sleep(time.Since(began) / 4) {
		if kafka, klamm := onBoth(p, func(s *side) string { return s.groups(number) }); kafka == klamm {
			return
		}
	}
}

// collect compares the parked steps that either broker has answered by now.
func (p *play) collect(number int) {
	late, cancel := context.WithTimeout(context.Background(), parkedAfter)
	defer cancel()
	p.parked = slices.DeleteFunc(p.parked, func(w *parkedStep) bool {
		x := &exchange{step: w.step}
		select {
		case x.kafka = <-w.kafka:
			x.klamm = follow(w.klamm, outcome{})
		case x.klamm = <-w.klamm:
			x.kafka = follow(w.kafka, x.klamm)
		case <-late.Done():
			if len(w.kafka)+len(w.klamm) == 0 {
				return false
			}
			x.klamm = follow(w.klamm, outcome{})
			x.kafka = follow(w.kafka, x.klamm)
		}
		x.kafka, x.klamm = p.kafka.canonical(x.kafka, number), p.klamm.canonical(x.klamm, number)
		p.judge(x)
		return true
	})
}

// follow waits for one broker's answer, given the other's.
func follow(answer <-chan outcome, other outcome) outcome {
	limit := followsWithin
	if isTurnedBack(other) {
		limit /= 6 // Kafka's will often not come.
	}
	select {
	case o := <-answer:
		return o
	case <-time.After(limit):
		return outcome{fate: silent}
	}
}

func (p *play) judge(x *exchange) {
	if p.diverged {
		return
	}
	if n := len(p.compared); n > 0 {
		x.previous = p.compared[n-1]
	}
	x.topics, p.compared = p.topics, append(p.compared, x)
	var unexplained []difference
	for _, d := range x.differences() {
		switch known := explain(d); {
		case known == nil:
			unexplained = append(unexplained, d)
		case known.diverges: // The answer's other differences follow from this one.
			p.explained, p.diverged = append(p.explained, known), !onlyReads(x.req)
			return
		default:
			p.explained = append(p.explained, known)
		}
	}
	p.unexplained = append(p.unexplained, unexplained...)
	p.diverged = len(unexplained) > 0 && (!onlyReads(x.req) || x.kafka.fate == silent) || x.kafka.fate == hanging
	if known := ending(x); known != nil {
		p.explained, p.diverged = append(p.explained, known), true
	}
	if x.kafka.fate == closed && lineFor(x.step) == shareLine {
		p.diverged = true // The connection's sessions end at some time after it.
	}
}

func onlyReads(req kmsg.Request) bool {
	name := kmsg.NameForKey(req.Key())
	if fetch, ok := req.(*kmsg.FetchRequest); ok {
		return fetch.SessionEpoch == -1 && fetch.SessionID == 0
	}
	return strings.HasPrefix(name, "Describe") || strings.HasPrefix(name, "List") || strings.HasSuffix(name, "Describe") ||
		slices.Contains([]string{"ApiVersions", "OffsetFetch", "FindCoordinator", "OffsetForLeaderEpoch"}, name)
}
