package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"slices"
	"sync"

	"github.com/pierrec/lz4/v4"
)

const (
	lz4Magic           = 0x184D2204
	lz4Version1        = 0x40
	lz4Independent     = 0x20
	lz4BlockChecksums  = 0x10
	lz4ContentSize     = 0x08
	lz4ContentChecksum = 0x04
	lz4OptionalFlags   = lz4BlockChecksums | lz4ContentSize | lz4ContentChecksum
	lz4StoredBlock     = 1 << 31
)

// lz4Inflater reads the part of the LZ4 frame format that Java consumers can: one
// frame of independent blocks. The library's own reader accepts more than that, and
// copies each block.
type lz4Inflater struct {
	input    []byte
	flags    byte
	maxBlock int
	ended    bool
}

func (l *lz4Inflater) start(compressed []byte) error {
	*l = lz4Inflater{}
	if compressed == nil {
		return nil
	}
	if len(compressed) < 7 || binary.LittleEndian.Uint32(compressed) != lz4Magic {
		return errors.New("the data does not start with a frame header")
	}
	flags, blockCode := compressed[4], compressed[5]
	if flags&^lz4OptionalFlags != lz4Version1|lz4Independent {
		return errors.New("the frame must be of version 1, with independent blocks and no dictionary")
	}
	if blockCode&0x8f != 0 || blockCode>>4 < 4 {
		return errors.New("the frame has an unknown block size")
	}
	end := 6
	if flags&lz4ContentSize != 0 {
		end += 8
	}
	if len(compressed) <= end || compressed[end] != byte(xxh32(compressed[4:end])>>8) {
		return errors.New("the frame header fails its checksum")
	}
	*l = lz4Inflater{input: compressed[end+1:], flags: flags, maxBlock: 1 << (8 + 2*(blockCode>>4))}
	return nil
}

func (l *lz4Inflater) appendNext(dst []byte) ([]byte, error) {
	block, stored, err := l.nextBlock()
	if err != nil {
		return dst, err
	}
	if stored {
		return append(dst, block...), nil
	}
	// Some clients declare 4 MiB blocks for every batch, so try with less room first.
	for room := max(8*len(block), cap(dst)-len(dst), pieceSize); ; room *= 4 {
		room = min(room, l.maxBlock)
		dst = slices.Grow(dst, room)
		n, err := lz4.UncompressBlock(block, dst[len(dst):len(dst)+room])
		if err == nil {
			return dst[:len(dst)+n], nil
		}
		if room == l.maxBlock {
			return dst, err
		}
	}
}

func (l *lz4Inflater) nextBlock() (block []byte, stored bool, err error) {
	if l.ended {
		return nil, false, io.EOF
	}
	word, ok := l.word()
	size := int(word &^ lz4StoredBlock)
	if ok && size == 0 {
		l.ended = true
		// Kafka does not verify the content checksum either: the batch's CRC covers the data.
		if _, ok := l.word(); ok || l.flags&lz4ContentChecksum == 0 {
			return nil, false, io.EOF
		}
		return nil, false, io.ErrUnexpectedEOF
	}
	if !ok || size > len(l.input) {
		return nil, false, io.ErrUnexpectedEOF
	}
	if size > l.maxBlock {
		return nil, false, errors.New("a block is larger than the frame header allows")
	}
	block, l.input = l.input[:size], l.input[size:]
	if l.flags&lz4BlockChecksums != 0 {
		if sum, ok := l.word(); !ok || sum != xxh32(block) {
			return nil, false, errors.New("a block fails its checksum")
		}
	}
	return block, word&lz4StoredBlock != 0, nil
}

func (l *lz4Inflater) word() (uint32, bool) {
	if len(l.input) < 4 {
		return 0, false
	}
	word := binary.LittleEndian.Uint32(l.input)
	l.input = l.input[4:]
	return word, true
}

// xxh32 is the 32-bit xxHash with seed 0, which the lz4 library does not export.
func xxh32(data []byte) uint32 {
	var p1, p2, p3, p4, p5 uint32 = 2654435761, 2246822519, 3266489917, 668265263, 374761393
	size, h := uint32(len(data)), p5
	if len(data) >= 16 {
		lanes := [4]uint32{p1 + p2, p2, 0, -p1}
		for ; len(data) >= 16; data = data[16:] {
			for i := range lanes {
				lanes[i] = bits.RotateLeft32(lanes[i]+binary.LittleEndian.Uint32(data[4*i:])*p2, 13) * p1
			}
		}
		h = bits.RotateLeft32(lanes[0], 1) + bits.RotateLeft32(lanes[1], 7) +
			bits.RotateLeft32(lanes[2], 12) + bits.RotateLeft32(lanes[3], 18)
	}
	h += size
	for ; len(data) >= 4; data = data[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(data)*p3, 17) * p4
	}
	for _, b := range data {
		h = bits.RotateLeft32(h+uint32(b)*p5, 11) * p1
	}
	h = (h ^ h>>15) * p2
	h = (h ^ h>>13) * p3
	return h ^ h>>16
}

// Kafka's lz4 levels run from 1 to 17, and its default, 9, means the fast compressor.
// The library has that one and nine search depths.
const (
	lz4DefaultLevel = 9
	lz4Depths       = 9
)

var lz4Writers [lz4Depths + 1]sync.Pool // by depth; 0 is the fast compressor

func newLZ4Writer(out io.Writer, level int) (io.WriteCloser, error) {
	depth, compression := 0, lz4.Fast
	if level > 0 && level != lz4DefaultLevel {
		depth = min((level+1)/2, lz4Depths)
		compression = lz4.Level1 << (depth - 1)
	}
	return newPooledWriter(out, &lz4Writers[depth], func() (*lz4.Writer, error) {
		w := lz4.NewWriter(io.Discard)
		return w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.CompressionLevelOption(compression))
	})
}
