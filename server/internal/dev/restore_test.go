package dev_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/fabric"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/fleet"
	"github.com/klamm-broker/klamm/server/internal/snapshot"
)

func (s *site) refused(err, kind error, words string) {
	s.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		s.Errorf("got %v, want an error that is %q with %q", err, kind, words)
	}
}

func TestAFolderFromOutsideDevModeIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.settings["dev.mode"] = "false"
	s.start("a")
	s.send("b")
	s.stop()
	s.settings["dev.mode"] = "true"
	s.start("a")
	for _, err := range []error{s.Reset(s.ctx), s.Snapshot(s.ctx, "s"), s.Restore(s.ctx, "s")} {
		s.refused(err, dev.ErrConflict, "was not created under --dev")
	}
	s.holds("a b")
	s.stop()
	_, err := os.Stat(filepath.Join(s.dir, "clean-shutdown")) // in spite of dev.disposable
	must.OK(s, err)
}

func TestEachFolderMustHaveBeenCreatedInDevMode(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.start("a")
	s.stop()
	s.dir += "," + t.TempDir()
	s.start("a")
	must.OK(s, s.Reset(s.ctx))
	s.stop()

	foreign := t.TempDir()
	s.dir += "," + foreign
	s.settings["dev.mode"] = "false"
	s.start("a")
	s.send("b")
	s.stop()
	s.settings["dev.mode"] = "true"
	s.start("a")
	s.refused(s.Reset(s.ctx), dev.ErrConflict, fmt.Sprintf("%q was not created", foreign))
	s.holds("a b")
}

func TestTheFilesOfDevModeDoNotPassToAnotherCluster(t *testing.T) {
	t.Parallel()
	first := newSite(t, 1)
	first.start("a")
	must.OK(first, first.Snapshot(first.ctx, "s"))
	first.stop()
	for mode, refusal := range map[string]string{"false": "was not created under --dev", "true": "is of cluster"} {
		s := newSite(t, 1)
		s.settings["dev.mode"] = mode
		must.OK(s, os.CopyFS(filepath.Join(s.dir, "klamm.dev"), os.DirFS(filepath.Join(first.dir, "klamm.dev"))))
		s.start("b")
		s.stop()
		s.settings["dev.mode"] = "true"
		s.start("b")
		s.refused(s.Restore(s.ctx, "s"), dev.ErrConflict, refusal)
		s.holds("b")
	}
}

func TestAStopEndsEveryWait(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.start("a")
	rule, err := s.AddFault(fault.Rule{ClientID: "nobody", Drop: true})
	must.OK(s, err)
	var waits sync.WaitGroup
	waits.Go(func() { s.refused(s.WaitStable(s.ctx, "g", 0), dev.ErrConflict, "stopping") })
	waits.Go(func() { s.refused(s.WaitNoLag(s.ctx, "g"), dev.ErrConflict, "stopping") })
	waits.Go(func() { _, err := s.WaitFault(s.ctx, rule.ID, 0); s.refused(err, dev.ErrNotFound, "no such fault") })
	s.send("b")
	s.stop()
	waits.Wait()
	s.refused(s.Reset(s.ctx), dev.ErrConflict, "stopping")
}

func TestSnapshotsOutliveTheProcessAndAResetTakesTheLatestSeed(t *testing.T) {
	t.Parallel()
	for _, brokers := range []int{1, 3} {
		s := newSite(t, brokers)
		s.settings["dev.disposable"] = fmt.Sprint(brokers > 1)
		notes := filepath.Join(s.dir, "notes-1")
		must.OK(s, os.WriteFile(notes, nil, 0o600))
		s.start("a")
		large := strings.Repeat("x", 700_000)
		client := s.connect(kgo.ProducerBatchCompression(kgo.NoCompression()))
		must.OK(s, client.ProduceSync(s.ctx, kgo.StringRecord(large), kgo.StringRecord(large)).FirstErr())
		client.Close()
		must.OK(s, s.Snapshot(s.ctx, "s"))
		s.stop()

		s.start("c d")
		for range 2 {
			must.OK(s, s.Reset(s.ctx))
			s.holds("c d")
		}
		must.OK(s, s.Restore(s.ctx, "s"))
		s.holds("a " + large + " " + large)
		_, err := os.Stat(notes)
		must.OK(s, err)
	}
}

func TestOnlyAStopLeavesTheCleanMark(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.start("a")
	for _, c := range []struct {
		takeDown func(context.Context, int32) error
		state    fleet.State
	}{{s.StopBroker, "stopped"}, {s.CrashBroker, "crashed"}} {
		must.OK(s, c.takeDown(s.ctx, 1))
		_, err := os.Stat(filepath.Join(s.dir, "clean-shutdown"))
		if got := s.Brokers()[0].State; got != c.state || errors.Is(err, fs.ErrNotExist) != (got == "crashed") {
			t.Errorf("the broker is %s, not %s, or its mark gives %v", got, c.state, err)
		}
		for _, s.settings["dev.mode"] = range []string{"false", "true"} {
			if err := s.tryStart("a"); !errors.Is(err, disk.ErrLocked) {
				t.Errorf("a second start on the folder gives %v", err)
			}
		}
		must.OK(s, s.RestartBroker(s.ctx, 1))
	}
}

func TestSnapshotsAreNamedCountedAndDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.start("a")
	for _, name := range []string{"", ".", "..", "a/b", `a\b`, "-a", "a.", "é", "a b", "a\x00", strings.Repeat("a", 101)} {
		s.refused(s.Snapshot(s.ctx, name), dev.ErrInvalid, "cannot name a snapshot")
	}
	names := []string{"A", "a", "seeded", "nul"}
	for len(names) < 100 {
		names = append(names, fmt.Sprint("n-", len(names)))
	}
	for _, name := range names {
		must.OK(s, s.Snapshot(s.ctx, name))
	}
	s.refused(s.Snapshot(s.ctx, "more"), dev.ErrConflict, "100 snapshots")
	must.OK(s, s.Snapshot(s.ctx, "a"))
	must.OK(s, s.DeleteSnapshot(s.ctx, "a"))
	s.refused(s.Restore(s.ctx, "a"), dev.ErrNotFound, `no snapshot "a"`)
	infos, err := s.Snapshots(s.ctx)
	if must.OK(s, err); len(infos) != 99 || infos[0].Name != "A" || infos[0].Created.IsZero() || infos[0].Bytes == 0 {
		t.Errorf("there are %d snapshots, and the first is %+v", len(infos), infos[0])
	}
}

func TestATopicMayBeNamedLikeASnapshotsOwnEntry(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.settings["create.topics"] = "metadata.1"
	s.start("a")
	client := s.connect()
	defer client.Close()
	must.OK(s, client.ProduceSync(s.ctx, &kgo.Record{Topic: "metadata.1"}).FirstErr())
	must.OK(s, s.Snapshot(s.ctx, "s"))
	must.OK(s, s.Restore(s.ctx, "s"))
}

func TestASnapshotIsRefusedWhileATransactionIsOpen(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.start("a")
	client := s.connect(kgo.TransactionalID("x"), kgo.TransactionTimeout(10*time.Minute))
	defer client.Close()
	must.OK(s, client.BeginTransaction())
	must.OK(s, client.ProduceSync(s.ctx, kgo.StringRecord("b")).FirstErr())
	for err, patience := context.DeadlineExceeded, time.Millisecond; errors.Is(err, context.DeadlineExceeded); patience *= 2 {
		ctx, cancel := context.WithTimeout(s.ctx, patience)
		if err = s.Snapshot(ctx, "s"); !errors.Is(err, context.DeadlineExceeded) { // It may not have had its turn.
			s.refused(err, dev.ErrConflict, "partition t-0: a transaction is open")
		}
		cancel()
	}
}

func TestADamagedSnapshotCostsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.start("unmistakable")
	must.OK(s, s.Snapshot(s.ctx, "s"))
	s.send("b")
	path := filepath.Join(s.dir, "klamm.dev", "snapshot-s")
	sound, err := os.ReadFile(path)
	must.OK(s, err)
	for _, damaged := range []string{string(sound[:len(sound)/2]), strings.Replace(string(sound), "unmistakable", "Unmistakable", 1)} {
		must.OK(s, os.WriteFile(path, []byte(damaged), 0o600))
		if err := s.Restore(s.ctx, "s"); err == nil {
			t.Error("it was restored")
		}
	}
	s.holds("unmistakable b")
	must.OK(s, s.DeleteSnapshot(s.ctx, "s"))
}

// A dyingDisk stops for good after some changes of names.
type dyingDisk struct {
	*fabric.Disk
	left atomic.Int32
}

func (d *dyingDisk) step() {
	if d.left.Add(-1) < 0 {
		d.Freeze()
	}
}

func (d *dyingDisk) Rename(from, to string) error { d.step(); return d.Disk.Rename(from, to) }
func (d *dyingDisk) MkdirAll(path string) error   { d.step(); return d.Disk.MkdirAll(path) }

// restoreUntilDead does the disk work of a restore on a site that has stopped.
func (s *site) restoreUntilDead(steps int32) error {
	dying := &dyingDisk{Disk: fabric.NewDisk(true)}
	dying.left.Store(steps)
	cfg, _, err := config.NewNode(map[string]string{"log.dirs": s.dir})
	must.OK(s, err)
	folders, _, err := snapshot.Open(dying, []*config.Node{cfg}, slog.New(slog.DiscardHandler))
	must.OK(s, err)
	defer folders.Close()
	stored, err := folders.Read("s")
	must.OK(s, err)
	defer stored.Close()
	if _, err := folders.Commit(stored, snapshot.Legacy{Image: s.running.Image()}, 100); err != nil {
		return err
	}
	return folders.Exchange()
}

func TestARestoreThatIsKilledIsUndoneOrCompleted(t *testing.T) {
	t.Parallel()
	var outcomes []string
	for steps, killed := int32(0), true; killed; steps++ {
		s := newSite(t, 1)
		s.start("a")
		s.send("b")
		must.OK(s, s.Snapshot(s.ctx, "s"))
		s.send("c")
		s.stop()
		if killed = s.restoreUntilDead(steps) != nil; !killed {
			s.settings["dev.mode"] = "false"
			if err := s.tryStart("a"); err == nil || !strings.Contains(err.Error(), "start once with --dev") {
				t.Errorf("a start outside dev mode gives %v", err)
			}
			s.settings["dev.mode"] = "true"
		}
		s.start("a")
		outcomes = append(outcomes, s.records())
		s.stop()
		if left, _ := filepath.Glob(filepath.Join(s.dir, "klamm.dev", "*ing")); len(left) > 0 {
			t.Errorf("after %d steps, these are left: %q", steps, left)
		}
	}
	if !slices.Equal(slices.Compact(slices.Clone(outcomes)), []string{"a b c", "a b"}) {
		t.Errorf("the outcomes are %q", outcomes)
	}
}

func TestControlsMayBeCalledAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.settings["default.replication.factor"] = "3"
	s.start("a")
	must.OK(s, s.Snapshot(s.ctx, "s"))
	var calls sync.WaitGroup
	for _, control := range []func() error{
		func() error { return s.CrashBroker(s.ctx, 2) },
		func() error { return s.RestartBroker(s.ctx, 2) },
		func() error { return s.StopBroker(s.ctx, 2) },
		func() error { return s.Reset(s.ctx) },
		func() error { return s.Restore(s.ctx, "s") },
		func() error { return s.Snapshot(s.ctx, "s") },
		func() error { _, err := s.MoveLeader(s.ctx, "t", 0, 3); return err },
		func() error { _, err := s.Snapshots(s.ctx); s.Brokers(); return err },
	} {
		calls.Go(func() {
			if err := control(); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	s.holds("a")
}
