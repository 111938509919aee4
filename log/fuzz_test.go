package log

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/wire"
)

// filesUnder lists the files of a folder and of those in it.
func (f *fixture) filesUnder(folder string) (paths []string) {
	entries, err := f.fs.ReadDir(folder)
	f.must(err)
	for _, e := range entries {
		if p := path.Join(folder, e.Name); e.IsDir {
			paths = append(paths, f.filesUnder(p)...)
		} else {
			paths = append(paths, p)
		}
	}
	slices.Sort(paths)
	return paths
}

// FuzzDamagedFiles overwrites or cuts any one file of a store: a segment, an index or a side
// file. The store may then refuse, but must not panic or hang.
func FuzzDamagedFiles(f *testing.F) {
	for file := range uint8(24) {
		f.Add(file, uint16(file), []byte{0x7f, 0xff}, file%3 == 0, file%2 == 0)
	}
	f.Fuzz(func(t *testing.T, file uint8, at uint16, patch []byte, cut, clean bool) {
		bubble(t, smallSegments, func(f *fixture) {
			for i := range int32(4) {
				producer := sender{id: 1, sequence: i, transactional: true}
				f.add(producer.batch("key=value"))
				f.put("other=" + strings.Repeat("x", 40))
				f.add(producer.marker(i%2 == 0))
			}
			f.pass(2 * time.Minute)
			if f.put("last=1"); clean {
				f.stop()
			}
			running := f.fs
			f.fs = running.Kill()
			running.CutPowerAt(1)
			_ = f.store.Close()

			paths := f.filesUnder("/a")
			f.edit(paths[int(file)%len(paths)], func(data []byte) []byte {
				from := int(at) % (len(data) + 1)
				end := min(from+len(patch), len(data))
				if cut {
					end = len(data)
				}
				return slices.Concat(data[:from], patch, data[end:])
			})
			if store, err := OpenStore(f.options(f.fs)); err == nil {
				f.store, f.log = store, store.Log(testID, f.cfg)
				f.useEverything()
			}
		})
	})
}

func (f *fixture) useEverything() {
	for offset := range int64(14) {
		if slice, err := f.log.Read(offset, ReadOptions{MaxBytes: 300, Limit: Limit(offset % 3)}); err == nil {
			slice.Records.Release()
		}
	}
	_ = f.log.Scan(0, func(wire.Batch) error { return nil })
	_, _, _ = f.log.OffsetForTime(0)
	_, _, _ = f.log.OffsetOfMaxTimestamp()
	_ = f.try(anonymous.batch("new=1"))
	f.log.AdvanceHighWatermark(math.MaxInt64)
	f.reconfigure(func(c *config.Topic) { c.Compact = true })
	f.pass(2 * time.Minute)
}

// FuzzState reaches behind the checksum, which hides this parser from FuzzDamagedFiles.
func FuzzState(f *testing.F) {
	f.Add(append(make([]byte, 13), 2, 0, 0, 2, 0, 0, 2, 2, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0))
	f.Fuzz(func(t *testing.T, body []byte) {
		data := append([]byte{stateVersion}, body...)
		s, valid := decodeState(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
		if !valid {
			return
		}
		again := stateCodec{data: []byte{stateVersion}}
		s.code(&again)
		if _, valid := decodeState(binary.BigEndian.AppendUint32(again.data, crc32.ChecksumIEEE(again.data))); !valid {
			t.Fatalf("%+v does not decode once encoded", s)
		}
	})
}
