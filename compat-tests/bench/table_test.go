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
		{row{"Start", "ms", atMostOneIn(50).and(atMostTimes(2, kfake))}, values{broker.Klamm: {90, 20, 10}, broker.Kafka: {4000}, kfake: {9}}},
		{row{"Rate", "1/s", atLeastTimes(3, broker.Kafka)}, values{broker.Klamm: {2, 4}, broker.Kafka: {1}, bare: {5}}},
		{row{"Share", "%", atLeast(90)}, values{broker.Klamm: {89.94}}},
		{row{"Alone", "MiB", atMostOneIn(10)}, values{broker.Klamm: {0.25}}},
	})
	want := `| Measure | Unit | Runs | Klamm               | Kafka | Klamm/Kafka | kfake | Bare | Target                                   |
| ---     | ---  | ---  | ---                 | ---   | ---         | ---   | ---  | ---                                      |
| Start   | ms   | 3    | 20.0 (10.0 to 90.0) | 4000  | 1/200       | 9.00  | -    | ≤ 1/50 of kafka: met; ≤ 2× kfake: MISSED |
| Rate    | 1/s  | 2    | 3.00 (2.00 to 4.00) | 1.00  | 3.00        | -     | 5.00 | ≥ 3× kafka: met                          |
| Share   | %    | 1    | 89.9                | -     | -           | -     | -    | ≥ 90: MISSED                             |
| Alone   | MiB  | 1    | 0.250               | -     | -           | -     | -    | ≤ 1/10 of kafka                          |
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
	for p, want := range map[float64]float64{50: 75, 99: 149, 99.9: 150, 100: 150} {
		if got := percentile(values, p); got != want {
			t.Errorf("percentile %g of 1 to 150 is %g, want %g", p, got, want)
		}
	}
}

func TestChartDrawsALossToTheLeftWhicheverWayIsBetter(t *testing.T) {
	type values = map[broker.Kind][]float64
	chart := string(drawChart([]result{
		{row{"Time <1>", "s", noMoreThanKafka()}, values{broker.Klamm: {2}, broker.Kafka: {1}}},
		{row{"Rate", "1/s", atLeastTimes(1, broker.Kafka)}, values{broker.Klamm: {4}, broker.Kafka: {1}}},
		{row{"Untargeted", "s", nil}, values{broker.Klamm: {4}, broker.Kafka: {1}}},
	}))
	for _, want := range []string{"Time &lt;1&gt;", `x="290" y="34" width="40"`, "0.500×", `x="330" y="56" width="80"`, "4.00×"} {
		if !strings.Contains(chart, want) || strings.Contains(chart, "Untargeted") {
			t.Errorf("want %q, and only rows with a target, in:\n%s", want, chart)
		}
	}
}
