package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
)

const (
	identityFile = "klamm.identity"
	lockFile     = ".lock"
	cleanFile    = "clean-shutdown" // holds the broker epoch and a newline
)

// A refusal stops the start. Any other error costs only its own folder.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

type folder struct {
	fs   disk.FS
	path string

	entries    []disk.Entry
	identity   *identity // nil for a new folder
	kafkaText  string    // what kafkaFile holds
	cleanEpoch int64
	placements int64
	lock       io.Closer
	failure    error
}

func (f *folder) file(name string) string { return filepath.Join(f.path, name) }

func (f *folder) holds(name string) bool {
	return slices.ContainsFunc(f.entries, func(e disk.Entry) bool { return e.Name == name })
}

func (f *folder) explain(err error) error {
	if errors.As(err, new(refusal)) {
		return fmt.Errorf("data folder %q %w", f.path, err)
	}
	return fmt.Errorf("data folder %q cannot be used: %w", f.path, err)
}

// inspect reads the folder and changes nothing.
func (f *folder) inspect() (err error) {
	f.identity, f.cleanEpoch = nil, -1
	if f.entries, err = f.fs.ReadDir(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.readKafkaFile(); err != nil {
		return err
	}
	if f.holds(identityFile) {
		data, err := disk.ReadFile(f.fs, f.file(identityFile))
		if err != nil {
			return err
		}
		if f.identity, err = decodeIdentity(data); err != nil {
			return refusal{err}
		}
	}
	if f.identity == nil {
		return f.checkUnused()
	}
	return errors.Join(f.readCleanMark(), f.readPlacements())
}

// checkUnused keeps a new node from taking what it finds for stray partitions
// of its own, and from becoming such a stray itself.
func (f *folder) checkUnused() error {
	for _, e := range f.entries {
		switch {
		case !e.IsDir || !isPartitionName(e.Name):
		case f.isDataFolder(f.file(e.Name)):
			return refuse("holds %q, the data folder of a broker in a larger cluster; start that cluster or use another folder", e.Name)
		default:
			return refuse("holds the partition folder %q but no %s, so its owner is unknown; use an empty folder", e.Name, identityFile)
		}
	}
	if parent := filepath.Dir(f.path); isPartitionName(filepath.Base(f.path)) && f.isDataFolder(parent) {
		return refuse("would lie inside %q, which is a node's data folder already; use another folder", parent)
	}
	return nil
}

func (f *folder) isDataFolder(path string) bool {
	_, err := f.fs.Stat(filepath.Join(path, identityFile))
	return err == nil
}

// isPartitionName reports whether name has the form TOPIC-NUMBER.
func isPartitionName(name string) bool {
	topic := strings.TrimRight(name, "0123456789")
	return topic != name && len(topic) > 1 && strings.HasSuffix(topic, "-")
}

// readCleanMark takes a mark that a crash cut short for none.
func (f *folder) readCleanMark() error {
	if !f.holds(cleanFile) {
		return nil
	}
	data, err := disk.ReadFile(f.fs, f.file(cleanFile))
	if err != nil {
		return err
	}
	digits, whole := strings.CutSuffix(string(data), "\n")
	if epoch, err := strconv.ParseInt(digits, 10, 64); whole && err == nil {
		f.cleanEpoch = epoch
	}
	return nil
}

// lockIfUsed locks the folder only if that creates nothing.
func (f *folder) lockIfUsed() error {
	if !f.holds(lockFile) {
		return nil
	}
	return f.takeLock()
}

func (f *folder) makeAndLock() error {
	if f.lock != nil {
		return nil
	}
	if err := disk.MakeDir(f.fs, f.path); err != nil {
		return err
	}
	return f.takeLock()
}

func (f *folder) takeLock() error {
	lock, err := f.fs.Lock(f.file(lockFile))
	switch {
	case errors.Is(err, disk.ErrLocked):
		return refuse("is %w; is another Klamm running on it?", disk.ErrLocked)
	case err != nil:
		return err
	}
	f.lock = lock
	return nil
}

// claim makes the identity durable and the clean mark durably gone.
func (f *folder) claim(nodeID int32) (err error) {
	switch {
	case f.identity == nil:
		f.identity = &identity{nodeID: nodeID}
		rand.Read(f.identity.folderID[:])
		err = disk.WriteSynced(f.fs, f.file(identityFile), f.identity.encode())
	case f.cleanEpoch < 0:
		// The last run may have been killed between a write and its sync.
		err = f.syncIdentity(nil)
	}
	if err == nil && f.holds(cleanFile) {
		err = f.fs.Remove(f.file(cleanFile))
	}
	if err != nil {
		return err
	}
	f.entries = nil
	if err := f.fs.SyncDir(f.path); err != nil {
		return err
	}
	return f.writeKafkaFile()
}

// setClusterID writes in place, for one sync rather than a rename's two. The
// old content is a prefix of the new, so a crash leaves one or the other.
func (f *folder) setClusterID(clusterID string) error {
	if f.identity.clusterID == clusterID {
		return nil
	}
	id := *f.identity
	id.clusterID = clusterID
	if err := f.syncIdentity(id.encode()); err != nil {
		return err
	}
	f.identity.clusterID = clusterID
	return nil
}

// syncIdentity syncs the identity file, after writing data over it if there is any.
func (f *folder) syncIdentity(data []byte) error {
	file, err := f.fs.Open(f.file(identityFile))
	if err != nil {
		return err
	}
	defer file.Close()
	if data != nil {
		if _, err := file.WriteAt(data, 0); err != nil {
			return err
		}
	}
	return file.Sync()
}

func (f *folder) markClean(epoch int64) error {
	if err := disk.WriteSynced(f.fs, f.file(cleanFile), fmt.Appendf(nil, "%d\n", epoch)); err != nil {
		return err
	}
	return f.fs.SyncDir(f.path)
}
