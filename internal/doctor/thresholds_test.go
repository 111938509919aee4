package doctor

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/incident"
)

func TestWhatHappensInAFailoverDoesNotMatter(t *testing.T) {
	for _, c := range []struct {
		err   *kerr.Error
		count int
		span  time.Duration
		want  bool
	}{
		{kerr.CoordinatorNotAvailable, 50, 3 * time.Second, false},
		{kerr.CoordinatorNotAvailable, 4, 10 * time.Minute, false},
		{kerr.CoordinatorNotAvailable, 50, time.Minute, true},
		{kerr.InvalidProducerEpoch, 1, 0, false},
		{kerr.InvalidProducerEpoch, 3, time.Second, true},
	} {
		if got := matters(incident.Entry{Kind: incident.Failed, Code: c.err.Code, Count: c.count, First: c.span}); got != c.want {
			t.Errorf("%s %d times in %v matters: %t", c.err.Message, c.count, c.span, got)
		}
	}
}

func TestWhatAClientMeetsOnSeveralBrokersAddsUp(t *testing.T) {
	on := func(first, last time.Duration) incident.Entry {
		return incident.Entry{Kind: incident.Failed, Name: "orders", Count: 2, First: first, Last: last}
	}
	want := on(9, 1)
	want.Count = 4
	if got := merged([]incident.Entry{on(9, 5), on(3, 1)}); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
