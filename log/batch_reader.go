package log

import (
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/klamm-broker/klamm/wire"
)

const (
	scanBufferSize = 256 << 10
	// A batch larger than this has its checksum verified before memory is set aside
	// for it, since its length may be what is damaged.
	trustedBatchSize = 4 << 20

	checksumAt     = 17
	checksummedAt  = 21
	batchMagic     = 2
	baseOffsetSize = 8
)

// batchReader walks the batches of a file. What it returns is valid until its next call.
type batchReader struct {
	file     *file
	size     int64
	position int64 // of the current batch
	next     int64
	minimum  int64 // the least offset at which the next batch may begin

	buf    []byte // read ahead, up to its capacity
	bufAt  int64
	sparse bool // batches are large and their records unwanted, so reading ahead is waste
}

func (s *segment) reader(position int64, buf []byte) batchReader {
	return batchReader{file: s.file, size: s.size, position: position, next: position, minimum: s.base, buf: buf[:0]}
}

func scanBuffer(fileSize int64) []byte { return make([]byte, min(fileSize, scanBufferSize)) }

func (r *batchReader) bytes(at int64, n int) ([]byte, error) {
	if at < r.bufAt || at+int64(n) > r.bufAt+int64(len(r.buf)) {
		if n > cap(r.buf) {
			r.buf = make([]byte, 0, n+n/4)
		}
		r.buf, r.bufAt = r.buf[:min(int64(cap(r.buf)), r.size-at)], at
		if r.sparse {
			r.buf = r.buf[:n]
		}
		if err := r.file.read(r.buf, at); err != nil {
			r.buf = r.buf[:0]
			return nil, err
		}
	}
	return r.buf[at-r.bufAt:][:n:n], nil
}

func (r *batchReader) damaged(reason string) error {
	return &damage{path: r.file.path, position: r.position, reason: reason}
}

func wellFormed(h wire.Batch) bool {
	return h.Magic() == batchMagic && h.Size() >= wire.BatchHeaderSize && h.BaseOffset() >= 0 && h.LastOffset() >= h.BaseOffset()
}

// header steps to the next batch and returns its header, or io.EOF.
func (r *batchReader) header() (wire.Batch, error) {
	r.position = r.next
	if r.position == r.size {
		return nil, io.EOF
	}
	if r.size-r.position < wire.BatchHeaderSize {
		return nil, r.damaged("the file ends inside a batch header")
	}
	data, err := r.bytes(r.position, wire.BatchHeaderSize)
	if err != nil {
		return nil, err
	}
	h := wire.Batch(data)
	switch {
	case !wellFormed(h):
		return nil, r.damaged("there is no batch header")
	case int64(h.Size()) > r.size-r.position:
		return nil, r.damaged("the file ends inside a batch")
	case h.BaseOffset() < r.minimum:
		return nil, r.damaged("the offsets go backwards")
	}
	r.next, r.minimum = r.position+int64(h.Size()), h.LastOffset()+1
	r.sparse = h.Size() > scratchSize
	return h, nil
}

// whole returns all of the current batch, with its checksum verified.
func (r *batchReader) whole() (wire.Batch, error) {
	r.sparse = false
	size := r.next - r.position
	if size > trustedBatchSize {
		if valid, err := r.checksumValid(r.position, size); err != nil {
			return nil, err
		} else if !valid {
			return nil, r.damaged("a batch fails its checksum")
		}
	}
	data, err := r.bytes(r.position, int(size))
	if err != nil {
		return nil, err
	}
	if !wire.Batch(data).ChecksumValid() {
		return nil, r.damaged("a batch fails its checksum")
	}
	return data, nil
}

// checksumValid verifies a batch of any size in little memory.
func (r *batchReader) checksumValid(at, size int64) (bool, error) {
	buf := scanBuffer(size)
	if err := r.file.read(buf[:checksummedAt], at); err != nil {
		return false, err
	}
	want, sum := binary.BigEndian.Uint32(buf[checksumAt:]), uint32(0)
	for done := int64(checksummedAt); done < size; done += int64(len(buf)) {
		buf = buf[:min(int64(len(buf)), size-done)]
		if err := r.file.read(buf, at+done); err != nil {
			return false, err
		}
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), buf)
	}
	return sum == want, nil
}

// each visits the remaining batches: whole if wanted says so, else only the header.
func (r *batchReader) each(wanted func(header wire.Batch) bool, visit func(wire.Batch) error) error {
	for r.next < r.size {
		b, err := r.header()
		if err == nil && wanted(b) {
			b, err = r.whole()
		}
		if err == nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func everyBatch(wire.Batch) bool { return true }
