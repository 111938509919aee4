package log

import (
	"bytes"
	"fmt"

	"github.com/klamm-broker/klamm/wire"
)

const (
	sectorSize    = 512
	damagedSuffix = ".damaged"
)

// cutTail ends the log where replay of segment i stopped, if a crash explains
// what it found there. Otherwise it returns the damage and changes no batch.
func (d *loader) cutTail(i int, found *damage) error {
	s := d.segments[i]
	shortened := d.shrunk && i == len(d.segments)-1
	if !shortened && (point{s.base, s.size}).before(d.recoveryPoint) {
		return found
	}
	r := s.reader(s.size, scanBuffer(d.sizes[i]))
	r.size = d.sizes[i]
	if torn, err := r.torn(s.end, i+1 < len(d.segments), shortened); err != nil {
		return err
	} else if !torn {
		return found
	}
	if d.shrunk {
		d.reportShrunk()
		if err := d.keepAside(s, d.sizes[i]); err != nil {
			return err
		}
	}
	lost := -s.size
	for _, size := range d.sizes[i:] {
		lost += size
	}
	d.logger().Warn("cut off the end of a log, which a crash left unfinished", "offset", s.end, "bytes", lost, "found", found)
	if err := d.removeAfter(i); err != nil {
		return err
	}
	return s.file.cut(s.size)
}

func (d *loader) reportShrunk() {
	d.logger().Error("a log is shorter than it was when last synced; records are lost", "folder", d.path, "end", d.end())
}

// keepAside durably saves the bytes that are about to be cut, since they had been synced.
func (d *loader) keepAside(s *segment, size int64) error {
	path := segmentPath(d.path, s.base, fmt.Sprintf("-%d%s", s.size, damagedSuffix))
	if err := s.file.copyAs(path, s.size, size); err != nil {
		return err
	}
	return d.syncFolder(direct)
}

// torn judges the bytes at the reader's position, where a batch at offset end or
// above should be. A crash leaves a file cut short, or sectors that end in zeros;
// any other flaw with sound batches after it is damage.
func (r *batchReader) torn(end int64, segmentsFollow, wasSynced bool) (bool, error) {
	if r.size-r.position < wire.BatchHeaderSize {
		return true, nil
	}
	data, err := r.bytes(r.position, wire.BatchHeaderSize)
	if err != nil {
		return false, err
	}
	h := wire.Batch(bytes.Clone(data))
	cutShort := wellFormed(h) && int64(h.Size()) > r.size-r.position
	resumesAt, err := r.nextSound(func(next wire.Batch, at int64) bool {
		if cutShort { // Records may hold anything, batches too; but the length may be what is damaged.
			return next.BaseOffset() == h.LastOffset()+1
		}
		return next.BaseOffset() > end || at == r.position
	})
	switch {
	case err != nil:
		return false, err
	case resumesAt == r.size && (cutShort || !segmentsFollow):
		return true, nil
	case wasSynced:
		return false, nil
	case resumesAt == r.position: // Only the offset is wrong, which the checksum does not cover.
		resumesAt += baseOffsetSize
	}
	return r.hasBlankSector(resumesAt, h.BaseOffset() >= end)
}

// nextSound returns the position of the first batch with a valid checksum that
// fits, or the size of the file.
func (r *batchReader) nextSound(fits func(header wire.Batch, at int64) bool) (int64, error) {
	for at := r.position; at+wire.BatchHeaderSize <= r.size; at++ {
		data, err := r.bytes(at, wire.BatchHeaderSize)
		if err != nil {
			return 0, err
		}
		if h := wire.Batch(data); wellFormed(h) && int64(h.Size()) <= r.size-at && fits(h, at) {
			if valid, err := r.checksumValid(at, int64(h.Size())); valid || err != nil {
				return at, err
			}
		}
	}
	return r.size, nil
}

// hasBlankSector reports whether, before a position, some sector is zeros from its
// start or the reader's position to its end or the file's.
func (r *batchReader) hasBlankSector(before int64, offsetIntact bool) (bool, error) {
	for from := r.position; from < before; {
		to := min(from-from%sectorSize+sectorSize, r.size)
		data, err := r.bytes(from, int(to-from))
		if err != nil {
			return false, err
		}
		leadingZeros := offsetIntact && to <= r.position+baseOffsetSize // of the offset itself
		if !leadingZeros && len(bytes.TrimLeft(data, "\x00")) == 0 {
			return true, nil
		}
		from = to
	}
	return false, nil
}
