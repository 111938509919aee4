package snapshot

import (
	"archive/zip"
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/wire"
)

const (
	// The entry with the image names the format. The others are TOPIC/PARTITION/START.
	imageEntry = "metadata.1"

	// retiredProducer is set in every producer id in a snapshot. A producer that lives on
	// is then unknown to the restored log, which takes any sequence from it. A gap would
	// be fatal to librdkafka.
	retiredProducer = 1 << 62

	// Places in a batch's header.
	checksumAt   = 17
	attributesAt = 21
	producerAt   = 43
)

// ErrUnsettled is matched by the error of a Take that may succeed a moment later.
var ErrUnsettled = errors.New("no snapshot can be taken now")

func unsettled(s source, cause error) error {
	return fmt.Errorf("%w: partition %v: %w", ErrUnsettled, s, cause)
}

var errOpenTransaction = errors.New("a transaction is open; commit, abort or expire it")

// Take stores a snapshot of running nodes, in place of any with that name. Clients
// may go on writing. It holds no part of a transaction without the rest, and no
// committed offset beyond its records.
func (f *Folders) Take(ctx context.Context, name string, nodes []*node.Node) error {
	image, sources, err := cut(nodes)
	if err != nil {
		return err
	}
	if name == Seeded && len(sources) == 0 {
		f.bareSeed = image
		return nil
	}
	if err := f.Claim(); err != nil {
		return err
	}
	file, err := f.fs.Create(f.file(draftFile))
	if err != nil {
		return err
	}
	if err = write(ctx, io.NewOffsetWriter(file, 0), image, sources); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = f.fs.Rename(f.file(draftFile), f.pathOf(name))
	}
	if err != nil {
		return errors.Join(err, f.fs.RemoveAll(f.file(draftFile)))
	}
	return f.fs.SyncDir(f.file(""))
}

// cut chooses where each log ends. It looks at the coordinators' logs first.
func cut(nodes []*node.Node) (image *metadata.Image, sources []source, err error) {
	image = metadata.Empty()
	for _, n := range nodes {
		if n.Image().Index() > image.Index() {
			image = n.Image()
		}
	}
	isTransactions := func(t *metadata.Topic) bool { return t.Name == metadata.TransactionsTopic }
	before, err := sourcesOf(nodes, image, isTransactions)
	if err != nil {
		return nil, nil, err
	}
	positions, err := sourcesOf(nodes, image, func(t *metadata.Topic) bool { return metadata.IsInternalTopic(t.Name) && !isTransactions(t) })
	if err != nil {
		return nil, nil, err
	}
	records, err := sourcesOf(nodes, image, func(t *metadata.Topic) bool { return !metadata.IsInternalTopic(t.Name) })
	if err != nil {
		return nil, nil, err
	}
	after, err := sourcesOf(nodes, image, isTransactions)
	if err == nil && !slices.Equal(before, after) {
		err = fmt.Errorf("%w: transactions keep beginning or ending", ErrUnsettled)
	}
	return image, append(positions, records...), err
}

// sourcesOf leaves out logs that were never written.
func sourcesOf(nodes []*node.Node, image *metadata.Image, wanted func(*metadata.Topic) bool) (sources []source, err error) {
	for topic := range image.Topics() {
		if !wanted(topic) {
			continue
		}
		for index := range topic.Partitions {
			s, err := findSource(nodes, topic, index)
			if err == nil {
				err = s.checkNoTransaction()
			}
			if err != nil {
				return nil, unsettled(s, err)
			}
			if s.end > 0 {
				sources = append(sources, s)
			}
		}
	}
	return sources, nil
}

// checkNoTransaction spares a copy that is bound to fail.
func (s source) checkNoTransaction() error {
	producers, err := s.partition.Producers()
	if slices.ContainsFunc(producers, func(p log.ProducerState) bool { return p.TransactionStart >= 0 }) {
		return errOpenTransaction
	}
	return err
}

func write(ctx context.Context, to io.Writer, image *metadata.Image, sources []source) error {
	archive := zip.NewWriter(bufio.NewWriterSize(to, chunkBytes)) // Close flushes that buffer.
	entry, err := archive.CreateHeader(&zip.FileHeader{Name: imageEntry, Modified: time.Now()})
	if err != nil {
		return err
	}
	if _, err := entry.Write(image.Snapshot()); err != nil {
		return err
	}
	for _, s := range sources {
		if entry, err = archive.CreateHeader(&zip.FileHeader{Name: fmt.Sprintf("%s/%d/%d", s.topic, s.id.Index, s.start)}); err != nil {
			return err
		}
		if err := s.copyTo(ctx, entry); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (s source) copyTo(ctx context.Context, w io.Writer) error {
	open := map[int64]bool{} // the producers that are in a transaction
	var failure error
	err := s.scan(func(b wire.Batch) (err error) {
		if b.IsControl() {
			delete(open, b.ProducerID())
		} else if b.IsTransactional() && b.ProducerID() >= 0 {
			open[b.ProducerID()] = true
		}
		if s.topic == metadata.OffsetsTopic && !b.IsControl() {
			if b, err = b.Filter(func(r wire.Record) bool { return !isMember(r) }, -1); err != nil {
				return err
			}
		}
		if failure = context.Cause(ctx); failure == nil {
			_, failure = w.Write(retire(b))
		}
		return failure
	})
	switch {
	case failure != nil:
		return failure
	case err != nil:
		return unsettled(s, err)
	case len(open) > 0:
		return unsettled(s, errOpenTransaction)
	}
	return nil
}

// isMember reports whether a record of __consumer_offsets puts members in a group.
// Restored without them, a group neither waits for those that have left, nor takes
// commits from those that have read on.
func isMember(r wire.Record) bool {
	if len(r.Key) < 2 || r.Value == nil {
		return false
	}
	switch binary.BigEndian.Uint16(r.Key) {
	case 2, // a classic group
		5, 7, 8, // a consumer group's member, and its two assignments
		10, 13, 14: // the same for a share group
		return true
	}
	return false
}

// retire changes a batch in place.
func retire(b wire.Batch) wire.Batch {
	if id := b.ProducerID(); id >= 0 {
		binary.BigEndian.PutUint64(b[producerAt:], uint64(id|retiredProducer))
		binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	}
	return b
}
