package rules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/replication/internal/rules"
)

const maxLag = 8 * time.Second

// scene is broker 1 leading replicas 1 to 3, whose broker epochs equal their ids.
type scene struct {
	*rules.Leader
	rules.Moment
	t *testing.T
}

func newScene(t *testing.T, isr ...int32) *scene {
	s := &scene{t: t, Moment: rules.Moment{Now: time.Unix(0, 0), MaxLag: maxLag, Image: metadata.Empty()}}
	for id := range int32(3) {
		s.register(metadata.Broker{ID: id + 1, Epoch: int64(id + 1)})
	}
	s.Leader = rules.NewLeader(&metadata.Partition{Leader: 1, Replicas: []int32{1, 2, 3}, ISR: isr}, 1, 0, s.Now)
	return s
}

func (s *scene) register(b metadata.Broker) {
	image, err := s.Image.Apply(s.Image.Index()+1, []metadata.Record{metadata.BrokerRecord{Broker: b}})
	if err != nil {
		s.t.Fatal(err)
	}
	s.Image = image
}

func (s *scene) fetch(id int32, end int64) {
	s.Fetched(rules.Fetch{Replica: id, BrokerEpoch: int64(id), End: end}, s.Moment)
}

// check lets time pass and then looks for lag.
func (s *scene) check(after time.Duration) (shrinks bool) {
	s.Now = s.Now.Add(after)
	return s.Shrink(s.Moment)
}

func (s *scene) wantProposal(want ...int32) {
	s.t.Helper()
	var got []int32
	if p := s.Pending(); p != nil {
		for _, member := range p.Request(0).NewEpochISR {
			got = append(got, member.BrokerID)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the leader proposes %v, want %v", got, want)
	}
}

func (s *scene) wantHighWatermark(want int64) {
	s.t.Helper()
	if got := s.Leader.HighWatermark(s.Moment); got != want {
		s.t.Fatalf("the high watermark is %d, want %d", got, want)
	}
}

func TestAFollowerOneFetchBehindKeepsUpAndASlowerOneDoesNot(t *testing.T) {
	s := newScene(t, 1, 2, 3)
	for round := range int64(20) {
		s.End = 10 * (round + 1)
		s.fetch(2, 10*round)
		s.fetch(3, 5*round)
		s.check(rules.CheckInterval(maxLag))
	}
	s.wantProposal(1, 2)
}

func TestALeadersOwnStallIsNotHeldAgainstFollowers(t *testing.T) {
	s := newScene(t, 1, 2, 3)
	s.fetch(2, 0)
	s.fetch(3, 0)
	s.End = 1
	s.check(10 * maxLag)
	s.wantProposal()

	s.fetch(2, 1)
	for range 4 {
		s.check(rules.CheckInterval(maxLag))
	}
	s.wantProposal(1, 2)
}

func TestTheHighWatermarkWaitsForAFollowerThatIsAboutToJoin(t *testing.T) {
	s := newScene(t, 1)
	s.End, s.Moment.HighWatermark = 10, 10
	s.fetch(2, 0)
	s.End = 20
	s.wantHighWatermark(20)

	s.Moment.HighWatermark = 20
	s.fetch(2, 10)
	s.End = 30
	s.wantHighWatermark(20)
	s.fetch(2, 20)
	s.Grow(s.Moment)
	s.wantProposal(1, 2)
}

func TestOnlyTheLiveRunOfAnActiveBrokerJoins(t *testing.T) {
	for name, b := range map[string]metadata.Broker{
		"fenced":        {ID: 2, Epoch: 2, Fenced: true},
		"shutting down": {ID: 2, Epoch: 2, ShuttingDown: true},
		"restarted":     {ID: 2, Epoch: 9},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			s.fetch(2, 0)
			s.fetch(3, 0)
			s.register(b)
			s.Grow(s.Moment)
			s.wantProposal(1, 3)
		})
	}
}

func TestAnAbsentReplicaHoldsBackTheRemovalOfTombstones(t *testing.T) {
	s := newScene(t, 1, 2)
	s.Fetched(rules.Fetch{Replica: 2, BrokerEpoch: 2, CleanedTo: 70}, s.Moment)
	if got := s.RemovableBelow(90); got != 0 {
		t.Errorf("got %d while replica 3 is away", got)
	}
	s.Fetched(rules.Fetch{Replica: 3, BrokerEpoch: 3, CleanedTo: 80}, s.Moment)
	if got := s.RemovableBelow(90); got != 70 {
		t.Errorf("got %d, want 70", got)
	}
}
