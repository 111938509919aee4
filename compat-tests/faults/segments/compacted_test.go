package segments

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
)

// pair returns a batch of two offsets, of which kept records are left.
func pair(offset int64, epoch, kept uint32, fill byte) []byte {
	b := testBatch(offset, fill)
	clear(b[sizePrefix:headerSize])
	binary.BigEndian.PutUint32(b[leaderEpochAt:], epoch)
	binary.BigEndian.PutUint32(b[lastOffsetDeltaAt:], 1)
	binary.BigEndian.PutUint32(b[recordCountAt:], kept)
	return b
}

func TestCompareCompacted(t *testing.T) {
	a, b := pair(0, 1, 2, 'a'), pair(2, 1, 2, 'b')
	expiring := pair(0, 1, 2, 'x')
	expiring[attributesAt+1] = deleteHorizonFlag
	for name, c := range map[string]struct {
		other [][]byte
		want  string
	}{
		"batch gone":     {[][]byte{b}, ""},
		"record gone":    {[][]byte{pair(0, 1, 1, 'x'), b}, ""},
		"delete horizon": {[][]byte{expiring, b}, ""},
		"other bytes":    {[][]byte{a, pair(2, 1, 2, 'x')}, "t-0 differs from offset 2"},
		"other epoch":    {[][]byte{pair(0, 2, 1, 'a'), b}, "t-0 differs from offset 0"},
		"shorter":        {[][]byte{a}, "t-0 differs from offset 2"},
	} {
		t.Run(name, func(t *testing.T) {
			dirs := []string{folder(t, map[string][]byte{firstSegment: slices.Concat(a, b)}), folder(t, map[string][]byte{firstSegment: slices.Concat(c.other...)})}
			_, differences, err := Compare(dirs, "t")
			if got := strings.Join(differences, "\n"); err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
			if _, differences, _ := Compare(dirs, "other"); differences == nil {
				t.Error("the same would pass in a topic that is not compacted")
			}
		})
	}
}
