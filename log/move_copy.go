package log

import (
	"path/filepath"
	"strings"
	"time"
)

// fileCopy is how much of a file is copied. A file only grows, and when its name is
// given to other bytes, its segment gets a new file value.
type fileCopy struct {
	segment *file
	size    int64
}

// part is the length of one of the log's files at some moment.
type part struct {
	name      string
	segment   *file
	size      int64 // -1 for all of a file that never changes
	base, end int64 // the offsets in it, if it holds batches
}

// plan lists the log's files, and counts the bytes still to copy.
func (m *move) plan() (parts []part, left int64, err error) {
	l := m.log
	if err := m.ctx.Err(); err != nil {
		return nil, 0, err
	}
	entries, err := l.store.fs.ReadDir(l.folder())
	if err != nil {
		return nil, 0, l.fault(err)
	}
	for _, e := range entries {
		base, suffix, _ := parseSegmentName(e.Name)
		if s := l.segments[l.segmentAt(base)]; suffix == stateSuffix && s.base == base {
			parts = append(parts, part{name: e.Name, segment: s.file, size: -1})
		} else if e.Name == identityName || e.Name == tailStateName && m.holdsLog || strings.HasSuffix(e.Name, damagedSuffix) {
			parts = append(parts, part{name: e.Name, size: -1})
		}
	}
	for _, s := range l.segments {
		parts = append(parts, part{filepath.Base(s.file.path), s.file, s.size, s.base, s.end})
		for _, x := range s.indexes() {
			if x.exists {
				parts = append(parts, part{name: filepath.Base(x.file.path), segment: s.file, size: int64(x.stored * x.width)})
			}
		}
	}
	for _, p := range parts {
		left += max(p.size, 0)
		if c := m.copies[p.name]; c != nil && c.segment == p.segment && p.size >= 0 {
			left -= c.size
		}
	}
	return parts, left, nil
}

// copyAll makes the future folder hold the parts, durably, and nothing else.
func (m *move) copyAll(parts []part) error {
	fsys := m.log.store.fs
	wanted := map[string]*file{}
	for _, p := range parts {
		wanted[p.name] = p.segment
	}
	for name, c := range m.copies {
		if segment, ok := wanted[name]; !ok || segment != c.segment {
			if err := unlessMissing(fsys.Remove(filepath.Join(m.folder(), name))); err != nil {
				return m.to.fault(err)
			}
			delete(m.copies, name)
		}
	}
	var bytes int64
	for _, p := range parts {
		if err := m.copyPart(p, bytes); err != nil {
			return err
		}
		if p.end > 0 {
			bytes += p.size
		}
	}
	return m.to.fault(syncDir(fsys, m.folder()))
}

func (m *move) copyPart(p part, bytesBefore int64) error {
	l := m.log
	c := m.copies[p.name]
	if c != nil && c.size >= p.size {
		return nil
	}
	from, to := l.store.files.file(filepath.Join(l.folder(), p.name)), l.store.files.file(filepath.Join(m.folder(), p.name))
	defer from.retire()
	defer to.retire()
	err := from.acquire()
	if err != nil {
		return m.sourceFault(p, err)
	}
	defer from.Release()
	if p.size < 0 {
		if p.size, err = from.handle.Size(); err != nil {
			return m.sourceFault(p, err)
		}
	}
	open := to.acquire
	if c == nil {
		c, open = &fileCopy{segment: p.segment}, to.create
	}
	if err := open(); err != nil {
		return m.to.fault(err)
	}
	defer to.Release()
	m.copies[p.name] = c
	buf := make([]byte, min(p.size-c.size, copyChunk))
	for c.size < p.size {
		chunk := buf[:min(int64(len(buf)), p.size-c.size, max(m.rate()/10, 1))]
		if err := from.readAcquired(chunk, c.size); err != nil {
			return m.sourceFault(p, err)
		}
		if _, err := to.handle.WriteAt(chunk, c.size); err != nil {
			return m.to.fault(err)
		}
		if c.size += int64(len(chunk)); p.end > 0 {
			m.copiedBytes.Store(bytesBefore + c.size)
			m.copiedTo.Store(p.base + int64(float64(p.end-p.base)*float64(c.size)/float64(p.size)))
		}
		if err := m.pause(len(chunk)); err != nil {
			return err
		}
	}
	return m.to.fault(to.syncAcquired())
}

// sourceFault returns errRetired if the log has dropped the part meanwhile.
func (m *move) sourceFault(p part, err error) error {
	if m.ctx.Err() != nil {
		return m.ctx.Err()
	}
	if !m.holdsLog {
		m.log.work.Lock() // Whoever changes the files has retired the segment by the time it lets go.
		defer m.log.work.Unlock()
	}
	if p.segment != nil && p.segment.isRetired() {
		return errRetired
	}
	return m.log.fault(err)
}

func (m *move) pause(bytes int) error {
	if delay := time.Duration(int64(bytes) * int64(time.Second) / m.rate()); delay > 0 && !m.holdsLog {
		select {
		case <-time.After(delay):
		case <-m.ctx.Done():
		}
	}
	return m.ctx.Err()
}
