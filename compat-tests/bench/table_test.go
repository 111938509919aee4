//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func TestTableJudgesMediansAgainstTargets(t *testing.T) {
	type values = map[broker.Kind][]float64
	var table strings.Builder
	printTable(&table, []result{
		{row{"Start", "ms", atMostOneIn(50)}, values{broker.Klamm: {900, 20, 10}, broker.Kafka: {4000, 3000, 5000}}},
		{row{"Stall", "s", atMostOneIn(4)}, values{broker.Klamm: {2, 4}, broker.Kafka: {9, 11}}},
		{row{"Share", "%", atLeast(90)}, values{broker.Klamm: {99.94}}},
		{row{"Alone", "MiB", atMostOneIn(10)}, values{broker.Klamm: {0.25}}},
	})
	want := `| Measure | Unit | Runs | Klamm               | Kafka               | Klamm/Kafka | Target              |
| ---     | ---  | ---  | ---                 | ---                 | ---         | ---                 |
| Start   | ms   | 3    | 20.0 (10.0 to 900)  | 4000 (3000 to 5000) | 1/200       | ratio ≤ 1/50: met   |
| Stall   | s    | 2    | 3.00 (2.00 to 4.00) | 10.0 (9.00 to 11.0) | 0.300       | ratio ≤ 1/4: MISSED |
| Share   | %    | 1    | 99.9                | -                   | -           | Klamm ≥ 90: met     |
| Alone   | MiB  | 1    | 0.250               | -                   | -           | ratio ≤ 1/10        |
`
	if diff := cmp.Diff(want, table.String()); diff != "" {
		t.Error(diff)
	}
}

func TestTraceCountsSplitCallsOnceAndFailedOnesNever(t *testing.T) {
	trace := `71 sendfile(9, 12, [0] => [4096], 8192) = 4096
71 sendfile(9, 12, [4096], 4096) = -1 EAGAIN (Resource temporarily unavailable)
72 sendfile(9, 12, [4096] <unfinished ...>
71 sendfile(8, 12, NULL, 100)        = 100
72 <... sendfile resumed> => [4116], 4096) = 20
`
	if got, err := sendfileBytes(trace); got != 4216 || err != nil {
		t.Errorf("got %d and %v, want 4216", got, err)
	}
}

func TestPercentileTakesTheNearestRank(t *testing.T) {
	var values []float64
	for value := 150.0; value > 0; value-- {
		values = append(values, value)
	}
	for p, want := range map[int]float64{50: 75, 99: 149, 100: 150} {
		if got := percentile(values, p); got != want {
			t.Errorf("percentile %d of 1 to 150 is %g, want %g", p, got, want)
		}
	}
}
