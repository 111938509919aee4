package log

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/order"
)

const (
	catalogName = "logs.catalog"
	// catalogSlack is how many lines beyond twice its entries a catalog has before it is rewritten.
	catalogSlack = 4096
)

// place says where a log is, as seen from one data folder.
type place string

const (
	here      place = "here"
	elsewhere place = "elsewhere" // so that the loss of another folder is noticed
	gone      place = "gone"
)

type entry struct {
	place place
	marks
}

// catalog is a data folder's record of the broker's logs: a journal of lines, each
// with a checksum, of which the last for a log counts.
type catalog struct {
	fs   disk.FS
	path string

	mu      sync.Mutex
	entries map[ID]entry
	changed map[ID]bool
	starts  map[ID]int64 // as of the last sync

	writing  sync.Mutex
	lines    int
	torn     bool // the file may end inside a line
	named    bool // the file's name is durable
	unsynced map[ID]int64
	syncErr  error
}

func (e *entry) numbers() []*int64 {
	if e.place != here {
		return nil
	}
	return []*int64{
		&e.created, &e.start, &e.highWatermark, &e.recoveryPoint.segment, &e.recoveryPoint.position,
		&e.cleanedTo, &e.nextRemoval.offset, &e.nextRemoval.time,
	}
}

func appendLine(b []byte, id ID, e entry) []byte {
	from := len(b)
	b = fmt.Appendf(b, "%s %d %x %s", id.Topic, id.Partition, id.TopicID, e.place)
	for _, n := range e.numbers() {
		b = strconv.AppendInt(append(b, ' '), *n, 10)
	}
	return fmt.Appendf(b, " %08x\n", crc32.ChecksumIEEE(b[from:]))
}

func parseLine(line []byte) (id ID, e entry, valid bool) {
	fields := strings.Split(string(line), " ")
	if len(fields) < 5 {
		return ID{}, entry{}, false
	}
	partition, _ := strconv.ParseInt(fields[1], 10, 32)
	topicID, _ := hex.DecodeString(fields[2])
	id, e.place = ID{Topic: strings.Clone(fields[0]), Partition: int32(partition)}, place(strings.Clone(fields[3]))
	copy(id.TopicID[:], topicID)
	for i, n := range e.numbers() {
		*n, _ = strconv.ParseInt(fields[min(4+i, len(fields)-1)], 10, 64)
	}
	return id, e, bytes.Equal(appendLine(nil, id, e), line) // This catches every error above, and the checksum's.
}

// load returns how many lines it could not read.
func (c *catalog) load(fsys disk.FS, folder string) (unreadable int, err error) {
	c.fs, c.path = fsys, filepath.Join(folder, catalogName)
	c.entries, c.changed, c.starts, c.unsynced = map[ID]entry{}, map[ID]bool{}, map[ID]int64{}, map[ID]int64{}
	data, err := disk.ReadFile(fsys, c.path)
	if err != nil {
		return 0, unlessMissing(err)
	}
	for line := range bytes.Lines(data) {
		c.lines++
		c.torn = !bytes.HasSuffix(line, []byte("\n"))
		switch id, e, valid := parseLine(line); {
		case !valid:
			unreadable++
		case e.place == gone:
			delete(c.entries, id)
		default:
			c.entries[id] = e
		}
	}
	c.unsynced[ID{}] = 0 // The last run may have been killed before it synced.
	if unreadable > 0 {
		c.lines += len(c.entries) + catalogSlack // to have it rewritten
	}
	return unreadable, nil
}

// put changes an entry in memory; commit writes it.
func (c *catalog) put(id ID, e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, known := c.entries[id]
	switch {
	case old == e || !known && e.place == gone:
		return
	case e.place == gone:
		delete(c.entries, id)
	default:
		c.entries[id] = e
	}
	if e.start < c.starts[id] {
		delete(c.starts, id)
	}
	c.changed[id] = true
}

// durableStart is an offset below which a log's records are durably deleted.
func (c *catalog) durableStart(id ID) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.starts[id]
}

func compareIDs(a, b ID) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), bytes.Compare(a.TopicID[:], b.TopicID[:]))
}

// commit writes the changed entries, and with sync makes all that were ever written durable.
func (c *catalog) commit(sync bool) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.syncErr != nil {
		return c.syncErr
	}
	ids, data := c.take()
	if len(ids) == 0 && (!sync || len(c.unsynced) == 0) {
		return nil
	}
	if err := c.append(data, sync); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, id := range ids {
			c.changed[id] = true
		}
		return err
	}
	c.lines += len(ids)
	if !sync {
		return nil
	}
	c.mu.Lock()
	for id, start := range c.unsynced {
		if start > 0 && start <= c.entries[id].start {
			c.starts[id] = start
		}
	}
	c.unsynced = map[ID]int64{}
	long := c.lines > 2*len(c.entries)+catalogSlack
	c.mu.Unlock()
	if long {
		return unlessPassing(c.rewrite())
	}
	return nil
}

// take returns the changed entries' lines.
func (c *catalog) take() (ids []ID, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids = order.Sorted(maps.Keys(c.changed), compareIDs)
	for _, id := range ids {
		e := cmp.Or(c.entries[id], entry{place: gone})
		data, c.unsynced[id] = appendLine(data, id, e), e.start
	}
	if len(ids) > 0 {
		c.changed = map[ID]bool{}
	}
	return ids, data
}

// append opens the file by name each time, which also notices a folder that has vanished.
func (c *catalog) append(data []byte, sync bool) error {
	f, err := c.fs.Open(c.path)
	if errors.Is(err, fs.ErrNotExist) && c.lines == 0 {
		f, err = c.fs.Create(c.path)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return err
	}
	if c.torn {
		data = append([]byte("\n"), data...)
	}
	_, err = f.WriteAt(data, size)
	if c.torn = err != nil; err != nil || !sync {
		return err
	}
	if err := f.Sync(); err != nil {
		c.syncErr = fmt.Errorf("%w: %w", errSync, err)
		return c.syncErr
	}
	if !c.named {
		err = syncDir(c.fs, filepath.Dir(c.path))
		c.named = err == nil
	}
	return err
}

func (c *catalog) rewrite() error {
	c.mu.Lock()
	entries := maps.Clone(c.entries)
	c.mu.Unlock()
	var data []byte
	for _, id := range order.Sorted(maps.Keys(entries), compareIDs) {
		data = appendLine(data, id, entries[id])
	}
	err := disk.WriteAtomic(c.fs, c.path, data)
	if c.named = err == nil; c.named {
		c.lines = len(entries)
	}
	return err
}
