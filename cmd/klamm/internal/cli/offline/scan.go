package offline

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"slices"

	"github.com/klamm-broker/klamm/wire"
)

const (
	checksumAt, checkedFrom = 17, 21 // in a batch
	// trustedBytes is the largest batch that is held in memory before its checksum has been tried.
	trustedBytes = 8 << 20
)

// damage says where a file is wrong, and how.
type damage struct {
	File     string `json:"file"`
	Position int64  `json:"position"`
	Problem  string `json:"problem"`
}

func (d damage) String() string { return fmt.Sprintf("%s, byte %d: %s", d.File, d.Position, d.Problem) }

// scanner reads a segment's sound batches, and finds the next one after damage.
type scanner struct {
	segment
	file   *os.File
	size   int64
	next   int64 // the offset after the last sound batch
	buffer []byte
	report func(damage)
}

// scan calls visit for each sound batch, which lasts until the next. It returns the offset after the last.
func (s segment) scan(ctx context.Context, report func(damage), visit func(position int64, b wire.Batch) error) (int64, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	r := scanner{segment: s, file: file, size: info.Size(), next: max(0, s.base), report: report}
	for position := int64(0); position < r.size && err == nil; err = cmp.Or(err, ctx.Err()) {
		position, err = r.step(ctx, position, visit)
	}
	return r.next, err
}

func (r *scanner) step(ctx context.Context, position int64, visit func(int64, wire.Batch) error) (int64, error) {
	b, problem, err := r.batchAt(position)
	if err != nil {
		return 0, err
	}
	if problem != "" {
		return r.skip(ctx, position, problem)
	}
	// No checksum covers the base offset.
	if b.BaseOffset() < r.next {
		r.report(damage{r.path, position, fmt.Sprintf("the batch starts at offset %d, below %d, which the batch before it or the file's name gives", b.BaseOffset(), r.next)})
	} else if r.base >= 0 && b.LastOffset()-r.base > math.MaxInt32 {
		r.report(damage{r.path, position, fmt.Sprintf("the batch starts at offset %d, too far from the file's name", b.BaseOffset())})
		return position + int64(len(b)), nil
	}
	r.next = b.LastOffset() + 1
	return position + int64(len(b)), visit(position, b)
}

// batchAt gives a batch whose checksum matches, or else what is wrong there.
func (r *scanner) batchAt(position int64) (b wire.Batch, problem string, err error) {
	left := r.size - position
	if left < wire.BatchHeaderSize {
		return nil, fmt.Sprintf("the file ends %d bytes into a batch's header", left), nil
	}
	if b, err = r.read(position, wire.BatchHeaderSize); err != nil {
		return nil, "", err
	}
	size, stored := int64(b.Size()), binary.BigEndian.Uint32(b[checksumAt:])
	switch {
	case !slices.ContainsFunc(b, func(c byte) bool { return c != 0 }):
		return nil, "there are zeros where a batch should start", nil
	case size >= checkedFrom && size <= left && (b.Magic() == 0 || b.Magic() == 1):
		return nil, fmt.Sprintf("the magic byte is %d: damage, or a format from before Kafka 0.11, which is not read", b.Magic()), nil
	case b.Magic() != 2:
		return nil, fmt.Sprintf("no batch starts here: the magic byte is %d, not 2", b.Magic()), nil
	case size < wire.BatchHeaderSize:
		return nil, fmt.Sprintf("the batch at offset %d claims the impossible size %d", b.BaseOffset(), size), nil
	case size > left:
		return nil, fmt.Sprintf("the batch at offset %d claims %d bytes, and the file ends after %d", b.BaseOffset(), size, left), nil
	}
	first, last := b.BaseOffset(), b.LastOffset()
	if size <= trustedBytes || r.checksum(position+checkedFrom, size-checkedFrom) == stored {
		if b, err = r.read(position, int(size)); err != nil || b.ChecksumValid() {
			return b, "", err
		}
	}
	return nil, fmt.Sprintf("the batch of offsets %d to %d does not match its checksum", first, last), nil
}

func (r *scanner) read(position int64, size int) (wire.Batch, error) {
	r.buffer = slices.Grow(r.buffer[:0], size)[:size]
	_, err := r.file.ReadAt(r.buffer, position)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%q became shorter while it was read", r.path)
	}
	return r.buffer, err
}

func (r *scanner) checksum(position, size int64) uint32 {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	_, _ = io.Copy(sum, io.NewSectionReader(r.file, position, size)) // What cannot be read does not match.
	return sum.Sum32()
}

// plausible spares most stray bytes a checksum, each of which may read the rest of the file.
func plausible(header wire.Batch) bool {
	if header.Magic() != 2 || header[checkedFrom] != 0 { // No attribute has a bit in that byte.
		return false
	}
	count := int64(header.RecordCount())
	return count > 0 && count <= header.LastOffset()-header.BaseOffset()+1 || count == 0 && header.Size() == wire.BatchHeaderSize
}

// skip reports the damage at position, and returns where sound batches go on.
func (r *scanner) skip(ctx context.Context, position int64, problem string) (int64, error) {
	rest := bufio.NewReaderSize(io.NewSectionReader(r.file, position+1, r.size), 64<<10)
	for at := position + 1; at+wire.BatchHeaderSize <= r.size; at++ {
		header, err := rest.Peek(wire.BatchHeaderSize)
		if err != nil {
			return 0, err
		}
		// The offset keeps a batch inside some record's value from being taken for the log's own.
		if b := wire.Batch(header); plausible(b) && b.BaseOffset() >= r.next && (r.base < 0 || b.BaseOffset()-r.base <= math.MaxInt32) {
			found, wrong, err := r.batchAt(at)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return 0, err
			}
			if wrong == "" {
				r.report(damage{r.path, position, fmt.Sprintf("%s; sound batches go on at byte %d, offset %d", problem, at, found.BaseOffset())})
				return at, nil
			}
		}
		_, _ = rest.Discard(1) // It was peeked.
	}
	r.report(damage{r.path, position, fmt.Sprintf("%s; nothing sound follows in the last %d bytes, so the file ends before offset %d", problem, r.size-position, r.next)})
	return r.size, nil
}
