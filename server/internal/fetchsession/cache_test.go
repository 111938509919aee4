package fetchsession

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/wire"
)

func request(id, epoch int32, partitions ...int32) *kmsg.FetchRequest {
	req := &kmsg.FetchRequest{Version: 12, SessionID: id, SessionEpoch: epoch}
	topic := kmsg.FetchRequestTopic{Topic: "t"}
	for _, index := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{Partition: index, FetchOffset: int64(epoch)})
	}
	req.Topics = append(req.Topics, topic)
	return req
}

func begin(t *testing.T, c *Cache, req *kmsg.FetchRequest) Round {
	t.Helper()
	round, err := c.Begin(req, Owner{}, 10)
	if err != nil {
		t.Fatal(err)
	}
	return round
}

// finish answers every partition as idle, but for what change does to them,
// and returns the partitions that the client is told of.
func finish(round Round, change func(*wire.FetchPartition)) []int32 {
	answers := make([]wire.FetchPartition, len(round.Partitions))
	for i, p := range round.Partitions {
		answers[i] = wire.FetchPartition{Index: p.Target.ID.Index, PreferredReadReplica: -1}
		if change != nil && answers[i].Index == 0 {
			change(&answers[i])
		}
	}
	var told []int32
	for _, topic := range round.Finish(answers) {
		for _, p := range topic.Partitions {
			told = append(told, p.Index)
		}
	}
	return told
}

func positions(round Round) string {
	var text string
	for _, p := range round.Partitions {
		text += fmt.Sprintf("%d@%d ", p.Target.ID.Index, p.Target.Offset)
	}
	return text
}

func TestIncrementalAnswersNameOnlyPartitionsWithNews(t *testing.T) {
	for name, change := range map[string]func(*wire.FetchPartition){
		"records":           func(p *wire.FetchPartition) { p.Records.Length = 1 },
		"high watermark":    func(p *wire.FetchPartition) { p.HighWatermark = 1 },
		"log start":         func(p *wire.FetchPartition) { p.LogStartOffset = 1 },
		"error":             func(p *wire.FetchPartition) { p.ErrorCode = 6 },
		"preferred replica": func(p *wire.FetchPartition) { p.PreferredReadReplica = 0 },
		"divergence":        func(p *wire.FetchPartition) { p.Diverging = &wire.EpochEnd{} },
		"removable below":   func(p *wire.FetchPartition) { p.RemovableBelow = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			var c Cache
			first := begin(t, &c, request(0, 0, 0, 1))
			if told := finish(first, nil); len(told) != 2 {
				t.Fatalf("the full answer names %v", told)
			}
			if told := finish(begin(t, &c, request(first.SessionID, 1)), nil); told != nil {
				t.Fatalf("an idle answer names %v", told)
			}
			if told := finish(begin(t, &c, request(first.SessionID, 2)), change); !slices.Equal(told, []int32{0}) {
				t.Fatalf("the answer names %v, want partition 0", told)
			}
		})
	}
}

func TestClientHearsWhenAnErrorEnds(t *testing.T) {
	var c Cache
	first := begin(t, &c, request(0, 0, 0))
	finish(first, func(p *wire.FetchPartition) { p.ErrorCode = 6 })
	if told := finish(begin(t, &c, request(first.SessionID, 1)), nil); len(told) != 1 {
		t.Fatalf("the answer after an error names %v", told)
	}
}

func TestSessionFollowsMovesAdditionsAndRemovals(t *testing.T) {
	var c Cache
	id := begin(t, &c, request(0, 0, 0, 1, 2)).SessionID
	req := request(id, 1, 2, 3)
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{1}}}
	if got, want := positions(begin(t, &c, req)), "0@0 2@1 3@1 "; got != want {
		t.Fatalf("positions %q, want %q", got, want)
	}

	req = request(id, 2)
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{0, 2, 3}}}
	if round := begin(t, &c, req); round.SessionID != 0 || c.partitions != 0 || len(c.sessions) != 0 {
		t.Fatalf("an emptied session lives on as %d", round.SessionID)
	}
}

func TestPartitionsThatGaveDataGoLast(t *testing.T) {
	var c Cache
	first := begin(t, &c, request(0, 0, 0, 1, 2))
	round := first
	for i, want := range []string{"0@0 1@0 2@0 ", "1@0 2@0 0@0 "} { // The full answer moves nothing.
		finish(round, func(p *wire.FetchPartition) { p.Records.Length = 1 })
		if round = begin(t, &c, request(first.SessionID, int32(i+1))); positions(round) != want {
			t.Fatalf("positions %q, want %q", positions(round), want)
		}
	}
}

func TestALongNameCountsAsSeveralPartitions(t *testing.T) {
	c := Cache{most: 10}
	name := strings.Repeat("n", 4*(maxTopicName+1))
	long := func(id, epoch int32, partitions ...int32) *kmsg.FetchRequest {
		req := request(id, epoch, partitions...)
		req.Topics[0].Topic = name
		return req
	}
	if begin(t, &c, long(0, 0, 0, 1, 2)).SessionID != 0 {
		t.Fatal("a session larger than the cache was opened")
	}
	id := begin(t, &c, long(0, 0, 0, 1)).SessionID
	req := request(id, 1)
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: name, Partitions: []int32{1, 1, 7}}}
	if finish(begin(t, &c, req), nil); c.partitions != 5 {
		t.Fatalf("one entry counts as %d, want 5", c.partitions)
	}
	if _, err := c.Begin(long(id, 2, 1, 2), Owner{}, 10); !errors.Is(err, kerr.FetchSessionIDNotFound) || c.partitions != 0 {
		t.Fatalf("an overgrown session gives %v and counts as %d", err, c.partitions)
	}
}

func TestMisusedSessionsAreRefused(t *testing.T) {
	var c Cache
	id := begin(t, &c, request(0, 0, 0)).SessionID
	refused := func(req *kmsg.FetchRequest, want error) {
		t.Helper()
		if _, err := c.Begin(req, Owner{}, 10); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	refused(request(id+1, 1), kerr.FetchSessionIDNotFound)
	refused(request(id, 2), kerr.InvalidFetchSessionEpoch)
	byID := request(id, 1)
	byID.Version = 13
	refused(byID, kerr.FetchSessionTopicIDError)

	if closing := begin(t, &c, request(id, -1, 0)); closing.SessionID != 0 {
		t.Errorf("closing gave session %d", closing.SessionID)
	}
	refused(request(id, 1), kerr.FetchSessionIDNotFound)
}

func TestFullCacheYieldsOnlyToFollowersAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		opens := func(follower bool) bool {
			round, err := c.Begin(request(0, 0, 0), Owner{Follower: follower}, 1)
			if err != nil || len(round.Partitions) != 1 {
				t.Fatalf("a full fetch gave %v, %v", round, err)
			}
			return round.SessionID != 0
		}
		if !opens(false) || opens(false) {
			t.Fatal("one slot must take exactly one consumer")
		}
		if !opens(true) || opens(true) {
			t.Fatal("a follower must displace a consumer, and not another follower")
		}
		time.Sleep(evictAfter + time.Second)
		if !opens(false) {
			t.Fatal("a stale session kept its slot")
		}
	})
}

func firstPartitions(n int32) (indexes []int32) {
	for i := range n {
		indexes = append(indexes, i)
	}
	return indexes
}

func TestRoundsThatOutliveTheirSessionsAreBounded(t *testing.T) {
	const wide = 100
	var c Cache
	c.FitInto(wide * memoryPerPartition)
	abandon := func(owner Owner) (Round, error) {
		opened, _ := c.Begin(request(0, epochOpen, firstPartitions(wide)...), owner, 10)
		waiting, err := c.Begin(request(opened.SessionID, 1), owner, 10)
		_, _ = c.Begin(request(opened.SessionID, epochClose), owner, 10)
		return waiting, err
	}
	var waiting Round
	for range maxCopies {
		if waiting, _ = abandon(Owner{}); len(waiting.Partitions) != wide || len(waiting.session.entries) > 0 {
			t.Fatalf("a round reads %d partitions, or keeps its closed session's", len(waiting.Partitions))
		}
	}
	if _, err := abandon(Owner{}); !errors.Is(err, kerr.FetchSessionIDNotFound) {
		t.Errorf("one round too many: %v", err)
	}
	if _, err := abandon(Owner{Follower: true}); err != nil {
		t.Errorf("consumers keep a follower out: %v", err)
	}
	finish(waiting, nil)
	if _, err := abandon(Owner{}); err != nil {
		t.Errorf("after a round has ended: %v", err)
	}
}

func TestForgottenPartitionsTakeNoMemory(t *testing.T) {
	var c Cache
	all := firstPartitions(1000)
	req := request(begin(t, &c, request(0, epochOpen, all...)).SessionID, 1)
	req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: all[1:]}}
	round := begin(t, &c, req)
	if room := cap(round.session.order); positions(round) != "0@0 " || room > 4 {
		t.Errorf("the session holds %q, and room for %d", positions(round), room)
	}
}

func TestOnlyItsOwnerCanUseOrCloseASession(t *testing.T) {
	var c Cache
	owner := Owner{Principal: "User:node", Follower: true}
	opened, err := c.Begin(request(0, epochOpen, 0), owner, 10)
	if err != nil {
		t.Fatal(err)
	}
	for _, other := range []Owner{{Principal: "User:ann", Follower: true}, {Principal: owner.Principal}} {
		if _, err := c.Begin(request(opened.SessionID, 1), other, 10); !errors.Is(err, kerr.FetchSessionIDNotFound) {
			t.Errorf("%+v goes on with it: %v", other, err)
		}
	}
	if _, err := c.Begin(request(opened.SessionID, epochClose), Owner{Principal: "User:ann", Follower: true}, 10); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Begin(request(opened.SessionID, 1), owner, 10); err != nil {
		t.Errorf("the owner lost it: %v", err)
	}
}
