package log

import (
	"flag"
	"math"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var seeds = flag.Uint64("seeds", 1, "how many workloads each fault test runs")

// atEveryChange runs seeded workloads again and again: for each n, strike is given
// the model to run with a fault at the nth change to the disk.
func atEveryChange(t *testing.T, steps int, strike func(m *model, n int, run func())) {
	for seed := range *seeds {
		for i, adjust := range []func(*fixture){modelSettings(false, math.MaxInt64), modelSettings(false, 1), modelSettings(true, math.MaxInt64)} {
			for n, changes := 1, 1; n <= changes && !t.Failed(); n++ {
				bubble(t, adjust, func(f *fixture) {
					defer func() {
						if f.t.Failed() {
							t.Logf("workload %d, seed %d, change %d:\n%s", i, seed, n, f.logged())
						}
					}()
					m := &model{fixture: f, pick: rand.New(rand.NewPCG(seed, uint64(i))).IntN}
					before := f.fs.Changes()
					strike(m, n, func() {
						for step := 0; step < steps && m.step() == nil; step++ {
						}
						m.pass(time.Second)
						if m.fs.Changes()-before >= n {
							changes = n + 1
						}
					})
				})
			}
		}
	}
}

// goOn shows that a recovered log takes records and keeps them.
func (m *model) goOn() {
	m.t.Helper()
	m.epoch++
	m.must(m.produce())
	m.stop()
	m.flushed = m.end()
	m.crash(0)
	m.verifyPrefix()
}

func TestRecoversFromAPowerCutAtEveryWrite(t *testing.T) {
	atEveryChange(t, 70, func(m *model, n int, run func()) {
		m.fs.CutPowerAt(n)
		run()
		if n%4 == 0 { // The power fails again, during the recovery from a kill.
			m.kill()
			m.fs.CutPowerAt(1 + m.pick(12))
			_ = tryLoad(m.log)
		}
		m.crash(uint64(n))
		m.verifyPrefix()
		if strings.Contains(m.logged(), "synced") {
			m.t.Fatalf("a power cut was taken for a loss of synced data")
		}
		m.goOn()
	})
}

func TestSurvivesALackOfRoomAtEveryWrite(t *testing.T) {
	atEveryChange(t, 40, func(m *model, n int, run func()) {
		m.fs.FailAt(n, syscall.ENOSPC)
		run()
		m.fs.FailAt(0, nil)
		if tryLoad(m.log) != nil {
			m.wantLogged(errSync.Error()) // Nothing else may take a log offline.
			m.crash(uint64(n))
		}
		m.verifyPrefix()
		if m.store.failedDir() != nil {
			m.crash(uint64(n))
			m.verifyPrefix()
		}
		m.goOn()
	})
}

func TestAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{pick: func(n int) int { return int(rapid.Uint32().Draw(t, "pick") * 2654435761 >> 8 % uint32(n)) }}
			m.fixture = newFixture(t, modelSettings(m.pick(2) == 0, math.MaxInt64))
			for range 1 + m.pick(6) {
				for range m.pick(40) {
					m.must(m.step())
				}
				m.verify()
				switch m.pick(4) {
				case 0:
					m.kill()
					m.verify()
				case 1:
					before := m.bounds()
					m.restart()
					same(t, "bounds after a clean restart", m.bounds(), before)
					m.verify()
				case 2:
					m.crash(uint64(m.pick(1000)))
					m.verifyPrefix()
				}
			}
		})
	})
}

func TestAFailedSyncIsNeverRetriedIntoSuccess(t *testing.T) {
	bubble(t, func(f *fixture) { f.cfg.FlushMessages = 1 }, func(f *fixture) {
		p := sender{id: 7}
		f.put("kept")
		f.fs.FailAt(2, syscall.ENOSPC) // the write, then the sync
		for attempt := range 3 {
			if f.try(p.batch("lost")) == nil {
				f.t.Fatalf("attempt %d was acknowledged", attempt)
			}
		}
		f.wantOffline(testID)
		if f.store.Close() == nil {
			f.t.Fatalf("Close claims that everything is flushed")
		}
		f.crash(1)
		same(f.t, "records", f.bounds().End, 1)
	})
}
