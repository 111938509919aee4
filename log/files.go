package log

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/klamm-broker/klamm/internal/disk"
)

// errRetired means that a file's path now names another file, or none.
var errRetired = errors.New("the file was replaced")

// errSync marks a failed sync. The kernel may have dropped the unsynced bytes, so
// whatever the cause, a retry proves nothing.
var errSync = errors.New("sync failed")

// fileCache keeps at most limit files open, besides those in use.
type fileCache struct {
	fs    disk.FS
	limit int

	mu    sync.Mutex
	open  int
	inUse int
	idle  file // the head of a ring, most recently used first
}

func newFileCache(fs disk.FS, limit int) *fileCache {
	c := &fileCache{fs: fs, limit: limit}
	c.idle.prev, c.idle.next = &c.idle, &c.idle
	return c
}

// file is a path that is open while it is acquired, and perhaps for longer. It is
// the wire.File of the ranges that Read hands out.
type file struct {
	cache *fileCache
	path  string

	handle     disk.File // stable while acquired; otherwise guarded by cache.mu, as the next three are
	users      int
	retired    bool
	prev, next *file

	syncing sync.Mutex // The kernel tells only one of two concurrent syncs of an error.
	syncErr error
}

func (c *fileCache) file(path string) *file { return &file{cache: c, path: path} }

// crowded reports whether files in use leave the cache little room.
func (c *fileCache) crowded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inUse >= c.limit/2
}

// shrink closes idle files until at most keep are open.
func (c *fileCache) shrink(keep int) {
	for {
		c.mu.Lock()
		f := c.idle.prev
		if c.open <= keep || f == &c.idle {
			c.mu.Unlock()
			return
		}
		f.unlink()
		f.closeAndUnlock()
	}
}

func (f *file) unlink() {
	f.prev.next, f.next.prev = f.next, f.prev
	f.prev, f.next = nil, nil
}

// closeAndUnlock closes outside the lock: the last close of a removed file frees
// its blocks, which is slow.
func (f *file) closeAndUnlock() {
	handle := f.handle
	f.handle = nil
	f.cache.open--
	f.cache.mu.Unlock()
	_ = handle.Close() // Only sync vouches for written bytes.
}

// acquire opens the file if need be, and keeps it open until Release.
func (f *file) acquire() error { return f.acquireWith(disk.FS.Open, f.path) }

// create makes an empty file and acquires it.
func (f *file) create() error { return f.acquireWith(disk.FS.Create, f.path) }

func (f *file) acquireWith(open func(disk.FS, string) (disk.File, error), path string) error {
	if held, err := f.hold(nil); held != nil || err != nil {
		return err
	}
	c := f.cache
	c.shrink(c.limit - 1)
	handle, err := open(c.fs, path)
	if disk.IsExhausted(err) {
		c.shrink(0)
		handle, err = open(c.fs, path)
	}
	if err != nil {
		if f.isRetired() {
			return errRetired
		}
		return err
	}
	held, err := f.hold(handle)
	if held != handle {
		_ = handle.Close()
	}
	return err
}

// hold counts a user of the open handle or, if there is none, of the one offered.
func (f *file) hold(offered disk.File) (disk.File, error) {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case f.retired:
		return nil, errRetired
	case f.handle == nil && offered == nil:
		return nil, nil
	case f.handle == nil:
		f.handle = offered
		c.open++
	case f.users == 0:
		f.unlink()
	}
	if f.users++; f.users == 1 {
		c.inUse++
	}
	return f.handle, nil
}

// Release undoes one acquire.
func (f *file) Release() {
	c := f.cache
	c.mu.Lock()
	if f.users--; f.users == 0 {
		c.inUse--
		if f.retired {
			f.closeAndUnlock()
			return
		}
		f.prev, f.next = &c.idle, c.idle.next
		f.prev.next, f.next.prev = f, f
	}
	c.mu.Unlock()
}

// retire must come before the path is removed or replaced. Those who have
// acquired the file keep reading it; nobody else can.
func (f *file) retire() {
	f.cache.mu.Lock()
	f.retired = true
	if f.handle == nil || f.users > 0 {
		f.cache.mu.Unlock()
		return
	}
	f.unlink()
	f.closeAndUnlock()
}

func (f *file) isRetired() bool {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	return f.retired
}

// ReadAt reads from a file that is acquired.
func (f *file) ReadAt(p []byte, at int64) (int, error) { return f.handle.ReadAt(p, at) }

// OSFile is for sendfile, from a file that is acquired.
func (f *file) OSFile() *os.File { return f.handle.OSFile() }

// read fills p.
func (f *file) read(p []byte, at int64) error {
	if err := f.acquire(); err != nil {
		return err
	}
	defer f.Release()
	return f.readAcquired(p, at)
}

func (f *file) readAcquired(p []byte, at int64) error {
	n, err := f.handle.ReadAt(p, at)
	if n == len(p) {
		return nil
	}
	return shortRead(f.path, at+int64(n), err)
}

// syncAcquired makes an acquired file durable. Once it has failed it always fails.
func (f *file) syncAcquired() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	if f.syncErr == nil {
		if err := f.handle.Sync(); err != nil {
			f.syncErr = fmt.Errorf("%w: %w", errSync, err)
		}
	}
	return f.syncErr
}

func (f *file) sync() error {
	if err := f.acquire(); err != nil {
		return err
	}
	defer f.Release()
	return f.syncAcquired()
}

// cut durably shortens the file, so that a power cut cannot mix the old bytes
// with those written in their place.
func (f *file) cut(size int64) error {
	if err := f.acquire(); err != nil {
		return err
	}
	defer f.Release()
	if err := f.handle.Truncate(size); err != nil {
		return err
	}
	return f.syncAcquired()
}

const copyChunk = 1 << 20

// copyAs writes a range to a new file, and syncs its bytes but not its name.
func (f *file) copyAs(path string, from, end int64) error {
	to := f.cache.file(path)
	defer to.retire()
	if err := to.create(); err != nil {
		return err
	}
	defer to.Release()
	buf := make([]byte, min(end-from, copyChunk))
	for at := from; at < end; at += copyChunk {
		chunk := buf[:min(end-at, copyChunk)]
		if err := f.read(chunk, at); err != nil {
			return err
		}
		if _, err := to.handle.WriteAt(chunk, at-from); err != nil {
			return err
		}
	}
	return to.syncAcquired()
}
