package quorum

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestLoneVoterLeadsAfterThreeSyncsAndCommitsWithOne(t *testing.T) {
	fs := newDisk(t)
	before := fs.Stats().Syncs
	r := mustOpenAlone(t, fs)
	if syncs := fs.Stats().Syncs - before; !r.state().Leading || syncs != 3 {
		t.Fatalf("status %+v after %d syncs", r.state(), syncs)
	}
	must.OK(t, r.say("a"))
	must.OK(t, r.Confirm(t.Context(), r.state().Term))
	if syncs := fs.Stats().Syncs - before; syncs != 4 {
		t.Fatalf("%d syncs", syncs)
	}
}

// work commits words, past several snapshots, until one fails.
func work(fs *disktest.FS, prefix string, count int) (acked []string) {
	r, err := openAlone(fs)
	if err != nil {
		return nil
	}
	defer r.Close()
	for i := range count {
		word := fmt.Sprintf("%s%d", prefix, i)
		if i%4 == 3 {
			word += strings.Repeat("x", 1500) // spans sectors
		}
		if r.say(word) != nil {
			break
		}
		acked = append(acked, word)
	}
	return acked
}

func expectKept(t *testing.T, fs *disktest.FS, acked []string, when string) []string {
	t.Helper()
	r, err := openAlone(fs)
	if err != nil {
		t.Fatalf("%s: %v", when, err)
	}
	defer r.Close()
	got := r.log()
	if len(got) < len(acked) || len(got) > len(acked)+1 || !slices.Equal(got[:len(acked)], acked) {
		t.Fatalf("%s: acknowledged %.8q, recovered %.8q", when, acked, got)
	}
	return got
}

func TestNoFailedWriteOrPowerCutLosesAnAcknowledgedEntry(t *testing.T) {
	whole := newDisk(t)
	before := whole.Changes()
	work(whole, "a", 10)
	for at := 1; at <= whole.Changes()-before; at++ {
		for seed := range uint64(6) {
			fs := newDisk(t)
			if seed%2 == 0 {
				fs.CutPowerAt(at)
			} else {
				fs.FailAt(at, syscall.EIO)
			}
			acked := work(fs, "a", 10)
			expectKept(t, fs.Crash(seed), acked, fmt.Sprintf("change %d, seed %d", at, seed))
		}
	}
}

func TestWhatAKilledProcessLeftUnsyncedIsSyncedBeforeUse(t *testing.T) {
	for at := 1; at < 30; at++ {
		for seed := range uint64(3) {
			fs := newDisk(t)
			fs.CutPowerAt(at)
			acked := work(fs, "a", 10)
			fs = fs.Kill()
			when := fmt.Sprintf("change %d, seed %d", at, seed)
			seen := expectKept(t, fs, acked, when)
			expectKept(t, fs.Crash(seed), seen, when)
		}
	}
}

func TestFullDiskStopsTheNodeWithAStorageError(t *testing.T) {
	fs := newDisk(t)
	r := mustOpenAlone(t, fs)
	must.OK(t, r.say("kept"))
	fs.SetCapacity(fs.Used() + 10)
	for range 2 {
		if err := r.say("refused"); !errors.Is(err, kerr.KafkaStorageError) || !errors.Is(r.failed(), kerr.KafkaStorageError) {
			t.Fatalf("got %v, reported %v", err, r.failed())
		}
	}
	if r.Close() == nil || !slices.Equal(r.log(), []string{"kept"}) {
		t.Fatalf("a clean close, or the log %q", r.log())
	}
	fs.SetCapacity(-1)
	if got := mustOpenAlone(t, fs).log(); !slices.Equal(got, []string{"kept"}) {
		t.Fatalf("recovered %q", got)
	}
}

func TestDamageStopsTheStartAndKeepsTheBytes(t *testing.T) {
	fs := newDisk(t)
	r := mustOpenAlone(t, fs)
	must.OK(t, r.say("a"))
	must.OK(t, r.say("b"))
	entriesEnd, err := fs.Stat(walPath)
	must.OK(t, err)
	must.OK(t, r.Close())
	good, err := disk.ReadFile(fs, walPath)
	must.OK(t, err)

	for at := range good {
		damaged := bytes.Clone(good)
		damaged[at] ^= 0x10
		must.OK(t, disk.WriteAtomic(fs, walPath, damaged))
		if int64(at) >= entriesEnd.Size { // the closing frame holds nothing
			expectKept(t, fs, []string{"a", "b"}, fmt.Sprint("byte ", at))
			continue
		}
		if _, err := openAlone(fs); err == nil || !strings.Contains(err.Error(), walPath) {
			t.Fatalf("byte %d: %v", at, err)
		}
		if left, _ := disk.ReadFile(fs, walPath); !bytes.Equal(left, damaged) {
			t.Fatalf("byte %d: the file was changed", at)
		}
	}
}

func TestLogOfAnotherNodeIsRefused(t *testing.T) {
	fs := newDisk(t)
	work(fs, "a", 1)
	if _, err := Open((&replica{id: 2, fs: fs}).options()); err == nil || !strings.Contains(err.Error(), "another node") {
		t.Fatal(err)
	}
}

func TestRaftIDLastsExactlyAsLongAsTheLog(t *testing.T) {
	fs := newDisk(t)
	id := func() uint64 {
		r := mustOpenAlone(t, fs)
		must.OK(t, r.Close())
		return r.Self().ID
	}
	first := id()
	if id() != first {
		t.Fatal("the id changed with a restart")
	}
	must.OK(t, fs.Remove(walPath))
	if id() == first {
		t.Fatal("the id outlived the log")
	}
}

func TestSnapshotsBoundTheFileAndTheEntriesInMemory(t *testing.T) {
	fs := newDisk(t)
	r := mustOpenAlone(t, fs)
	for range 500 {
		must.OK(t, r.say("          "))
	}
	must.OK(t, r.say("last"))
	const last = 503
	if _, kept := r.Committed(2, last, 1000); kept || fs.Used() > 1000 {
		t.Fatalf("old entries kept: %v; %d bytes on disk", kept, fs.Used())
	}
	if entries, kept := r.Committed(last-1, last, 1000); !kept || len(entries) != 1 || string(entries[0]) != "last" {
		t.Fatalf("got %q, %v", entries, kept)
	}
}
