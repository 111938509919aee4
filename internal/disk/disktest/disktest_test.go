package disktest_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestBehavesLikeTheOperatingSystem(t *testing.T) {
	for name, fsys := range map[string]disk.FS{"os": disk.OS(), "memory": disktest.New()} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			path := filepath.Join(dir, "file")
			if _, err := fsys.Create(path); !errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("Create in a missing folder: %v", err)
			}
			must.OK(t, disk.MakeDir(fsys, dir))
			must.OK(t, disk.WriteAtomic(fsys, path, []byte("old")))
			old, err := fsys.Open(path)
			must.OK(t, err)
			defer old.Close()
			must.OK(t, disk.WriteAtomic(fsys, path, []byte("newer")))

			buf := make([]byte, 5)
			if n, err := old.ReadAt(buf, 0); string(buf[:n]) != "old" || !errors.Is(err, io.EOF) {
				t.Errorf("a replaced file reads %q, %v", buf[:n], err)
			}
			if got, err := disk.ReadFile(fsys, path); string(got) != "newer" || err != nil {
				t.Errorf("its replacement reads %q, %v", got, err)
			}

			lock, err := fsys.Lock(filepath.Join(dir, ".lock"))
			must.OK(t, err)
			if _, err := fsys.Lock(filepath.Join(dir, ".lock")); !errors.Is(err, disk.ErrLocked) {
				t.Errorf("second Lock: %v", err)
			}
			must.OK(t, lock.Close())
			if got, _ := fsys.ReadDir(dir); !slices.Equal(got, []disk.Entry{{Name: ".lock"}, {Name: "file"}}) {
				t.Errorf("ReadDir: %v", got)
			}
			if usage, err := fsys.Usage(dir); err != nil || usage.UsableBytes <= 0 || usage.UsableBytes > usage.TotalBytes {
				t.Errorf("Usage: %+v, %v", usage, err)
			}
			must.OK(t, fsys.RemoveAll(dir))
			if _, err := fsys.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("Stat after RemoveAll: %v", err)
			}
		})
	}
}

func TestWriteAtomicSurvivesAPowerCutAtEveryStep(t *testing.T) {
	old, fresh := bytes.Repeat([]byte("o"), 2000), bytes.Repeat([]byte("n"), 3000)
	for n, done := 1, false; !done; n++ {
		fsys := disktest.New()
		must.OK(t, disk.MakeDir(fsys, "/a/b"))
		must.OK(t, disk.WriteAtomic(fsys, "/a/b/file", old))
		fsys.CutPowerAt(n)
		done = disk.WriteAtomic(fsys, "/a/b/file", fresh) == nil
		for seed := range uint64(20) {
			got, err := disk.ReadFile(fsys.Crash(seed), "/a/b/file")
			if err != nil || !bytes.Equal(got, fresh) && (done || !bytes.Equal(got, old)) {
				t.Fatalf("cut at %d, seed %d: %d bytes, %v", n, seed, len(got), err)
			}
		}
	}
}

func TestCrashLosesAndTearsWhatWasNotSynced(t *testing.T) {
	fsys := disktest.New()
	data := bytes.Repeat([]byte("x"), 4096)
	f, err := fsys.Create("/file")
	must.OK(t, err)
	_, err = f.WriteAt(data, 0)
	must.OK(t, err)

	killed := fsys.Kill()
	if got, _ := disk.ReadFile(killed, "/file"); !bytes.Equal(got, data) {
		t.Error("Kill lost data")
	}
	outcomes := map[string]bool{}
	for seed := range uint64(100) {
		switch got, err := disk.ReadFile(killed.Crash(seed), "/file"); {
		case err != nil:
			outcomes["missing"] = true
		case bytes.Contains(got, []byte("\x00x")):
			outcomes["with a hole"] = true
		case len(got) < len(data):
			outcomes["short"] = true
		case bytes.Equal(got, data):
			outcomes["whole"] = true
		}
	}
	if len(outcomes) != 4 {
		t.Errorf("only saw %v", outcomes)
	}
}

func TestRetryingAFailedSyncSavesNothing(t *testing.T) {
	fsys := disktest.New()
	f, err := fsys.Create("/file")
	must.OK(t, err)
	must.OK(t, fsys.SyncDir("/"))
	_, err = f.WriteAt([]byte("data"), 0)
	must.OK(t, err)
	fsys.FailAt(1, syscall.EIO)
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Sync: %v", err)
	}
	must.OK(t, f.Sync())
	if got, err := disk.ReadFile(fsys.Crash(1), "/file"); len(got) != 0 || err != nil {
		t.Errorf("after a crash: %q, %v", got, err)
	}
}

func TestRunsOutOfRoomAndOfFiles(t *testing.T) {
	fsys := disktest.New()
	fsys.SetCapacity(3)
	fsys.SetFileLimit(1)
	f, err := fsys.Create("/file")
	must.OK(t, err)
	if n, err := f.WriteAt([]byte("data"), 0); n != 3 || !disk.IsFull(err) {
		t.Errorf("WriteAt: %d, %v", n, err)
	}
	if _, err := fsys.Open("/file"); !disk.IsExhausted(err) {
		t.Errorf("Open: %v", err)
	}
}
