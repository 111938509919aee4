package crash

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	commitsTopic     = "commits"
	commitGroups     = 4
	commitPartitions = 8
)

// commits is a workload that commits rising offsets to many slots in turn. It reads a slot
// before it commits there again, so that no commit hides the loss of the one before.
type commits struct {
	admin *kadm.Client
	slots []slot
	turn  int
	count int
}

type slot struct {
	group     string
	partition int32
	// The committed offset must be from acked to tried.
	acked, tried int64
}

func newCommits(t *testing.T, node *broker.Node) *commits {
	w := &commits{admin: kadm.NewClient(newClient(t, node))}
	_, err := w.admin.CreateTopic(patiently(t), commitPartitions, 1, nil, commitsTopic)
	must.OK(t, err)
	for i := range commitGroups * commitPartitions {
		w.slots = append(w.slots, slot{fmt.Sprint("group-", i%commitGroups), int32(i / commitGroups), -1, -1})
	}
	return w
}

func (*commits) String() string { return "commits" }

// note is the metadata of a commit. It is long so that the offsets topic rolls.
func note(offset int64) string { return strings.Repeat(fmt.Sprint(offset, " "), 200) }

func (w *commits) step(ctx context.Context) (bool, error) {
	s := &w.slots[w.turn%len(w.slots)]
	got, err := w.fetch(ctx, s)
	if err != nil {
		return false, lasting(err)
	}
	if err := s.admits(got); err != nil {
		return false, err
	}

	w.turn++
	s.tried++
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: commitsTopic, Partition: s.partition, At: s.tried, LeaderEpoch: -1, Metadata: note(s.tried)})
	answers, err := w.admin.CommitOffsets(ctx, s.group, offsets)
	if err := cmp.Or(err, answers.Error()); err != nil {
		return false, lasting(err)
	}
	s.acked = s.tried
	w.count++
	return true, nil
}

func (w *commits) fetch(ctx context.Context, s *slot) (kadm.Offset, error) {
	offsets, err := w.admin.FetchOffsets(ctx, s.group)
	if got, ok := offsets.Lookup(commitsTopic, s.partition); ok {
		return got.Offset, got.Err
	}
	return kadm.Offset{At: -1}, err
}

func (s *slot) admits(got kadm.Offset) error {
	if got.At < s.acked || got.At > s.tried || got.At >= 0 && got.Metadata != note(got.At) {
		return fmt.Errorf("%+v has the offset %d with the note %.40q", *s, got.At, got.Metadata)
	}
	return nil
}

func (w *commits) check(t *testing.T) {
	for _, s := range w.slots {
		got, err := w.fetch(patiently(t), &s)
		must.OK(t, err)
		must.OK(t, s.admits(got))
	}
	t.Logf("%d commits", w.count)
}
