package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/golang/snappy"
)

// Java clients frame snappy blocks as the xerial library does: this header, whose
// last two words are versions, then blocks that each follow a big-endian length.
// Other clients send one bare block.
const (
	xerialHeader    = "\x82SNAPPY\x00" + "\x00\x00\x00\x01" + "\x00\x00\x00\x01"
	xerialMagicSize = 8
	xerialBlockSize = 32 << 10

	// maxSnappyRatio is more than a block can reach: its best element turns 3 bytes into 64.
	maxSnappyRatio = 22
)

type snappyInflater struct {
	input  []byte
	framed bool
}

func (s *snappyInflater) start(compressed []byte) error {
	s.input, s.framed = compressed, hasXerialHeader(compressed)
	return nil
}

func hasXerialHeader(data []byte) bool {
	return len(data) >= len(xerialHeader) && bytes.HasPrefix(data, []byte(xerialHeader[:xerialMagicSize]))
}

func (s *snappyInflater) appendNext(dst []byte) ([]byte, error) {
	block, err := s.nextBlock()
	if err != nil {
		return dst, err
	}
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return dst, err
	}
	if size/maxSnappyRatio > len(block) {
		return dst, errors.New("a block claims more bytes than it can hold")
	}
	dst = slices.Grow(dst, size)
	if _, err := snappy.Decode(dst[len(dst):len(dst)+size], block); err != nil {
		return dst, err
	}
	return dst[:len(dst)+size], nil
}

func (s *snappyInflater) nextBlock() (block []byte, err error) {
	for s.framed && hasXerialHeader(s.input) { // streams may be concatenated
		s.input = s.input[len(xerialHeader):]
	}
	if len(s.input) == 0 {
		return nil, io.EOF
	}
	if !s.framed {
		block, s.input = s.input, nil
		return block, nil
	}
	if len(s.input) < 4 || uint64(binary.BigEndian.Uint32(s.input)) > uint64(len(s.input)-4) {
		return nil, io.ErrUnexpectedEOF
	}
	end := 4 + int(binary.BigEndian.Uint32(s.input))
	block, s.input = s.input[4:end], s.input[end:]
	return block, nil
}

// xerialWriter makes one block or more of each write, so its caller should buffer.
type xerialWriter struct {
	out   io.Writer
	block []byte
}

func newXerialWriter(out io.Writer) (io.WriteCloser, error) {
	_, err := io.WriteString(out, xerialHeader)
	return plainWriter{&xerialWriter{out: out}}, err
}

func (w *xerialWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, xerialBlockSize) {
		w.block = slices.Grow(w.block[:0], 4+snappy.MaxEncodedLen(len(piece)))
		size := len(snappy.Encode(w.block[4:cap(w.block)], piece))
		binary.BigEndian.PutUint32(w.block[:4], uint32(size))
		if _, err := w.out.Write(w.block[:4+size]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
