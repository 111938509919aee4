//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// A row is one figure of the table.
type row struct {
	name, unit string
	target     target // optional
}

// A result is a row with each broker's values, one for each run.
type result struct {
	row
	values map[broker.Kind][]float64
}

// ratio is Klamm's median over a peer's, or NaN.
func (r result) ratio(peer broker.Kind) float64 {
	return median(r.values[broker.Klamm]) / median(r.values[peer])
}

// printTable writes Markdown that also lines up in a terminal.
func printTable(out io.Writer, results []result) {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "| Measure\t| Unit\t| Runs\t| Klamm\t| Kafka\t| Klamm/Kafka\t| kfake\t| Bare\t| Target\t|")
	fmt.Fprintln(table, strings.Repeat("| ---\t", 9)+"|")
	for _, r := range results {
		klamm, kafka := r.values[broker.Klamm], r.values[broker.Kafka]
		fmt.Fprintf(table, "| %s\t| %s\t| %d\t| %s\t| %s\t| %s\t| %s\t| %s\t| %s\t|\n", r.name, r.unit, max(len(klamm), len(kafka)),
			summary(klamm), summary(kafka), ratioText(r.ratio(broker.Kafka)), summary(r.values[kfake]), summary(r.values[bare]), r.verdict())
	}
	table.Flush()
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
func percentile(values []float64, p float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(float64(len(values))*p/100))-1]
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
