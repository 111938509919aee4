package segments

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	firstSegment  = "t-0/00000000000000000000.log"
	secondSegment = "t-0/00000000000000000001.log"
)

func testBatch(offset int64, fill byte) []byte {
	b := slices.Repeat([]byte{fill}, 100)
	binary.BigEndian.PutUint64(b, uint64(offset))
	binary.BigEndian.PutUint32(b[8:], uint32(len(b)-sizePrefix))
	binary.BigEndian.PutUint32(b[lastOffsetDeltaAt:], 0)
	return b
}

func folder(t *testing.T, files map[string][]byte) string {
	dir := t.TempDir()
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestCompareGoesByEachLogsStart(t *testing.T) {
	a, b, startsAtOne := testBatch(0, 'a'), testBatch(1, 'b'), []byte("t 0 id here 0 1 2 0 0 0\n")
	trimmed := folder(t, map[string][]byte{secondSegment: b, "logs.catalog": startsAtOne})
	for catalog, want := range map[string]int{string(startsAtOne): 0, "": 1} {
		whole := folder(t, map[string][]byte{firstSegment: slices.Concat(a, b), "logs.catalog": []byte(catalog)})
		if _, differences, err := Compare([]string{trimmed, whole}); err != nil || len(differences) != want {
			t.Errorf("with the catalog %q: %q, %v; want %d differences", catalog, differences, err, want)
		}
	}
}

func TestCompare(t *testing.T) {
	a, b := testBatch(0, 'a'), testBatch(1, 'b')
	for name, c := range map[string]struct {
		other map[string][]byte
		want  string
	}{
		"rolled elsewhere": {map[string][]byte{firstSegment: a, secondSegment: b}, ""},
		"other bytes":      {map[string][]byte{firstSegment: slices.Concat(a, testBatch(1, 'c'))}, "t-0 differs from offset 1"},
		"shorter":          {map[string][]byte{firstSegment: a}, "t-0 differs from offset 1"},
		"longer":           {map[string][]byte{firstSegment: slices.Concat(a, b, testBatch(2, 'c'))}, "t-0 differs from offset 2"},
		"missing":          {nil, "t-0 differs from offset 0"},
		"torn":             {map[string][]byte{firstSegment: slices.Concat(a, b[:70])}, "70 bytes that are no batch"},
	} {
		t.Run(name, func(t *testing.T) {
			_, differences, err := Compare([]string{folder(t, map[string][]byte{firstSegment: slices.Concat(a, b)}), folder(t, c.other)})
			if err != nil {
				differences = append(differences, err.Error())
			}
			if got := strings.Join(differences, "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestLoseUnsyncedKeepsWhatWasSynced(t *testing.T) {
	tailState := binary.AppendVarint(binary.AppendVarint(binary.AppendVarint([]byte{1}, 1), 4), 300)
	for name, c := range map[string]struct {
		catalog string
		tail    []byte
		synced  int64
	}{
		"nothing recorded":    {"", nil, 0},
		"an earlier segment":  {"t 0 ab here 9 0 1 0 100 0 0 0 crc\n", nil, 0},
		"last line counts":    {"t 0 ab here 9 0 1 1 100 0 0 0 crc\nt 0 ab here 9 0 1 1 200 0 0 0 crc\n", nil, 200},
		"checkpoint is ahead": {"t 0 ab here 9 0 1 1 200 0 0 0 crc\n", tailState, 300},
	} {
		t.Run(name, func(t *testing.T) {
			var most int64
			for seed := range uint64(20) {
				dir := folder(t, map[string][]byte{
					firstSegment: make([]byte, 100), secondSegment: make([]byte, 500), "logs.catalog": []byte(c.catalog), "t-0/tail.state": c.tail,
				})
				lost, err := LoseUnsynced(dir, rand.New(rand.NewPCG(seed, 0)))
				if err != nil {
					t.Fatal(err)
				}
				if info, err := os.Stat(filepath.Join(dir, secondSegment)); err != nil || lost == 0 || info.Size() != 500-lost {
					t.Fatalf("lost %d bytes, and left %v, %v", lost, info, err)
				}
				most = max(most, lost)
			}
			if most != 500-c.synced {
				t.Errorf("lost at most %d bytes, want %d", most, 500-c.synced)
			}
		})
	}
}
