package offline

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/wire"
)

const first = "00000000000000000000"

// batches holds one record at each offset. Each batch has 70 bytes.
func batches(offsets ...int64) (data []byte) {
	for _, offset := range offsets {
		var builder wire.BatchBuilder
		builder.Add(1000, nil, fmt.Appendf(nil, "v%d", offset))
		b := builder.Build()
		b.SetBaseOffset(offset)
		data = append(data, b...)
	}
	return data
}

func patched(data []byte, at int, with ...byte) []byte {
	data = bytes.Clone(data)
	copy(data[at:], with)
	return data
}

func entry(numbers ...uint32) (data []byte) {
	for _, n := range numbers {
		data = binary.BigEndian.AppendUint32(data, n)
	}
	return data
}

type files = map[string][]byte

func run(t *testing.T, contents files, args ...string) (string, error) {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "a-t-3")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, data := range contents {
		if err := os.WriteFile(filepath.Join(folder, name), data, 0o400); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	cmd := Command()
	cmd.SilenceUsage = true
	cmd.SetArgs(append(args, folder))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestVerifySaysWhereAndHow(t *testing.T) {
	sound, log := batches(0, 1, 2), first+".log"
	for _, c := range []struct {
		files   files
		damaged bool
		want    string
	}{
		{files{log: sound, first + ".index": entry(1, 70, 0, 0), first + ".timeindex": entry(0, 1000, 1, 0, 0, 0)}, false, "3 batches, 3 records, 210 B. No damage."},
		{files{log: patched(sound, 147, 6)}, false, "no segment has the offsets 2 to 5"},
		{files{log: batches(2, 4, 6)}, false, "offsets 0 to 1. Unless the topic is compacted, they are lost.\nRead 1 segment: 3 batches, 3 records, 210 B. All are sound, but"},
		{files{log: nil}, false, "0 batches"},
		{files{log: sound, "00000000000000000007.log": batches(7)}, false, "no segment has the offsets 3 to 6"},
		{files{log: sound, "00000000000000000002.log": batches(2)}, true, "the segment before it reaches 2"},
		{files{log: patched(sound, 138, 0)}, true, "byte 70: the batch of offsets 1 to 1 does not match its checksum; sound batches go on at byte 140, offset 2"},
		{files{log: patched(sound, 78, 0x7f)}, true, "byte 70: the batch at offset 1 claims 2130706502 bytes, and the file ends after 140; sound batches go on at byte 140"},
		{files{log: patched(sound, 78, 0xff)}, true, "byte 70: the batch at offset 1 claims the impossible size"},
		{files{log: patched(sound, 86, 1)}, true, "byte 70: the magic byte is 1"},
		{files{log: patched(sound, 77, 0)}, true, "byte 70: the batch starts at offset 0, below 1"},
		{files{log: patched(sound, 70, 1)}, true, "too far from the file's name"},
		{files{log: sound[:205]}, true, "byte 140: the batch at offset 2 claims 70 bytes, and the file ends after 65; nothing sound follows"},
		{files{log: sound[:150]}, true, "byte 140: the file ends 10 bytes into a batch's header"},
		{files{log: slices.Concat(sound, make([]byte, 500))}, true, "byte 210: there are zeros"},
		{files{log: sound, first + ".index": entry(1, 70, 2, 141)}, true, ".index, byte 8: the index puts offset 2 at byte 141"},
		{files{log: sound, first + ".index": entry(1, 70, 2)}, true, ".index, byte 8: the index ends inside an entry"},
		{files{log: sound, first + ".timeindex": entry(0, 1000, 3)}, true, ".timeindex, byte 0: the entry for offset 3"},
		{files{log: sound, first + ".txnindex": patched(make([]byte, 34), 25, 9)}, true, ".txnindex, byte 0: the aborted transaction from offset 0 to 9"},
	} {
		if out, err := run(t, c.files, "verify"); (err != nil) != c.damaged || !strings.Contains(out, c.want) {
			t.Errorf("got %q, %v; want %q", out, err, c.want)
		}
	}
}

func TestStrayBytesAreRarelyWorthAChecksum(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	tried := 0
	for at := range len(noise) - wire.BatchHeaderSize {
		if plausible(noise[at:]) {
			tried++
		}
	}
	if tried > 10 || !plausible(batches(7)) {
		t.Errorf("%d places in noise are plausible; a batch is: %v", tried, plausible(batches(7)))
	}
}

func TestTheAdviceOnDamageWarnsOfEmptyingTheLastReplica(t *testing.T) {
	if _, err := run(t, files{first + ".log": batches(0)[:65]}, "verify"); err == nil || !strings.Contains(err.Error(), "Never do so with no leader running") {
		t.Errorf("got %v", err)
	}
}

func TestDumpSavesTheRecordsAroundAnyDamagedByte(t *testing.T) {
	sound := batches(0, 1, 2)
	for at := 78; at < 140; at++ {
		out, err := run(t, files{first + ".log": patched(sound, at, ^sound[at])}, "dump", "--json")
		inLeaderEpoch := at >= 82 && at < 86 // which no checksum covers
		if (err == nil) != inLeaderEpoch || strings.Contains(out, `"v1"`) != inLeaderEpoch || !strings.Contains(out, `"v0"`) ||
			!strings.Contains(out, `{"topic":"a-t","partition":3,"offset":2,"timestamp":1000,"key":null,"value":"v2","headers":[]}`) {
			t.Errorf("byte %d: got %q, %v", at, out, err)
		}
	}
}
