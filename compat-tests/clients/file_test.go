package clients

import (
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// Each client writes a part of the file to one partition, in a codec of its own,
// and then each reads the whole.
func TestLargeFileComesBackByteForByte(t *testing.T) {
	clients, lines := fastClients(t), goSourceLines(t)
	onOneBroker(t, func(t *testing.T, cluster *broker.Cluster) {
		file := createTopic(t, cluster, "go-source", 1)
		for i, c := range clients {
			part := numbered(lines, len(lines)*i/len(clients), len(lines)*(i+1)/len(clients))
			if err := c.produce(expect.Within(t, patience), file, codec(i)%codecCount, part); err != nil {
				t.Fatalf("%s: %v", c.name, err)
			}
		}
		admin := newAdmin(t, cluster)
		for _, c := range clients {
			t.Run(c.name, func(t *testing.T) { readBack(t, c, admin, file, lines) })
		}
	})
}

// goSourceLines returns the lines of all files in Go's source tree, binary ones too, laid end to end.
func goSourceLines(t *testing.T) []string {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	must.OK(t, err)
	tree := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	var file strings.Builder
	must.OK(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(tree, path)
		file.Write(content)
		return err
	}))
	if file.Len() < 100e6 {
		t.Fatalf("Go's source tree has only %d bytes, want 100 MB or more", file.Len())
	}
	lines := strings.Split(file.String(), "\n")
	t.Logf("%d bytes in %d lines", file.Len(), len(lines))
	return lines
}

// numbered yields a range of the lines, with their indexes as keys.
func numbered(lines []string, from, to int) iter.Seq[message] {
	return func(yield func(message) bool) {
		for i := from; i < to && yield(message{strconv.Itoa(i), lines[i]}); i++ {
		}
	}
}

func readBack(t *testing.T, c namedClient, admin *kadm.Client, file topic, lines []string) {
	next, group := 0, c.name+"-file"
	leave := join(t, c, file, group, func(r record) {
		if next < len(lines) && r == (record{0, int64(next), message{strconv.Itoa(next), lines[next]}}) {
			next++
		} else if !t.Failed() {
			t.Errorf("where line %d is due came offset %d, key %q and value %.200q", next, r.offset, r.key, r.value)
		}
	})
	awaitCommits(t, admin, file, group)
	leave()
	if next != len(lines) {
		t.Errorf("read %d of %d lines", next, len(lines))
	}
}
