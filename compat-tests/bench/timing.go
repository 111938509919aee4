//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// cost is how long some work took, and how much CPU the brokers used meanwhile.
type cost struct{ wall, cpu time.Duration }

func (c cost) mibPerSecond(sizeMiB int) float64 { return float64(sizeMiB) / c.wall.Seconds() }
func (c cost) cpuPerGiB(sizeMiB int) float64    { return c.cpu.Seconds() / float64(sizeMiB) * 1024 }

func (t *trial) timed(ctx context.Context, work func(context.Context) error) (cost, error) {
	return t.timedWriting(ctx, 0, work)
}

// timedWriting is for work that stores about that much.
func (t *trial) timedWriting(ctx context.Context, sizeMiB int, work func(context.Context) error) (cost, error) {
	if err := t.awaitQuiet(ctx); err != nil {
		return cost{}, err
	}
	const spareMiB = 128
	if err := t.touchMemory(sizeMiB + spareMiB); err != nil {
		return cost{}, err
	}
	before, err := t.cpuTime()
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(ctx); err != nil {
		return cost{}, err
	}
	wall := time.Since(began)
	after, err := t.cpuTime()
	return cost{wall, after - before}, err
}

// touchMemory fills that much of the page cache, and frees it. A virtual machine may give memory
// that lies free back to its host, and its next use then costs ten times as much. Whether a
// broker met such pages would depend on what had run just before it.
func (t *trial) touchMemory(sizeMiB int) error {
	file, err := os.CreateTemp(t.dir, "scratch-")
	if err != nil {
		return err
	}
	zeros := make([]byte, mib)
	for i := 0; i < sizeMiB && err == nil; i++ {
		_, err = file.Write(zeros)
	}
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

// cpuTime is that of all nodes.
func (t *trial) cpuTime() (sum time.Duration, err error) {
	for _, node := range t.cluster.Nodes() {
		used, err := cpuTime(node.PID())
		if err != nil {
			return 0, err
		}
		sum += used
	}
	return sum, nil
}

// awaitQuiet lets what earlier work left behind finish: writes to disk, and Java's compiling.
func (t *trial) awaitQuiet(ctx context.Context) error {
	const window = 250 * time.Millisecond
	allowed := window / 10 * time.Duration(len(t.cluster.Nodes()))
	syscall.Sync()
	for before := -window; ; {
		now, err := t.cpuTime()
		if err != nil || now-before <= allowed {
			return err
		}
		if err := sleep(ctx, window); err != nil {
			return err
		}
		before = now
	}
}

// sideBySide runs count copies of work, numbered from 0.
func sideBySide(count int, work func(number int) error) error {
	errs := make([]error, count)
	var running sync.WaitGroup
	for i := range errs {
		running.Go(func() { errs[i] = work(i) })
	}
	running.Wait()
	return errors.Join(errs...)
}
