package log

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

const firstSegment = testFolder + "/00000000000000000000.log"

func flip(position int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[position] ^= 0x40
		return data
	}
}

func TestARestartReadsLittle(t *testing.T) {
	bubble(t, func(f *fixture) { f.cfg.IndexIntervalBytes = 4096 }, func(f *fixture) {
		for sequence := range int32(450) {
			f.add(sender{id: 1, sequence: sequence}.batch(strings.Repeat("x", 10_000)))
		}
		f.pass(2 * time.Minute)
		f.fill(3)
		for _, restart := range []func(){f.kill, func() { f.stop(); f.kill() }} {
			restart()
			same(f.t, "end", f.bounds().End, 453)
			same(f.t, "the last sequence", f.log.Producers()[0].LastSequence, 449)
			if read := f.fs.Stats().BytesRead; read > f.log.size()/50 {
				f.t.Fatalf("read %d of %d bytes", read, f.log.size())
			}
		}
	})
}

func TestTheHighWatermarkIsKept(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.fill(2)
		f.must(f.try(anonymous.batch("uncommitted")))
		f.pass(recordDelay)
		f.kill()
		same(f.t, "after a kill", f.bounds(), Bounds{0, 2, 2, 3})

		f.crash(0) // loses the records, but not the watermark that was above them
		for range 3 {
			f.must(f.try(anonymous.batch("uncommitted")))
		}
		f.kill()
		same(f.t, "after the offsets were filled again", f.bounds(), Bounds{0, 0, 0, 3})
	})
}

func TestATornTailIsCut(t *testing.T) {
	for name, tear := range map[string]func([]byte) []byte{
		"short":        func(data []byte) []byte { return data[:950] },
		"zeros":        func(data []byte) []byte { return append(data[:900], make([]byte, 5000)...) },
		"garbage":      func(data []byte) []byte { return append(data[:900], bytes.Repeat([]byte{2, 77, 200}, 99)...) },
		"bad checksum": flip(990),
		"a batch inside a cut batch": func(data []byte) []byte {
			inner := placed(50, 0, anonymous.batch("x"))
			outer := placed(9, 0, anonymous.batch(" "+strings.ReplaceAll(string(inner), "=", "")+"rest"))
			return append(data[:900], outer[:len(outer)-2]...)
		},
	} {
		bubble(t, nil, func(f *fixture) {
			f.fill(10)
			f.edit(firstSegment, tear)
			f.kill()
			same(f.t, "end after a tail that is "+name, f.bounds().End, 9)
			f.fill(1)
			same(f.t, "size", len(f.file(firstSegment)), 1000)
		})
	}
}

func TestDamageThatNoCrashExplainsTakesOnlyItsLogOffline(t *testing.T) {
	for position := 400; position < 500; position++ {
		if field := position - 400; 12 <= field && field < 16 {
			continue // Nothing protects the leader epoch.
		}
		bubble(t, nil, func(f *fixture) {
			otherID := ID{Topic: "other"}
			f.fill(10)
			f.edit(firstSegment, flip(position))
			damaged := f.file(firstSegment)
			f.kill()
			f.wantError(tryLoad(f.log), kerr.KafkaStorageError)
			f.wantOffline(testID)
			f.wantLogged(`00000000000000000000.log\" is damaged at byte`)
			f.log = f.store.Log(otherID, f.cfg)
			f.fill(1)
			f.stop()
			same(f.t, "bytes", f.file(firstSegment), damaged)
		})
	}
}

func TestDamageBelowTheRecoveryPointIsReportedWhenMet(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.fill(10)
		f.stop()
		f.edit(firstSegment, flip(390))
		f.edit(firstSegment, flip(500+16)) // the magic byte
		damaged := f.file(firstSegment)
		f.open()
		f.wantError(f.log.Scan(3, func(wire.Batch) error { return nil }), kerr.KafkaStorageError)
		f.wantLogged("damaged at byte 300")
		_, err := f.log.Read(5, ReadOptions{AtLeastOne: true})
		f.wantError(err, kerr.KafkaStorageError)
		_, after := f.read(6, ReadOptions{MaxBytes: 1000})
		same(f.t, "batches after the damage", len(after), 4)
		f.stop()

		f.must(f.fs.Remove(testFolder + "/" + tailStateName))
		f.edit(firstSegment, func(data []byte) []byte { return append(data[:300], make([]byte, 700)...) })
		f.open()
		f.wantError(tryLoad(f.log), kerr.KafkaStorageError)
		same(f.t, "size, though zeros above the recovery point would be cut", len(f.file(firstSegment)), len(damaged))
	})
}

func TestDamageThatIsSentToAReaderIsReported(t *testing.T) {
	for name, adjust := range map[string]func(*fixture){"in the active segment": nil, "in a finished one": smallSegments} {
		t.Run(name, func(t *testing.T) {
			bubble(t, adjust, func(f *fixture) {
				f.fill(10)
				f.stop()
				f.edit(firstSegment, flip(190))
				damaged := f.file(firstSegment)
				f.open()
				reportedAfterReading := func(offset int64) bool {
					slice, err := f.log.Read(offset, ReadOptions{AtLeastOne: true})
					f.must(err)
					slice.Records.Release()
					f.pass(time.Second)
					return strings.Contains(f.logged(), `00000000000000000000.log\" is damaged at byte 100`)
				}
				same(f.t, "a report after a read beyond the damage", reportedAfterReading(2), false)
				same(f.t, "a report after a read before it", reportedAfterReading(0), true)
				f.wantOffline()
				same(f.t, "bytes", f.file(firstSegment), damaged)
			})
		})
	}
}

func TestAMissingSegmentIsDamage(t *testing.T) {
	bubble(t, smallSegments, func(f *fixture) {
		f.fill(10)
		f.stop()
		f.must(f.fs.Remove(testFolder + "/00000000000000000004.log"))
		f.open()
		f.wantError(tryLoad(f.log), kerr.KafkaStorageError)
		f.wantLogged("ends at offset 4, but the next segment begins at 8")
	})
}

func TestALogShorterThanWhatWasSyncedIsReportedAsLost(t *testing.T) {
	bubble(t, nil, func(f *fixture) {
		f.fill(10)
		f.stop()
		f.edit(firstSegment, func(data []byte) []byte { return data[:970] })
		remnant := f.file(firstSegment)[900:]
		f.open()
		same(f.t, "lost", f.store.Lost(), []ID{testID})
		same(f.t, "bounds", f.bounds(), Bounds{0, 9, 9, 9})
		f.crash(0)
		same(f.t, "the bytes kept aside", f.file(testFolder+"/00000000000000000000-900.damaged"), remnant)
		same(f.t, "lost at the next start", f.store.Lost(), nil)
	})
}

func TestSideFilesAreRebuilt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	garbage := func(data []byte) []byte {
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		return data
	}
	for _, suffix := range []string{offsetsSuffix, timesSuffix, abortedSuffix, stateSuffix} {
		for _, spoil := range []func([]byte) []byte{nil, garbage, func(data []byte) []byte { return data[:max(0, len(data)-1)] }} {
			bubble(t, func(f *fixture) { f.cfg.SegmentBytes = 1500 }, func(f *fixture) {
				m := &model{fixture: f, pick: random.IntN}
				for range 80 {
					m.must(m.produce())
				}
				m.log.AdvanceHighWatermark(m.end())
				m.stop()
				for _, name := range m.files(testFolder, suffix) {
					if spoil == nil {
						m.must(m.fs.Remove(testFolder + "/" + name))
					} else {
						m.edit(testFolder+"/"+name, spoil)
					}
				}
				m.open()
				m.verify()
			})
		}
	}
}

func TestRetentionGoesByRecordTimeAndSizeAndStopsAtTheHighWatermark(t *testing.T) {
	bubble(t, func(f *fixture) { f.cfg.SegmentBytes, f.cfg.Retention = 100, time.Hour }, func(f *fixture) {
		for range 3 {
			f.must(f.try(anonymous.batch("x")))
			f.pass(20 * time.Minute)
		}
		f.log.AdvanceHighWatermark(2)
		f.restart()
		f.pass(time.Minute)
		same(f.t, "start after an hour", f.bounds().Start, 1)
		f.pass(5 * time.Hour)
		same(f.t, "start while a record is uncommitted", f.bounds().Start, 2)
		f.log.AdvanceHighWatermark(3)
		f.pass(time.Minute)
		same(f.t, "segments", f.files(testFolder, ".log"), []string{"00000000000000000003.log"})
	})
	bubble(t, func(f *fixture) { f.cfg.SegmentBytes, f.cfg.RetentionBytes = 200, 450 }, func(f *fixture) {
		f.fill(9)
		f.pass(time.Minute)
		same(f.t, "bounds", f.bounds(), Bounds{4, 9, 9, 9})
		f.wantError(f.log.DeleteBefore(10), kerr.OffsetOutOfRange)
	})
}

func TestAPowerCutNeverTakesOnlyTheHeadOfANewLog(t *testing.T) {
	bubble(t, smallSegments, func(f *fixture) {
		f.fill(10)
		before := f.fs
		for seed := range uint64(50) {
			f.restartOn(before.Crash(seed))
			same(f.t, "start", f.bounds().Start, 0)
		}
	})
}
