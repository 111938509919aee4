// Package promises holds Klamm to docs/stability.md. Its tests compare the public
// names with the lists in testdata, and open the data folders that each format wrote.
package promises

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

// Check fails unless the file at path lists just the present names, a line each.
// With update it adds those that are new. It never removes one.
func Check(tb testing.TB, path string, present []string, update bool) {
	tb.Helper()
	text, err := os.ReadFile(path)
	if err != nil && (!update || !errors.Is(err, fs.ErrNotExist)) {
		tb.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if broken := without(promised, present); len(broken) > 0 {
		tb.Errorf("these are promised in %s, but gone or changed:\n%s", path, strings.Join(broken, "\n"))
	}
	added := without(present, promised)
	switch {
	case len(added) == 0:
	case !update:
		tb.Errorf("these are not in %s; to promise them for good, run this test with -update:\n%s", path, strings.Join(added, "\n"))
	case !tb.Failed(): // The new form of a changed name is no promise.
		all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, added))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(lines)), func(line string) bool { return slices.Contains(others, line) })
}
