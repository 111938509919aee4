//go:build linux

// Bench measures Klamm, Apache Kafka, kfake and a bare server in alternating runs, and prints one table that compares them.
//
// A scenario is one function that takes a broker from launch to removal, and the rows that it fills.
// To add one, list it in scenarios. KLAMM_BROKERS=klamm or kafka leaves the other out of a comparison.
// The figures come from /proc, so the program is for Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

func scenarios() []scenario {
	return append([]scenario{
		startScenario(), bulkScenario(), sendfileScenario(), codecsScenario(), requestsScenario(), latencyScenario(),
		choresScenario(), replicatedScenario(), offsetsScenario(), tlsScenario(), restartScenario(), perfToolsScenario(),
		failoverScenario(), commitScenario(), compactionScenario(), quotaScenario(),
	}, scaleScenarios()...)
}

type options struct {
	scenarios []scenario
	runs      int
	bulkMiB   int
	commits   int
	keys      int64
	dir       string
	peers     bool
	chart     string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, parseFlags())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	opts := options{scenarios: scenarios()}
	var names []string
	for _, s := range opts.scenarios {
		names = append(names, s.name)
	}
	flag.Func("scenarios", "comma-separated `names` among "+strings.Join(names, ", ")+" (default all)", func(list string) error {
		opts.scenarios = nil
		for name := range strings.SplitSeq(list, ",") {
			i := slices.Index(names, strings.ToLower(strings.TrimSpace(name)))
			if i < 0 {
				return fmt.Errorf("no scenario is named %q", name)
			}
			opts.scenarios = append(opts.scenarios, scenarios()[i])
		}
		return nil
	})
	flag.IntVar(&opts.runs, "runs", 0, "runs on each broker (default each scenario's own number)")
	// The default fits one segment, so that no broker syncs a rolled one while it is timed.
	flag.IntVar(&opts.bulkMiB, "mib", 1000, "MiB of values in a bulk produce or fetch")
	flag.IntVar(&opts.commits, "commits", 1000, "transactions that are timed")
	flag.Int64Var(&opts.keys, "keys", 10_000_000, "keys in the log that is compacted")
	flag.StringVar(&opts.dir, "dir", os.TempDir(), "`folder` under which the brokers store")
	flag.BoolVar(&opts.peers, "peers", true, "also measure kfake and the bare server, where they apply")
	flag.StringVar(&opts.chart, "chart", "", "draw the ratios to Kafka in this SVG `file`")
	flag.Parse()
	if opts.runs < 0 || opts.bulkMiB < minBulkMiB || opts.commits < minCommits || opts.keys < minKeys || flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "bench: want -runs of 0 or more, -mib of %d or more, -commits of %d or more, "+
			"-keys of %d or more, and only flags\n", minBulkMiB, minCommits, minKeys)
		os.Exit(2)
	}
	return opts
}

func run(ctx context.Context, opts options) error {
	kinds, err := broker.Kinds()
	if err != nil {
		return err
	}
	hardware, err := describeHardware()
	if err != nil {
		return err
	}
	var results []result
	for _, s := range opts.scenarios {
		measured, failure := measure(ctx, s, kinds, opts)
		results, err = append(results, measured...), errors.Join(err, failure)
		if ctx.Err() != nil {
			break // The scenarios that finished are still worth printing.
		}
	}
	printTable(os.Stdout, results)
	fmt.Printf("\nMedian (least to most) of alternating runs on %s. The client shares the machine.\n", hardware)
	for _, s := range opts.scenarios {
		fmt.Printf("\n%s: %s\n", s.name, s.method)
	}
	if err == nil && opts.chart != "" {
		return os.WriteFile(opts.chart, drawChart(results), 0o600)
	}
	return err
}

// measure runs a scenario on each kind in turn, so that a drift of the machine touches all alike.
func measure(ctx context.Context, s scenario, kinds []broker.Kind, opts options) (_ []result, err error) {
	results := make([]result, len(s.rows))
	for i, r := range s.rows {
		results[i] = result{r, map[broker.Kind][]float64{}}
	}
	if s.alone {
		kinds = []broker.Kind{broker.Klamm}
	} else if opts.peers {
		kinds = slices.Concat(kinds, s.peers)
	}
	trials := make([]*trial, len(kinds))
	for i, kind := range kinds {
		trials[i] = &trial{options: opts, kind: kind}
		defer func() { err = errors.Join(err, trials[i].close()) }()
	}
	runs := cmp.Or(opts.runs, s.runs, usualRuns)
	for round := 1; round <= runs; round++ {
		for _, t := range trials {
			began := time.Now()
			values, err := t.runOnce(ctx, s)
			if err != nil {
				return nil, fmt.Errorf("%s on %s: %w", s.name, t.kind, err)
			}
			fmt.Fprintf(os.Stderr, "%s %d/%d on %s took %.1f s: %.4g\n", s.name, round, runs, t.kind, time.Since(began).Seconds(), values)
			for i, value := range values {
				results[i].values[t.kind] = append(results[i].values[t.kind], value)
			}
		}
	}
	return results, nil
}
