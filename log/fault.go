package log

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/wire"
)

// damage is a file whose bytes are not what was written.
type damage struct {
	path     string
	position int64
	reason   string
}

func (d *damage) Error() string {
	return fmt.Sprintf("%q is damaged at byte %d: %s", d.path, d.position, d.reason)
}

func isDamage(err error) bool {
	_, is := errors.AsType[*damage](err)
	return is
}

func unlessDamage(err error) error {
	if isDamage(err) {
		return nil
	}
	return err
}

func shortRead(path string, at int64, err error) error {
	if errors.Is(err, io.EOF) {
		return &damage{path, at, "the file has shrunk"}
	}
	return err
}

// passes reports whether err is a lack of room or of file descriptors, which
// leaves the disk sound.
func passes(err error) bool {
	return (disk.IsFull(err) || disk.IsExhausted(err)) && !errors.Is(err, errSync)
}

func unlessPassing(err error) error {
	if passes(err) {
		return nil
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// isCoded reports whether err is fit for a client already, and has been acted on.
func isCoded(err error) bool {
	_, is := errors.AsType[*wire.Error](err)
	return is
}

func storageError(err error) error { return wire.Errorf(kerr.KafkaStorageError, "%v", err) }

// alarm keeps a fault that every request meets from flooding the log.
type alarm struct{ quietUntil atomic.Int64 }

func (a *alarm) due() bool {
	now, until := nowMillis(), a.quietUntil.Load()
	return now >= until && a.quietUntil.CompareAndSwap(until, now+time.Minute.Milliseconds())
}

// usable is nil unless the log is offline, closed or deleted.
func (l *Log) usable() error {
	if down := l.down.Load(); down != nil {
		return *down
	}
	return l.dir.Load().usable()
}

// fault acts on an error of the log's files, and returns it as a client's.
func (l *Log) fault(err error) error {
	if err == nil || isCoded(err) {
		return err
	}
	dir := l.dir.Load()
	switch {
	case isDamage(err):
		if l.alarm.due() {
			l.logger().Error("a log is damaged; its bytes are kept, and the rest of it is served", "error", err)
		}
	case errors.Is(err, fs.ErrNotExist) && dir.present():
		l.takeOffline(err)
	default:
		return dir.fault(err)
	}
	return storageError(err)
}

func (l *Log) takeOffline(cause error) {
	err := storageError(fmt.Errorf("the log of %q is offline: %w", l.id.name(), cause))
	if l.down.CompareAndSwap(nil, &err) {
		l.logger().Error("a log is offline; its files are kept as they are", "error", cause)
		l.store.jobs.notify.schedule(0, l)
	}
}

func (d *dataDir) usable() error {
	if failure := d.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (d *dataDir) present() bool {
	_, err := d.store.fs.Stat(d.path)
	return err == nil
}

// fault takes the folder offline, unless the error passes, and returns it as a client's.
func (d *dataDir) fault(err error) error {
	switch {
	case err == nil || isCoded(err):
		return err
	case passes(err):
		if disk.IsExhausted(err) {
			d.store.files.shrink(0)
		}
		if d.alarm.due() {
			d.store.logger.Warn("storage is short of room or of file descriptors", "folder", d.path, "error", err)
		}
	case d.fail(err):
		for _, l := range d.store.logsWhere(func(l *Log) bool { return l.dir.Load() == d }) {
			d.store.jobs.notify.schedule(0, l)
		}
	}
	return storageError(err)
}

// fail reports whether this is the folder's first failure.
func (d *dataDir) fail(cause error) bool {
	err := storageError(fmt.Errorf("the data folder %q has failed: %w", d.path, cause))
	if !d.failure.CompareAndSwap(nil, &err) {
		return false
	}
	d.store.logger.Error("a data folder has failed; its logs are offline until a restart", "folder", d.path, "error", cause)
	return true
}

// syncDir marks its error as that of a sync, unless the folder could not be opened.
func syncDir(fsys disk.FS, path string) error {
	err := fsys.SyncDir(path)
	if err == nil || disk.IsExhausted(err) {
		return err
	}
	return fmt.Errorf("%w: %w", errSync, err)
}
