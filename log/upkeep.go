package log

import (
	"cmp"
	"time"

	"github.com/klamm-broker/klamm/internal/order"
)

const (
	// firstRetentionCheck keeps a broker that is restarted often from never checking.
	firstRetentionCheck = 30 * time.Second
	// retryDelay is the wait after a lack of room or of file descriptors.
	retryDelay = time.Second
	// checkpointsPerRound bounds the syncs spent on keeping recovery short.
	checkpointsPerRound = 256
)

// jobs are separate so that a long one holds up no other.
type jobs struct {
	rolled, checkpoint, record, flush, retention, expiry, clean, move, trash, verify, notify *job
}

func (s *Store) newJobs() jobs {
	return jobs{
		rolled:     &job{run: s.syncRolled, bit: 1},
		checkpoint: &job{run: s.checkpointBusiest, bit: 2},
		record:     &job{run: s.recordMarks, bit: 4},
		flush:      &job{run: s.flushDue, bit: 8},
		verify:     &job{run: s.verifyLogs, bit: 16},
		retention:  &job{run: s.applyRetention},
		expiry:     &job{run: s.expireProducers},
		clean:      &job{run: s.cleanLogs},
		move:       &job{run: s.moveLogs},
		trash:      &job{run: s.emptyTrash},
		notify:     &job{run: s.notify},
	}
}

func (s *Store) stopJobs() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	j := s.jobs
	for _, job := range []*job{j.notify, j.verify, j.clean, j.move, j.retention, j.expiry, j.rolled, j.checkpoint, j.flush, j.record, j.trash} {
		job.stop()
	}
}

// startUpkeep starts the jobs that repeat for as long as some log has data.
func (s *Store) startUpkeep() {
	settings := s.settings()
	s.jobs.retention.schedule(min(firstRetentionCheck, settings.LogRetentionCheckInterval), nil)
	s.jobs.expiry.schedule(settings.ProducerIDExpirationCheckInterval, nil)
	s.jobs.clean.schedule(settings.LogCleanerBackoff, nil)
}

// maintain runs work under both locks, taking the log off j's list. It reports
// whether the work failed in a way that is worth another try.
func (l *Log) maintain(j *job, work func() error) (retry bool) {
	l.mu.Lock()
	l.queued &^= j.bit
	l.mu.Unlock()
	if l.store.closing.Err() != nil {
		return false
	}
	err := l.lockAll()
	if err == nil {
		defer l.unlockAll()
		err = l.fault(work())
	}
	return err != nil && l.usable() == nil
}

func (l *Log) requeue(j *job, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(j, delay)
}

func (s *Store) syncRolled(logs []*Log) {
	for _, l := range logs {
		if l.maintain(s.jobs.rolled, func() error { return l.checkpoint(true) }) {
			l.requeue(s.jobs.rolled, retryDelay)
		}
	}
}

// checkpointBusiest raises the recovery points of the logs with most to replay.
func (s *Store) checkpointBusiest(logs []*Log) {
	behind := map[*Log]int64{}
	for _, l := range logs {
		l.mu.Lock()
		if len(l.segments) > 0 {
			behind[l] = l.active().size - l.tailState.position
		}
		l.mu.Unlock()
	}
	order.SortStable(logs, func(a, b *Log) int { return cmp.Compare(behind[b], behind[a]) })
	job, interval := s.jobs.checkpoint, s.settings().LogCheckpointInterval
	for i, l := range logs {
		if i >= checkpointsPerRound {
			job.schedule(interval, l)
		} else if l.maintain(job, func() error { return l.checkpoint(false) }) {
			l.requeue(job, interval)
		}
	}
}

// recordMarks writes the catalogs, with one sync for each.
func (s *Store) recordMarks(logs []*Log) {
	for _, l := range logs {
		l.mu.Lock()
		l.queued &^= s.jobs.record.bit
		if l.hasFolder && l.usable() == nil {
			l.dir.Load().catalog.put(l.id, entry{here, l.marks})
		}
		l.mu.Unlock()
	}
	for _, d := range s.dirs {
		if d.usable() == nil && d.fault(d.catalog.commit(true)) != nil {
			s.jobs.record.schedule(recordDelay, nil)
		}
	}
}

// flushDue syncs the logs that have held unsynced batches for flush.ms.
func (s *Store) flushDue(logs []*Log) {
	seen := map[*Log]bool{}
	for _, l := range logs {
		if seen[l] {
			continue
		}
		seen[l] = true
		failed := l.maintain(s.jobs.flush, func() error {
			cfg := l.config.Load()
			if l.unsyncedSince == 0 || !flushesByTime(cfg) {
				return nil
			}
			// A clock that steps back must not put the flush off.
			if waited := time.Duration(nowMillis()-l.unsyncedSince) * time.Millisecond; 0 <= waited && waited < cfg.FlushInterval {
				l.enqueue(s.jobs.flush, cfg.FlushInterval-waited)
				return nil
			}
			return l.syncData(l.unlocked)
		})
		if failed {
			l.requeue(s.jobs.flush, retryDelay)
		}
	}
}

func (s *Store) applyRetention([]*Log) {
	logs := s.storedLogs()
	for _, l := range logs {
		if l.config.Load() != nil {
			l.maintain(s.jobs.retention, l.applyRetention)
		}
	}
	if len(logs) > 0 {
		s.jobs.retention.schedule(s.settings().LogRetentionCheckInterval, nil)
	}
}

func (s *Store) expireProducers([]*Log) {
	logs, settings := s.storedLogs(), s.settings()
	for _, l := range logs {
		l.mu.Lock()
		l.ledger.expire(nowMillis() - settings.ProducerIDExpiration.Milliseconds())
		l.mu.Unlock()
	}
	if len(logs) > 0 {
		s.jobs.expiry.schedule(settings.ProducerIDExpirationCheckInterval, nil)
	}
}

func (s *Store) emptyTrash([]*Log) {
	for _, d := range s.dirs {
		if d.usable() == nil && d.fault(d.emptyTrash()) != nil {
			s.jobs.trash.schedule(retryDelay, nil)
		}
	}
}

func (s *Store) notify(logs []*Log) {
	if s.onFailure != nil {
		s.onFailure(idsOf(logs))
	}
	// Open files would keep a failed disk from being unmounted.
	for _, l := range logs {
		l.work.Lock()
		l.mu.Lock()
		l.unload()
		l.unlockAll()
	}
}
