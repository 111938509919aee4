package broker

import (
	"context"
	"testing"
)

// ForEachKind runs test as a subtest for each selected kind, named "kafka" or "klamm".
func ForEachKind(t *testing.T, test func(t *testing.T, kind Kind)) {
	t.Helper()
	kinds, err := Kinds()
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}

// StartForTest starts a cluster that is closed when the test ends.
// A failed test shows the end of each node's output, and a node that crashed fails the test.
func StartForTest(tb testing.TB, config Config) *Cluster {
	tb.Helper()
	return forTest(tb, Start, config)
}

// NewForTest is StartForTest, but leaves the launch to the caller.
func NewForTest(tb testing.TB, config Config) *Cluster {
	tb.Helper()
	return forTest(tb, New, config)
}

func forTest(tb testing.TB, create func(context.Context, Config) (*Cluster, error), config Config) *Cluster {
	tb.Helper()
	c, err := create(tb.Context(), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(c.LogTails())
		}
		if err := c.Close(); err != nil {
			tb.Error(err)
		}
	})
	return c
}

// FreeAddr returns a loopback address whose port is reserved until the test ends.
func FreeAddr(tb testing.TB) string {
	tb.Helper()
	port, err := ReservePort()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(port.Release)
	return port.Addr()
}
