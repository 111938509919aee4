package differential

import (
	"os"
	"strings"
	"testing"
)

func TestEachDeliberateDifferenceIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, known := range deliberates {
		if !strings.Contains(string(page), "\n| "+known.name) {
			t.Errorf("docs/compatibility.md has no row for %q", known.name)
		}
	}
}
