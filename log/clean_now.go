package log

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/wire"
)

// Roll finishes the active segment, unless it is empty, and returns where the next begins.
func (l *Log) Roll() (end int64, err error) {
	if err := l.lockAll(); err != nil {
		return 0, err
	}
	defer l.unlockAll()
	if l.hasFolder && l.active().size > 0 {
		err = l.fault(l.roll())
	}
	return l.end(), err
}

// Compact cleans the finished segments now, however little of them is dirty. The other
// limits of the log's settings hold. removableBelow is as in AllowRemovalBelow, or 0.
func (l *Log) Compact(removableBelow int64) error {
	l.store.cleaning.Lock()
	defer l.store.cleaning.Unlock()
	for {
		c, err := l.planNow(removableBelow)
		if c == nil {
			return err
		}
		more, err := c.run(l.store.settings().LogCleanerDedupeBufferSize)
		if err != nil {
			return wire.Errorf(kerr.KafkaStorageError, "cannot compact %q: %v", l.id.name(), err)
		}
		if !more {
			return nil
		}
	}
}

func (l *Log) planNow(removableBelow int64) (*cleaning, error) {
	if err := l.lockAll(); err != nil {
		return nil, err
	}
	defer l.unlockAll()
	cfg := l.config.Load()
	if !l.hasFolder || cfg == nil || !cfg.Compact {
		return nil, nil
	}
	if l.move.Load() != nil {
		return nil, wire.Errorf(kerr.KafkaStorageError, "%q is moving to another folder", l.id.name())
	}
	if err := l.checkpoint(true); err != nil {
		return nil, l.fault(err)
	}
	eager := *cfg
	eager.MinCleanableDirtyRatio = -1
	l.removalLimit = max(l.removalLimit, removableBelow)
	c, err := l.cleanable(&eager, nowMillis())
	return c, l.fault(err)
}
