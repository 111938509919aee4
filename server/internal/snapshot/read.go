package snapshot

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// chunkBytes is about how much is written at once.
const chunkBytes = 256 << 10

// Snapshot is a state to restore. With only Image set, it has no records.
type Snapshot struct {
	Image *metadata.Image

	created time.Time
	bytes   int64
	logs    []storedLog
	file    io.Closer
}

// A storedLog is what one partition is to hold.
type storedLog struct {
	topic string
	index int32
	start int64
	// read hands over the batches, some at a time.
	read func(take func(batches []byte) error) error
}

// Read opens a snapshot. Close must follow.
func (f *Folders) Read(name string) (*Snapshot, error) {
	if name == Seeded && f.bareSeed != nil {
		return &Snapshot{Image: f.bareSeed}, nil
	}
	file, err := f.fs.OpenRead(f.pathOf(name))
	if err != nil {
		return nil, err
	}
	s := &Snapshot{file: file}
	if s.bytes, err = file.Size(); err == nil {
		err = s.parse(file)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s is damaged, or from a newer Klamm: %w", f.pathOf(name), err)
	}
	return s, nil
}

func (s *Snapshot) parse(file io.ReaderAt) error {
	archive, err := zip.NewReader(file, s.bytes)
	if err != nil {
		return err
	}
	stored, err := fs.ReadFile(archive, imageEntry)
	if err != nil {
		return err
	}
	if s.Image, err = metadata.FromSnapshot(1, stored); err != nil {
		return err
	}
	for _, entry := range archive.File {
		if entry.Name == imageEntry {
			s.created = entry.Modified
			continue
		}
		l := storedLog{read: func(take func([]byte) error) error { return readBatches(entry, take) }}
		var place string
		l.topic, place, _ = strings.Cut(entry.Name, "/")
		_, err := fmt.Sscanf(place, "%d/%d", &l.index, &l.start)
		if topic := s.Image.Topic(l.topic); err != nil || topic == nil || topic.Partition(l.index) == nil {
			return fmt.Errorf("its entry %q is of no partition", entry.Name)
		}
		s.logs = append(s.logs, l)
	}
	return nil
}

func readBatches(entry *zip.File, take func(batches []byte) error) error {
	r, err := entry.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	chunk := make([]byte, 0, min(entry.UncompressedSize64+1, chunkBytes))
	for ended := false; !ended; {
		if len(chunk) == cap(chunk) { // one batch fills it
			chunk = slices.Grow(chunk, len(chunk))
		}
		n, err := r.Read(chunk[len(chunk):cap(chunk)])
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return err
		}
		chunk = chunk[:len(chunk)+n]
		rest, err := afterWholeBatches(chunk)
		if err == nil && len(rest) < len(chunk) {
			err = take(chunk[:len(chunk)-len(rest)])
		}
		if err != nil {
			return err
		}
		chunk = append(chunk[:0], rest...)
	}
	if len(chunk) > 0 {
		return wire.ErrPartialBatch
	}
	return nil
}

func afterWholeBatches(data []byte) ([]byte, error) {
	for {
		_, rest, err := wire.SplitBatch(data)
		if errors.Is(err, wire.ErrPartialBatch) {
			return data, nil
		} else if err != nil {
			return nil, err
		}
		data = rest
	}
}

// Close frees the snapshot's file.
func (s *Snapshot) Close() {
	if s.file != nil {
		s.file.Close()
	}
}
