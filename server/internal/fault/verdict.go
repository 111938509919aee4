package fault

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

// Request is what rules are matched against.
type Request struct {
	Key      kmsg.Key
	Version  int16
	ClientID string
	// Topics are those that the request is about, also by id or through its session.
	Topics []string
	// Unanswered is for a Produce with acks=0.
	Unanswered bool
}

// Verdict is what the rules do to one request.
type Verdict struct {
	// Drop is the reason to close the connection in place of serving the request.
	Drop error
	// Whole is the error of the request as a whole.
	Whole error

	set     *Set
	delays  []*entry
	ending  *entry           // the first rule that does more than delay
	byTopic map[string]error // with "" for every topic
}

// Judge counts the hits on a request, and returns nil if there are none. The oldest rule
// decides how it ends. Delays, and errors for other topics, are added to that.
func (s *Set) Judge(r *Request) *Verdict {
	if isOwn(r.ClientID) || !slices.Contains(clientAPIs, r.Key) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	v, now, live := &Verdict{set: s}, time.Now(), false
	for _, e := range s.rules {
		if !e.active(now) {
			continue
		}
		if live = true; e.matches(r) && v.admits(e) {
			v.add(e, r)
		}
	}
	s.live.Store(live)
	if v.ending == nil && v.delays == nil {
		return nil
	}
	s.wake()
	return v
}

func (e *entry) matches(r *Request) bool {
	switch {
	case e.key != anyAPI && e.key != r.Key,
		e.ClientID != "" && e.ClientID != r.ClientID,
		e.Topic != "" && !slices.Contains(r.Topics, e.Topic),
		e.Count > 0 && e.hits+e.claimed >= e.Count,
		e.LoseAck && r.Unanswered:
		return false
	case e.code == nil || e.Topic != "":
		return true
	case r.Key == kmsg.ApiVersions:
		return e.key == r.Key // An error here would keep the client from meeting it anywhere else.
	}
	at := placeFor(e.code, r)
	return at == onRequest || at == onTopics && len(r.Topics) > 0
}

func (v *Verdict) admits(e *entry) bool {
	failsOneTopic := func(e *entry) bool { return e.code != nil && e.Topic != "" }
	return v.ending == nil || !e.ends() || failsOneTopic(e) && failsOneTopic(v.ending) && v.byTopic[e.Topic] == nil
}

func (v *Verdict) add(e *entry, r *Request) {
	if e.LoseAck {
		e.claimed++
	} else {
		e.hits++
	}
	if e.Delay > 0 {
		v.delays = append(v.delays, e)
	}
	if v.ending == nil && e.ends() {
		v.ending, v.byTopic = e, map[string]error{}
	}
	if e.Drop {
		v.Drop = fmt.Errorf("fault %d drops the connection at %s", e.id, r.Key.Name())
	}
	if e.code == nil {
		return
	}
	if err := wire.Errorf(e.code, "%s, injected by fault %d", e.Error, e.id); e.Topic == "" && placeFor(e.code, r) == onRequest {
		v.Whole = err
	} else {
		v.byTopic[e.Topic] = err
	}
}

// Delay waits out each delay in turn, unless its rule is removed or ctx ends first.
func (v *Verdict) Delay(ctx context.Context) {
	for _, e := range v.delays {
		select {
		case <-time.After(e.Delay):
		case <-e.removed:
		case <-ctx.Done():
		}
	}
}

// Ends reports whether the request is to meet more than a delay.
func (v *Verdict) Ends() bool { return v.ending != nil }

// FailsTopics reports whether TopicError has an error for any topic.
func (v *Verdict) FailsTopics() bool { return len(v.byTopic) > 0 }

// TopicError returns the error of a topic's part, or nil if that is to be served.
func (v *Verdict) TopicError(topic string) error {
	if err := v.byTopic[topic]; err != nil {
		return err
	}
	return v.byTopic[""]
}

// LosesAck reports whether the answer is to be lost if the request succeeds, for
// that topic or for any if it is empty. Settle must then be called.
func (v *Verdict) LosesAck() (topic string, loses bool) {
	if v.ending == nil {
		return "", false
	}
	return v.ending.Topic, v.ending.LoseAck
}

// Settle counts a lost ack, and returns the reason to close the connection. A request
// that has failed by itself keeps its answer, and the rule waits for the next.
func (v *Verdict) Settle(succeeded bool) error {
	s, e := v.set, v.ending
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.wake()
	if e.claimed--; !succeeded {
		return nil
	}
	e.hits++
	return fmt.Errorf("fault %d loses the answer to %s", e.id, e.API)
}
