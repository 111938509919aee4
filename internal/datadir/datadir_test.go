package datadir

import (
	"encoding/base64"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
)

func open(t *testing.T, fs disk.FS, paths ...string) *Set {
	t.Helper()
	s, err := Open(fs, paths, 1, "")
	must.OK(t, err)
	return s
}

// use leaves the folders as a run of node 1 in a cluster does.
func use(t *testing.T, fs disk.FS, clusterID string, cleanEpoch int64, paths ...string) {
	t.Helper()
	s := open(t, fs, paths...)
	must.OK(t, s.SetClusterID(clusterID))
	must.OK(t, s.Close(cleanEpoch))
}

func write(t *testing.T, fs disk.FS, path, content string) {
	t.Helper()
	must.OK(t, fs.MkdirAll(filepath.Dir(path)))
	must.OK(t, disk.WriteAtomic(fs, path, []byte(content)))
}

func contents(t *testing.T, fs disk.FS, dir string) map[string]string {
	t.Helper()
	all := map[string]string{dir: ""}
	entries, err := fs.ReadDir(dir)
	must.OK(t, err)
	for _, e := range entries {
		path := filepath.Join(dir, e.Name)
		if e.IsDir {
			maps.Copy(all, contents(t, fs, path))
			continue
		}
		data, err := disk.ReadFile(fs, path)
		must.OK(t, err)
		all[path] = string(data)
	}
	return all
}

func TestAFolderKeepsItsIdentityAndIsLockedWhileOpen(t *testing.T) {
	a, b := filepath.Join(t.TempDir(), "données", "a"), t.TempDir()
	s := open(t, disk.OS(), a, b, a+string(os.PathSeparator))
	id := s.ID(a)
	if id == [16]byte{} || id == s.ID(b) || s.ClusterID() != "" || s.CleanEpoch() != -1 {
		t.Fatalf("got ids %x and %x, cluster %q, epoch %d", id, s.ID(b), s.ClusterID(), s.CleanEpoch())
	}
	if _, err := Open(disk.OS(), []string{b}, 1, ""); !errors.Is(err, disk.ErrLocked) {
		t.Fatalf("a second Open gave %v", err)
	}
	must.OK(t, s.SetClusterID("one"))
	must.OK(t, s.Close(0))

	s = open(t, disk.OS(), b, a)
	defer s.Close(-1)
	if s.ID(a) != id || s.ClusterID() != "one" || s.CleanEpoch() != 0 {
		t.Errorf("got id %x, cluster %q, epoch %d", s.ID(a), s.ClusterID(), s.CleanEpoch())
	}
	if err := s.SetClusterID("two"); err == nil || !strings.Contains(err.Error(), `cluster "one"`) {
		t.Errorf("another cluster id gave %v", err)
	}
}

// Every later release must read these bytes, so this test is never made to fit the code.
func TestAFolderKeepsItsFormat(t *testing.T) {
	stored := map[string]string{
		"klamm.identity":   "format=1\nnode.id=1\nfolder.id=-wAAAAAAAAAAAAAAAAAAAQ\ncluster.id=one\n",
		"klamm.placements": "0000000000000000042\n",
		"clean-shutdown":   "7\n",
	}
	fs := disktest.New()
	for name, content := range stored {
		write(t, fs, "/a/"+name, content)
	}
	s := open(t, fs, "/a")
	if s.ID("/a") != [16]byte{0xfb, 15: 1} || s.ClusterID() != "one" || s.Placements() != 42 || s.CleanEpoch() != 7 {
		t.Errorf("got id %x, cluster %q, %d placements, epoch %d", s.ID("/a"), s.ClusterID(), s.Placements(), s.CleanEpoch())
	}
	must.OK(t, s.SetPlacements(42))
	must.OK(t, s.Close(7))
	written := contents(t, fs, "/a")
	written[filepath.Join("/a", identityFile)] = string(s.folders[0].identity.encode()) // Open does not write it again.
	for name, want := range stored {
		if got := written[filepath.Join("/a", name)]; got != want {
			t.Errorf("%s is written as %q, want %q", name, got, want)
		}
	}
}

func TestAForeignFolderStopsTheStartAndNothingIsTouched(t *testing.T) {
	for want, prepare := range map[string]func(*testing.T, disk.FS){
		"is locked":          func(t *testing.T, fs disk.FS) { open(t, fs, "/x/bad-1") },
		"is Apache Kafka's":  func(t *testing.T, fs disk.FS) { write(t, fs, "/x/bad-1/meta.properties", "version=1") },
		"from a newer Klamm": func(t *testing.T, fs disk.FS) { write(t, fs, "/x/bad-1/"+identityFile, "format=2\n") },
		"has a damaged": func(t *testing.T, fs disk.FS) {
			write(t, fs, "/x/bad-1/"+identityFile, "format=1\nnode.id=x\nfolder.id=y\n")
		},
		"belongs to node 2": func(t *testing.T, fs disk.FS) {
			write(t, fs, "/x/bad-1/"+identityFile, string(identity{nodeID: 2}.encode()))
		},
		`belongs to cluster "two"`:     func(t *testing.T, fs disk.FS) { use(t, fs, "two", -1, "/x/bad-1") },
		`partition folder "orders-0"`:  func(t *testing.T, fs disk.FS) { write(t, fs, "/x/bad-1/orders-0/0.log", "") },
		"a broker in a larger cluster": func(t *testing.T, fs disk.FS) { use(t, fs, "one", -1, "/x/bad-1/broker-1") },
		"a node's data folder already": func(t *testing.T, fs disk.FS) { use(t, fs, "one", -1, "/x") },
		"as a link or a copy": func(t *testing.T, fs disk.FS) {
			data, err := disk.ReadFile(fs, "/used/"+identityFile)
			must.OK(t, err)
			write(t, fs, "/x/bad-1/"+identityFile, string(data))
		},
	} {
		t.Run(want, func(t *testing.T) {
			fs := disktest.New()
			use(t, fs, "one", 7, "/used")
			must.OK(t, fs.MkdirAll("/empty"))
			prepare(t, fs)
			before := contents(t, fs, "/")
			_, err := Open(fs, []string{"/new", "/empty", "/used", "/x/bad-1"}, 1, "")
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bad-1") || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v", err)
			}
			if after := contents(t, fs, "/"); !maps.Equal(before, after) {
				t.Errorf("the disk went from %q to %q", before, after)
			}
			open(t, fs, "/used") // It must have been unlocked.
		})
	}
}

func TestKafkasToolsFindTheFolderIDUntilKafkaTakesTheFolder(t *testing.T) {
	fs := disktest.New()
	use(t, fs, "one", -1, "/a")
	for _, torn := range []string{"", "# Wri\x00\x00", kafkaHeading + "\nversion"} {
		write(t, fs, "/a/"+kafkaFile, torn)
		s := open(t, fs, "/a")
		id := s.ID("/a")
		must.OK(t, s.Close(-1))
		want := "\ndirectory.id=" + base64.RawURLEncoding.EncodeToString(id[:]) + "\n"
		if got := contents(t, fs, "/a")[filepath.Join("/a", kafkaFile)]; !strings.Contains(got, want) {
			t.Errorf("%q became %q", torn, got)
		}
	}
	write(t, fs, "/a/"+kafkaFile, "#\nversion=1\nnode.id=1\n")
	if _, err := Open(fs, []string{"/a"}, 1, ""); err == nil || !strings.Contains(err.Error(), "Apache Kafka's") {
		t.Errorf("got %v", err)
	}
}

func TestAConfiguredClusterIDIsCheckedButStoredOnlyOnceConfirmed(t *testing.T) {
	fs := disktest.New()
	s, err := Open(fs, []string{"/a"}, 1, "mistyped")
	must.OK(t, err)
	if s.ClusterID() != "mistyped" || s.SetClusterID("one") == nil {
		t.Error("the configured id was not held to")
	}
	must.OK(t, s.Close(-1))
	use(t, fs, "one", -1, "/a")
	if _, err := Open(fs, []string{"/a"}, 1, "mistyped"); err == nil {
		t.Error("another cluster's folder was opened")
	}
}

func TestTheCleanMarkCountsOnceAndOnlyIfEveryFolderHasIt(t *testing.T) {
	for name, c := range map[string]struct {
		after func(*disktest.FS) *disktest.FS
		want  int64
	}{
		"power cut after the stop":  {func(fs *disktest.FS) *disktest.FS { return fs.Crash(0) }, 17},
		"power cut in the next run": {func(fs *disktest.FS) *disktest.FS { open(t, fs, "/a", "/b"); return fs.Crash(0) }, -1},
		"a wiped folder":            {func(fs *disktest.FS) *disktest.FS { must.OK(t, fs.RemoveAll("/b")); return fs }, -1},
		"a run without one folder":  {func(fs *disktest.FS) *disktest.FS { use(t, fs, "one", 18, "/a"); return fs }, -1},
		"marks cut short": {func(fs *disktest.FS) *disktest.FS {
			write(t, fs, "/a/"+cleanFile, "1")
			write(t, fs, "/b/"+cleanFile, "1")
			return fs
		}, -1},
	} {
		fs := disktest.New()
		use(t, fs, "one", 17, "/a", "/b")
		if got := open(t, c.after(fs), "/a", "/b").CleanEpoch(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestAnUnreadableFolderFailsAloneUnlessItIsTheLast(t *testing.T) {
	fs := disktest.New()
	use(t, fs, "one", 7, "/a", "/b")
	fs.SetFault(func(_ disktest.Op, path string) error {
		if strings.HasPrefix(filepath.ToSlash(path), "/a") {
			return syscall.EIO
		}
		return nil
	})
	s := open(t, fs, "/a", "/b")
	if !errors.Is(s.Failed("/a"), syscall.EIO) || s.Failed("/b") != nil || s.ID("/a") != [16]byte{} || s.CleanEpoch() != -1 {
		t.Errorf("got failures %v and %v, epoch %d", s.Failed("/a"), s.Failed("/b"), s.CleanEpoch())
	}
	must.OK(t, s.SetClusterID("one"))
	must.OK(t, s.Close(8))
	if _, err := Open(fs, []string{"/a"}, 1, ""); !errors.Is(err, syscall.EIO) {
		t.Errorf("with no folder left, got %v", err)
	}
}

func TestAPowerCutAtAnyStepKeepsWhatWasConfirmed(t *testing.T) {
	paths := []string{"/x/a", "/x/b"}
	for step, finished := 1, false; !finished; step++ {
		fs := disktest.New()
		fs.CutPowerAt(step)
		var id [16]byte
		var tied bool
		if s, err := Open(fs, paths, 1, ""); err == nil && !fs.PowerIsCut() {
			id = s.ID(paths[1])
			tied = s.SetClusterID("one") == nil
			finished = tied && s.Close(7) == nil && !fs.PowerIsCut()
		}
		for seed := range uint64(100) {
			s := open(t, fs.Crash(seed), paths...)
			lostID := id != [16]byte{} && s.ID(paths[1]) != id
			if lostID || (tied || s.ClusterID() != "") && s.ClusterID() != "one" || finished && s.CleanEpoch() != 7 {
				t.Fatalf("step %d, seed %d: id lost: %v, cluster %q, epoch %d", step, seed, lostID, s.ClusterID(), s.CleanEpoch())
			}
			must.OK(t, s.SetClusterID("one"))
		}
	}
}

func TestAStartSpendsFewSyncs(t *testing.T) {
	fs := disktest.New()
	for _, want := range []int{4, 1} { // a fresh start, then a clean restart
		before := fs.Stats().Syncs
		s := open(t, fs, "/a")
		must.OK(t, s.SetClusterID("one"))
		if got := fs.Stats().Syncs - before; got != want {
			t.Errorf("got %d syncs, want %d", got, want)
		}
		must.OK(t, s.Close(1))
	}
}
