package quorum

import (
	"encoding/hex"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
)

// Data folders hold such bytes, so they must stay readable: a snapshot, an
// entry, a change of the members and a closing frame.
const storedLog = "4b6c616d6d57414c000000010000000101000000000000000000000000000000ae4485570c81fdae93601b9f0000005ed7729e72" +
	"24312bf520023a041002180240024a480a320a31b545b30101fb000000010a31b545b30101fb0000000101000000000000000000" +
	"00000000000004613a3101666972737412120a0c08fb838498dba8ed980a28001001180168fb838498dba8ed980a0000001ce7ed" +
	"3b248c54d1de20023a0c1002180322067365636f6e64400368fb838498dba8ed980a00000063478cd794f32b310520023a530802" +
	"10021804224b1204080310071a43000000020a31b545b30101fb000000010100000000000000000000000000000004613a310100" +
	"0000000000000700000002020000000000000000000000000000000100400468fb838498dba8ed980a0000000ef4ff644e7ecd66" +
	"f02002400468fb838498dba8ed980a"

func TestAStoredLogStaysReadable(t *testing.T) {
	data, err := hex.DecodeString(storedLog)
	must.OK(t, err)
	fs := newDisk(t)
	must.OK(t, disk.MakeDir(fs, filepath.Dir(walPath)))
	must.OK(t, disk.WriteAtomic(fs, walPath, data))

	const id = 734567525198660091
	members := []peer.Member{
		{ID: id, NodeID: 1, Directory: [16]byte{1}, Addr: "a:1", Voter: true},
		{ID: 7, NodeID: 2, Directory: [16]byte{2}},
	}
	r := mustOpenAlone(t, fs)
	if s := r.state(); r.Self().ID != id || s.Founder != id || !slices.Equal(s.Members, members) || !slices.Equal(r.log(), []string{"first", "second"}) {
		t.Errorf("member %d has the status %+v and the log %q", r.Self().ID, s, r.log())
	}
}
