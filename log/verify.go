package log

import "github.com/klamm-broker/klamm/wire"

// verifyLater has a segment's checksums verified from a position that a reader was
// given, as far as they were never checked since the log was loaded. Readers go
// forward, so this is mostly read-ahead. The caller holds mu.
func (l *Log) verifyLater(s *segment, position int64) {
	if position >= s.unverified {
		return
	}
	r := s.reader(position, nil)
	r.size, s.unverified = s.unverified, position
	l.toVerify = append(l.toVerify, r)
	l.enqueue(l.store.jobs.verify, soon)
}

// verifyLogs reports damage, which Fetch would otherwise send on without a word.
func (s *Store) verifyLogs(logs []*Log) {
	for _, l := range logs {
		l.mu.Lock()
		readers := l.toVerify
		l.toVerify, l.queued = nil, l.queued&^s.jobs.verify.bit
		l.mu.Unlock()
		for _, r := range readers {
			l.verify(r)
		}
	}
}

func (l *Log) verify(r batchReader) {
	closing := l.store.closing
	r.buf = scanBuffer(r.size - r.position)[:0]
	err := r.each(everyBatch, func(wire.Batch) error { return closing.Err() })

	l.mu.Lock() // Truncation has retired the file by the time it lets go.
	defer l.mu.Unlock()
	if closing.Err() == nil && !r.file.isRetired() {
		_ = l.fault(err) // It is logged, and nobody waits for it.
	}
}
