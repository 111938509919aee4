package quorum

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
)

// FuzzDamagedLog demands that a damaged file gives the first of its frames unchanged, or an
// error, in which case it is left as it was.
func FuzzDamagedLog(f *testing.F) {
	f.Add(uint16(0), []byte("K"), false)
	f.Add(uint16(headerSize), []byte{0xff, 0xff, 0xff, 0xff}, false)
	f.Add(uint16(110), []byte{}, true)
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, cut bool) {
		fs := disktest.New()
		w, _, _, err := openWAL(fs, "/", 1, [16]byte{1})
		must.OK(t, err)
		w.owner.salt = [8]byte{} // so that an input fails the same way each time
		var written []*raftpb.Message
		for i := range uint64(4) {
			written = append(written, &raftpb.Message{Term: new(i), Entries: []*raftpb.Entry{{Index: new(i), Data: []byte("entry")}}})
		}
		must.OK(t, w.replace(written[0]))
		for _, frame := range written[1:] {
			must.OK(t, w.append(frame))
		}
		w.close()

		path := filepath.Join("/", walFolder, walName)
		data, err := disk.ReadFile(fs, path)
		must.OK(t, err)
		from := int(at) % (len(data) + 1)
		end := min(from+len(patch), len(data))
		if cut {
			end = len(data)
		}
		data = slices.Concat(data[:from], patch, data[end:])
		must.OK(t, disk.WriteSynced(fs, path, data))

		w, frames, _, err := openWAL(fs, "/", 1, [16]byte{1})
		if err != nil {
			if after, _ := disk.ReadFile(fs, path); !bytes.Equal(after, data) {
				t.Fatalf("the file changed, though %v", err)
			}
			return
		}
		w.close()
		equal := func(a, b *raftpb.Message) bool { return proto.Equal(a, b) }
		if len(frames) == 0 || !slices.EqualFunc(frames, written[:min(len(frames), len(written))], equal) {
			t.Fatalf("read %v", frames)
		}
	})
}
