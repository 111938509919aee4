//go:build unix

package quorum

import (
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/must"
)

// The metadata holds SCRAM keys, and the passwords among the dynamic settings.
func TestOtherUsersCannotReadTheLog(t *testing.T) {
	w, _, _, err := openWAL(disk.OS(), t.TempDir(), 1, [16]byte{})
	must.OK(t, err)
	defer w.close()
	must.OK(t, w.replace(new(raftpb.Message)))
	info, err := os.Stat(filepath.Dir(w.path))
	must.OK(t, err)
	if mode := info.Mode().Perm(); mode != 0o700 {
		t.Errorf("the folder has mode %o", mode)
	}
}
