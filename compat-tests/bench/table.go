//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// A row is one figure of the table.
type row struct {
	name, unit string
	target     target // optional
}

// A target is what Klamm's median should be.
type target struct {
	text    string
	ofRatio bool
	met     func(value float64) bool
}

// atMostOneIn is a target of 1/n of Kafka's figure, or less.
func atMostOneIn(n float64) target {
	return target{fmt.Sprintf("ratio ≤ 1/%g", n), true, func(ratio float64) bool { return ratio <= 1/n }}
}

// noMoreThanKafka is a target for a time or a cost.
func noMoreThanKafka() target {
	return target{"ratio ≤ 1", true, func(ratio float64) bool { return ratio <= 1 }}
}

func atLeast(least float64) target {
	return target{fmt.Sprintf("Klamm ≥ %g", least), false, func(value float64) bool { return value >= least }}
}

// A result is a row with each broker's values, one for each run.
type result struct {
	row
	values map[broker.Kind][]float64
}

// printTable writes Markdown that also lines up in a terminal.
func printTable(out io.Writer, results []result) {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "| Measure\t| Unit\t| Runs\t| Klamm\t| Kafka\t| Klamm/Kafka\t| Target\t|")
	fmt.Fprintln(table, "| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t|")
	for _, r := range results {
		klamm, kafka := r.values[broker.Klamm], r.values[broker.Kafka]
		ratio := median(klamm) / median(kafka)
		fmt.Fprintf(table, "| %s\t| %s\t| %d\t| %s\t| %s\t| %s\t| %s\t|\n", r.name, r.unit, max(len(klamm), len(kafka)),
			summary(klamm), summary(kafka), ratioText(ratio), r.target.verdict(median(klamm), ratio))
	}
	table.Flush()
}

func (t target) verdict(value, ratio float64) string {
	if t.ofRatio {
		value = ratio
	}
	switch {
	case t.met == nil || math.IsNaN(value):
		return t.text
	case t.met(value):
		return t.text + ": met"
	default:
		return t.text + ": MISSED"
	}
}

// median returns NaN for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the least value that p percent of the values do not exceed.
func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

func summary(values []float64) string {
	if len(values) < 2 {
		return figure(median(values))
	}
	return fmt.Sprintf("%s (%s to %s)", figure(median(values)), figure(slices.Min(values)), figure(slices.Max(values)))
}

func ratioText(ratio float64) string {
	if ratio > 0 && ratio < 0.25 {
		return "1/" + figure(1/ratio)
	}
	return figure(ratio)
}

// figure keeps three significant digits, and all before the point.
func figure(value float64) string {
	if math.IsNaN(value) {
		return "-"
	}
	decimals := min(max(2-math.Floor(math.Log10(value)), 0), 4)
	return strconv.FormatFloat(value, 'f', int(decimals), 64)
}
