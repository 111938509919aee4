package promises

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

var update = flag.Bool("update", false, "add new names to the lists in testdata")

// complaints takes the place of a test that is meant to fail.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }
func (c *complaints) Failed() bool                      { return c.text != "" }

func TestAListOnlyGrows(t *testing.T) {
	const before = "b\r\nc\r\n"
	for _, c := range []struct {
		name, present    string
		update           bool
		complaint, after string
	}{
		{"the same", "c b", false, "", before},
		{"added", "a b c", false, "-update:\na", before},
		{"added and updated", "c a b", true, "", "a\nb\nc\n"},
		{"removed", "b", false, "gone or changed:\nc", before},
		{"removed and updated", "b", true, "gone or changed:\nc", before},
		{"changed and updated", "b C", true, "gone or changed:\nc", before},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "list.txt")
			must.OK(t, os.WriteFile(path, []byte(before), 0o644))
			got := &complaints{TB: t}
			Check(got, path, strings.Fields(c.present), c.update)
			if !strings.HasSuffix(got.text, c.complaint) || got.Failed() != (c.complaint != "") {
				t.Errorf("the complaint is %q, want one that ends in %q", got.text, c.complaint)
			}
			if after := string(must.Get(os.ReadFile(path))(t)); after != c.after {
				t.Errorf("the list is %q, want %q", after, c.after)
			}
		})
	}
}
