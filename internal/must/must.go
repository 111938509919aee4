// Package must ends a test at an error. Only tests import it.
package must

import "testing"

// OK ends the test unless err is nil.
func OK(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Get is OK for a call that also returns a value, as in must.Get(os.ReadFile(path))(t).
// The test comes second, since a call's results must be the only arguments.
func Get[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		OK(tb, err)
		return value
	}
}

// OrPanic is Get for fixtures that are made where no test is at hand.
func OrPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
