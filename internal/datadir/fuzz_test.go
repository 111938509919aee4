package datadir

import (
	"maps"
	"slices"
	"testing"

	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/must"
)

// FuzzFolder replaces any one file of a used folder. If the folder then opens, it must open
// again as the same one.
func FuzzFolder(f *testing.F) {
	for file := range uint8(5) {
		f.Add(file, uint8(0), "version=1\r\nnode.id=1\ncluster.id=abc\n", true)
		f.Add(file, uint8(12), "9", false)
	}
	f.Fuzz(func(t *testing.T, file, at uint8, patch string, cut bool) {
		fs := disktest.New()
		use(t, fs, "MkU3OEVBNTcwNTJENDM2Qk", 7, "/a")
		files := contents(t, fs, "/a")
		delete(files, "/a")
		path := slices.Sorted(maps.Keys(files))[int(file)%len(files)]
		old := files[path]
		from := int(at) % (len(old) + 1)
		if !cut {
			patch += old[min(from+len(patch), len(old)):]
		}
		write(t, fs, path, old[:from]+patch)

		s, err := Open(fs, []string{"/a"}, 1, "")
		if err != nil {
			return
		}
		id, cluster := s.ID("/a"), s.ClusterID()
		must.OK(t, s.Close(8))
		if s = open(t, fs, "/a"); s.ID("/a") != id || s.ClusterID() != cluster {
			t.Fatalf("folder %x of cluster %q became %x of %q", id, cluster, s.ID("/a"), s.ClusterID())
		}
	})
}
