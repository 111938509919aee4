package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

// afterListOffsets runs when such an answer has arrived, before the client goes on.
type afterListOffsets func()

func (run afterListOffsets) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.ListOffsets.Int16() {
		run()
	}
}

func TestATimeIsNeverPlacedAfterARecordThatArrivesMeanwhile(t *testing.T) {
	f := newFixture(t)
	for quietAnswers := range 3 {
		answers := 0
		cl, err := kgo.NewClient(kgo.SeedBrokers(f.addr), kgo.WithHooks(afterListOffsets(func() {
			var out strings.Builder
			if answers++; answers > quietAnswers && execute(t.Context(), f.addr, strings.NewReader("new"), &out, &out, "produce", "t") != 0 {
				t.Error(&out)
			}
		})))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(cl.Close)
		s := cli.Session{Ctx: t.Context(), Client: cl}
		var weekAgo cli.Position
		if err := weekAgo.Set("7d"); err != nil {
			t.Fatal(err)
		}
		topics, err := s.Select([]string{"t"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		spans, err := s.Locate(weekAgo, topics)
		if span, found := spans[client.Partition{Topic: "t"}]; !found || span.At != span.Start {
			t.Errorf("after %d quiet answers: got %+v, %v", quietAnswers, span, err)
		}
		f.expect(0, "", nil, "topic trim t --before end --yes")
	}
}
