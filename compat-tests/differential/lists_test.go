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
	_, list, _ := strings.Cut(string(page), "\n## Differences\n")
	list = strings.ToLower(strings.Join(strings.Fields(list), " "))
	for _, known := range deliberates {
		if !strings.Contains(list, strings.ToLower(known.name)) {
			t.Errorf("docs/compatibility.md does not list %q", known.name)
		}
	}
}
