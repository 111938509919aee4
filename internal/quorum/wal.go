package quorum

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"path/filepath"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-broker/klamm/internal/disk"
)

const (
	walFolder  = "__cluster_metadata"
	walName    = "quorum.wal"
	walMagic   = "KlammWAL"
	walVersion = 1

	// The header is the magic, the version, the owner and a checksum.
	ownerStart = len(walMagic) + 4
	ownerEnd   = ownerStart + 4 + 16 + 8
	headerSize = ownerEnd + 4
	// A frame starts with its payload's length and checksum, and their seal.
	frameHeaderSize = 12
)

// owner is the member that a file belongs to.
type owner struct {
	nodeID    int32
	directory [16]byte
	salt      [8]byte
}

func (o owner) appendTo(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(o.nodeID))
	return append(append(dst, o.directory[:]...), o.salt[:]...)
}

// raftID avoids 0 and the highest numbers, which Raft reserves.
func (o owner) raftID() uint64 {
	sum := sha256.Sum256(o.appendTo(nil))
	return binary.BigEndian.Uint64(sum[:])>>1 | 1
}

// wal is the write-ahead file.
type wal struct {
	fs    disk.FS
	path  string
	owner owner
	file  disk.File // nil until the file exists
	size  int64
}

// openWAL returns the file's frames, none if there is no file yet, and the
// number of torn bytes that it cut from the end.
func openWAL(fsys disk.FS, dir string, nodeID int32, directory [16]byte) (w *wal, frames []*raftpb.Message, cut int64, err error) {
	w = &wal{fs: fsys, path: filepath.Join(dir, walFolder, walName), owner: owner{nodeID: nodeID, directory: directory}}
	data, err := disk.ReadFile(fsys, w.path)
	if errors.Is(err, fs.ErrNotExist) {
		rand.Read(w.owner.salt[:])
		return w, nil, 0, nil
	}
	if err == nil {
		err = w.readHeader(data)
	}
	if err == nil {
		frames, err = w.readFrames(data)
	}
	if err == nil {
		err = w.resume(int64(len(data)))
	}
	if err != nil {
		w.close()
		return nil, nil, 0, fmt.Errorf("open the metadata log %s: %w", w.path, err)
	}
	return w, frames, int64(len(data)) - w.size, nil
}

func (w *wal) readHeader(data []byte) error {
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(walMagic)) {
		return damagedAt(0)
	}
	if version := binary.BigEndian.Uint32(data[len(walMagic):]); version != walVersion {
		return fmt.Errorf("it has format %d, and this version of Klamm reads only format %d", version, walVersion)
	}
	if crc32.ChecksumIEEE(data[:ownerEnd]) != binary.BigEndian.Uint32(data[ownerEnd:]) {
		return damagedAt(0)
	}
	copy(w.owner.salt[:], data[ownerEnd-len(w.owner.salt):])
	if !bytes.Equal(w.owner.appendTo(nil), data[ownerStart:ownerEnd]) {
		return errors.New("it was written by another node, or in another data folder")
	}
	return nil
}

func damagedAt(offset int) error {
	return fmt.Errorf("it is damaged at byte %d and was left untouched; if the other controllers have a quorum, "+
		"move %s away and this node will copy the log from them", offset, walFolder)
}

// readFrames sets w.size to the end of the last good frame.
func (w *wal) readFrames(data []byte) ([]*raftpb.Message, error) {
	var frames []*raftpb.Message
	offset := headerSize
	for {
		payload, ok := w.payloadAt(data, offset)
		if !ok {
			break
		}
		frame := new(raftpb.Message)
		if proto.Unmarshal(payload, frame) != nil {
			return nil, damagedAt(offset)
		}
		frames = append(frames, frame)
		offset += frameHeaderSize + len(payload)
	}
	if len(frames) == 0 { // the first frame was renamed into place, so it cannot be torn
		return nil, damagedAt(offset)
	}
	for later := offset + 1; later < len(data); later++ {
		if w.isSealedAt(data, later) {
			return nil, damagedAt(offset)
		}
	}
	w.size = int64(offset)
	return frames, nil
}

func (w *wal) payloadAt(data []byte, offset int) ([]byte, bool) {
	if !w.isSealedAt(data, offset) {
		return nil, false
	}
	length, rest := binary.BigEndian.Uint32(data[offset:]), data[offset+frameHeaderSize:]
	if uint64(length) > uint64(len(rest)) {
		return nil, false
	}
	return rest[:length], crc32.ChecksumIEEE(rest[:length]) == binary.BigEndian.Uint32(data[offset+4:])
}

// isSealedAt reports whether a frame's header starts at offset. No frame is
// empty, so a run of zeros never passes.
func (w *wal) isSealedAt(data []byte, offset int) bool {
	header := data[offset:]
	return len(header) >= frameHeaderSize && binary.BigEndian.Uint32(header) != 0 &&
		w.seal(int64(offset), header[:8]) == binary.BigEndian.Uint32(header[8:])
}

// seal ties a frame's header to its place in this file, so that no payload can
// pass for a frame.
func (w *wal) seal(offset int64, lengthAndSum []byte) uint32 {
	input := make([]byte, 0, 24)
	input = binary.BigEndian.AppendUint64(append(input, w.owner.salt[:]...), uint64(offset))
	return crc32.ChecksumIEEE(append(input, lengthAndSum...))
}

// resume cuts a torn tail, and syncs what a killed process may have left unsynced.
func (w *wal) resume(found int64) (err error) {
	if w.file, err = w.fs.Open(w.path); err != nil {
		return err
	}
	if found > w.size {
		if err := w.file.Truncate(w.size); err != nil {
			return err
		}
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	return w.fs.SyncDir(filepath.Dir(w.path))
}

// appendFrame adds a frame to dst, which will be written at start.
func (w *wal) appendFrame(dst []byte, start int64, frame *raftpb.Message) ([]byte, error) {
	at := len(dst)
	dst, err := proto.MarshalOptions{}.MarshalAppend(append(dst, make([]byte, frameHeaderSize)...), frame)
	if err != nil {
		return nil, err
	}
	header, payload := dst[at:], dst[at+frameHeaderSize:]
	if uint64(len(payload)) > math.MaxUint32 {
		return nil, fmt.Errorf("%d bytes do not fit in one frame", len(payload))
	}
	binary.BigEndian.PutUint32(header, uint32(len(payload)))
	binary.BigEndian.PutUint32(header[4:], crc32.ChecksumIEEE(payload))
	binary.BigEndian.PutUint32(header[8:], w.seal(start+int64(at), header[:8]))
	return dst, nil
}

// append durably adds a frame.
func (w *wal) append(frame *raftpb.Message) error {
	data, err := w.appendFrame(nil, w.size, frame)
	if err != nil {
		return err
	}
	if _, err := w.file.WriteAt(data, w.size); err != nil {
		return err
	}
	w.size += int64(len(data))
	return w.file.Sync()
}

// replace durably makes frame the file's only one.
func (w *wal) replace(frame *raftpb.Message) error {
	data := w.owner.appendTo(binary.BigEndian.AppendUint32([]byte(walMagic), walVersion))
	data, err := w.appendFrame(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0, frame)
	if err != nil {
		return err
	}
	if w.file == nil {
		// The folder may be left from a run that died before it synced the name.
		folder := filepath.Dir(w.path)
		if err := w.fs.MkdirPrivate(folder); err != nil {
			return err
		}
		if err := w.fs.SyncDir(filepath.Dir(folder)); err != nil {
			return err
		}
	}
	w.close()
	if err := disk.WriteAtomic(w.fs, w.path, data); err != nil {
		return err
	}
	w.size = int64(len(data))
	w.file, err = w.fs.Open(w.path)
	return err
}

// close has no error to report: all that was written has been synced.
func (w *wal) close() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}
