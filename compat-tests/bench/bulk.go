//go:build linux

package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	bulkBatchBytes = 1_000_000
	bulkFetchBytes = 8 * mib
	// minBulkMiB keeps the last batch, which is not full, from counting for much.
	minBulkMiB = 32
	// warmUpBytes makes requests small, since Java compiles a path only after thousands of calls.
	warmUpBytes = 16 << 10
)

func bulkShape(sizeMiB int) shape { return shape{sizeMiB, bulkBatchBytes, bulkFetchBytes} }

func bulkScenario() scenario {
	return scenario{
		name: "bulk",
		method: fmt.Sprintf("One idempotent franz-go producer writes random 1 KiB values to one partition in full batches of "+
			"%d bytes, uncompressed, with acks=all and no fsync. One consumer then reads them from the page cache, %d MiB "+
			"a fetch, and compares each. Both brokers are warmed up on other topics, with a quarter as much in requests of "+
			"%d KiB and then a whole pass. CPU is the broker's user and system time for a GiB of values, "+
			"and peak memory its VmHWM.", bulkBatchBytes, bulkFetchBytes/mib, warmUpBytes>>10),
		runs: 3,
		rows: []row{
			{name: "Produce, throughput", unit: "MiB/s"},
			{name: "Produce, broker CPU", unit: "s/GiB"},
			{name: "Fetch, throughput", unit: "MiB/s"},
			{name: "Fetch, broker CPU", unit: "s/GiB"},
			{name: "Memory, peak", unit: "MiB"},
		},
		run: runBulk,
	}
}

func runBulk(ctx context.Context, t *trial) (values []float64, err error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	node := t.cluster.Node(1)
	for i, s := range []shape{{t.bulkMiB / 4, warmUpBytes, warmUpBytes}, bulkShape(t.bulkMiB)} {
		if _, err := produceAndFetch(ctx, node, fmt.Sprint("warm-up-", i), s); err != nil {
			return nil, err
		}
	}
	l, err := newLoad(ctx, node, "timed", bulkShape(t.bulkMiB))
	if err != nil {
		return nil, err
	}
	for _, work := range []func(context.Context) error{l.produce, l.fetch} {
		wall, cpu, err := timed(ctx, node.PID(), work)
		if err != nil {
			return nil, err
		}
		values = append(values, float64(l.mib)/wall.Seconds(), cpu.Seconds()/float64(l.mib)*1024)
	}
	_, peak, err := residentMiB(node.PID())
	return append(values, peak), err
}

// timed returns how long work took, and how much CPU the process used meanwhile.
func timed(ctx context.Context, pid int, work func(context.Context) error) (wall, cpu time.Duration, err error) {
	before, err := awaitQuiet(ctx, pid)
	if err != nil {
		return 0, 0, err
	}
	began := time.Now()
	if err := work(ctx); err != nil {
		return 0, 0, err
	}
	wall = time.Since(began)
	after, err := cpuTime(pid)
	return wall, after - before, err
}

// awaitQuiet lets what earlier work left behind finish: writes to disk, and Java's compiling.
// It returns the process's CPU time so far.
func awaitQuiet(ctx context.Context, pid int) (time.Duration, error) {
	const window, allowed = 250 * time.Millisecond, 25 * time.Millisecond
	syscall.Sync()
	for before := -window; ; {
		now, err := cpuTime(pid)
		if err != nil || now-before <= allowed {
			return now, err
		}
		if err := sleep(ctx, window); err != nil {
			return 0, err
		}
		before = now
	}
}
