package fault

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func add(t *testing.T, s *Set, r Rule) int {
	t.Helper()
	status, err := s.Add(r)
	if err != nil {
		t.Fatal(err)
	}
	return status.ID
}

func produce(topics ...string) *Request {
	return &Request{Key: kmsg.Produce, Version: 13, Topics: topics}
}

func TestAWrongRuleIsRefusedNamingItsField(t *testing.T) {
	for rule, field := range map[Rule]string{
		{}:                                       "error",
		{API: "Publish", Drop: true}:             "api",
		{API: "-1", Drop: true}:                  "api",
		{API: "_", Drop: true}:                   "api",
		{API: " ", Drop: true}:                   "api",
		{Topic: " ", Drop: true}:                 "topic",
		{Error: " ", Delay: 1}:                   "error",
		{API: "Unknown", Drop: true}:             "api",
		{API: "SaslHandshake", Drop: true}:       "api",
		{API: "BrokerHeartbeat", Drop: true}:     "api",
		{Error: "NONE"}:                          "error",
		{Error: "0"}:                             "error",
		{Error: "65542"}:                         "error",
		{Topic: "a b", Drop: true}:               "topic",
		{API: "EndTxn", Topic: "a", Drop: true}:  "topic",
		{Topic: "a", Error: "70"}:                "topic",
		{ClientID: ConsoleClientID, Drop: true}:  "client_id",
		{Delay: -1}:                              "delay",
		{Drop: true, Count: -1}:                  "count",
		{Drop: true, For: -1}:                    "for",
		{Drop: true, Error: "REQUEST_TIMED_OUT"}: "drop",
		{LoseAck: true, Drop: true}:              "lose_ack",
	} {
		var s Set
		_, err := s.Add(rule)
		if refusal, ok := errors.AsType[*FieldError](err); !ok || refusal.Field != field || len(s.List()) > 0 {
			t.Errorf("%+v gave %v, want a refusal of %s", rule, err, field)
		}
	}
}

func TestNamesAreReadAsPeopleWriteThem(t *testing.T) {
	for _, rule := range []Rule{
		{API: "8", Error: "6"},
		{API: " offset_commit ", Error: "not-leader-or-follower"},
		{API: "OFFSETCOMMIT", Error: "NotLeaderForPartition"},
	} {
		if got, err := new(Set).Add(rule); err != nil || got.API != "OffsetCommit" || got.Error != "NOT_LEADER_OR_FOLLOWER" {
			t.Errorf("%+v gave %+v, %v", rule, got, err)
		}
	}
}

func TestRulesTakeTurnsAndErrorsForOtherTopicsAddUp(t *testing.T) {
	var s Set
	add(t, &s, Rule{Topic: "a", Error: "POLICY_VIOLATION", Count: 1})
	add(t, &s, Rule{Drop: true, Count: 1})
	add(t, &s, Rule{Topic: "b", Error: "CORRUPT_MESSAGE", Count: 1})
	v := s.Judge(produce("a", "b", "c"))
	if !errors.Is(v.TopicError("a"), kerr.PolicyViolation) || !errors.Is(v.TopicError("b"), kerr.CorruptMessage) || v.TopicError("c") != nil || v.Drop != nil {
		t.Errorf("the first verdict is %+v", v)
	}
	if v = s.Judge(produce("a", "b")); v.Drop == nil || v.FailsTopics() {
		t.Errorf("the second verdict is %+v", v)
	}
	if v = s.Judge(produce("a", "b")); v != nil || s.Live() {
		t.Errorf("used-up rules give %+v", v)
	}
}

func TestOnlyAWriteThatSucceedsCountsAsALostAck(t *testing.T) {
	var s Set
	add(t, &s, Rule{LoseAck: true, Count: 1})
	if s.Judge(&Request{Key: kmsg.Produce, Unanswered: true}) != nil || s.Judge(&Request{Key: kmsg.Metadata}) != nil {
		t.Error("a request without an ack to lose was hit")
	}
	first := s.Judge(produce("a"))
	if s.Judge(produce("a")) != nil {
		t.Error("two writes at once share one hit")
	}
	if first.Settle(false) != nil || s.List()[0].Hits != 0 {
		t.Error("a failed write lost its answer")
	}
	if s.Judge(produce("a")).Settle(true) == nil || s.List()[0].Hits != 1 {
		t.Error("the next write kept its answer")
	}
}

func TestTimesAndWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Set
		start := time.Now()
		id := add(t, &s, Rule{Delay: time.Second, For: time.Minute})
		if s.Judge(produce("a")).Delay(t.Context()); time.Since(start) != time.Second {
			t.Errorf("delayed for %v", time.Since(start))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := s.Await(ctx, id, 2); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "1 of 2 hits") {
			t.Errorf("at the deadline: %v", err)
		}
		if _, err := s.Await(t.Context(), id, 2); err == nil || time.Since(start) != time.Minute || s.Judge(produce("a")) != nil {
			t.Errorf("at the rule's end: %v after %v", err, time.Since(start))
		}
		time.AfterFunc(time.Second, s.Clear)
		if _, err := s.Await(t.Context(), add(t, &s, Rule{Drop: true}), 0); !errors.Is(err, ErrUnknown) {
			t.Errorf("after its removal: %v", err)
		}
	})
}

func TestOnlyEndedRulesMakeRoom(t *testing.T) {
	var s Set
	for range maxRules {
		add(t, &s, Rule{Drop: true, Count: 1})
	}
	if _, err := s.Add(Rule{Drop: true}); err == nil {
		t.Fatal("a rule past the limit was added")
	}
	s.Judge(produce("a"))
	add(t, &s, Rule{Drop: true})
	if list := s.List(); len(list) != maxRules || list[0].ID != 2 {
		t.Errorf("%d rules are left, from id %d", len(list), list[0].ID)
	}
}
