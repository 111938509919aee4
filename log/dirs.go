package log

import "github.com/klamm-broker/klamm/internal/disk"

// DirInfo describes a data folder. One that has failed has only Path and Err.
type DirInfo struct {
	Path                    string
	Err                     error
	TotalBytes, UsableBytes int64
	Logs                    []LogInfo
}

// LogInfo describes a log in a data folder.
type LogInfo struct {
	ID
	Size      int64 // of its batches, in bytes
	OffsetLag int64 // how far a Future one is behind
	Future    bool  // a copy that Move is making
}

// Dirs describes the data folders, in their configured order. It loads every log.
func (s *Store) Dirs() []DirInfo { return s.describeDirs(true) }

// DirsWithoutLoading is Dirs for a caller that must not wait for recovery. A log that is
// not loaded has the Size -1.
func (s *Store) DirsWithoutLoading() []DirInfo { return s.describeDirs(false) }

func (s *Store) describeDirs(load bool) []DirInfo {
	logs := map[*dataDir][]LogInfo{}
	for _, l := range s.logsWhere(func(*Log) bool { return true }) {
		if !load && !l.Offline() && !l.Loaded() {
			logs[l.dir.Load()] = append(logs[l.dir.Load()], LogInfo{ID: l.id, Size: -1})
			continue
		}
		if l.lock() != nil {
			continue
		}
		d, size := l.dir.Load(), l.size()
		logs[d] = append(logs[d], LogInfo{ID: l.id, Size: size})
		if m := l.move.Load(); m != nil {
			logs[m.to] = append(logs[m.to], LogInfo{l.id, m.copiedBytes.Load(), max(0, l.end()-m.copiedTo.Load()), true})
		}
		l.mu.Unlock()
	}
	infos := make([]DirInfo, len(s.dirs))
	for i, d := range s.dirs {
		var usage disk.Usage
		err := d.usable()
		if err == nil {
			usage, err = s.fs.Usage(d.path)
			err = d.fault(err)
		}
		if infos[i] = (DirInfo{Path: d.path, Err: err}); err == nil {
			infos[i] = DirInfo{d.path, nil, usage.TotalBytes, usage.UsableBytes, logs[d]}
		}
	}
	return infos
}
