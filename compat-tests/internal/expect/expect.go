// Package expect has the waits that the suites share.
package expect

import (
	"cmp"
	"context"
	"testing"
	"time"
)

// Within returns a context that ends after limit, or with the test.
func Within(tb testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), limit)
	tb.Cleanup(cancel)
	return ctx
}

// Eventually polls a state that has no way to announce a change, until check passes.
// It ends the test after limit, or at once if that has failed already.
func Eventually(tb testing.TB, limit time.Duration, check func(context.Context) error) {
	tb.Helper()
	ctx := Within(tb, limit)
	var last error // The final error may say only that the time is up.
	for began := time.Now(); ; {
		err := check(ctx)
		switch {
		case err == nil:
			return
		case tb.Failed():
			tb.Fatal(err)
		case ctx.Err() != nil:
			tb.Fatalf("after %v: %v", limit, cmp.Or(last, err))
		}
		last = err
		// A long wait is for a JVM to start, which needs the CPU more.
		time.Sleep(min(max(time.Since(began)/20, 50*time.Millisecond), 200*time.Millisecond))
	}
}
