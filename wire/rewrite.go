package wire

import (
	"bytes"
	"errors"
	"io"
)

// Filter returns a batch of the records that keep accepts, possibly none, with b's
// offsets, producer and codec. Unless deleteHorizon is -1, it also sets that horizon.
// It calls keep once for each record, in order, and returns b itself if nothing changes.
func (b Batch) Filter(keep func(Record) bool, deleteHorizon int64) (Batch, error) {
	var kept []bool
	dropped := false
	for r, err := range b.Records() {
		if err != nil {
			return nil, err
		}
		kept = append(kept, keep(r))
		dropped = dropped || !kept[len(kept)-1]
	}
	if horizon, ok := b.DeleteHorizon(); !dropped && (deleteHorizon == -1 || ok && horizon == deleteHorizon) {
		return b, nil
	}

	header := Batch(bytes.Clone(b[:BatchHeaderSize]))
	if deleteHorizon != -1 {
		header.setAttributes(header.attributes() | attrDeleteHorizon)
		header.putInt64(atFirstTimestamp, deleteHorizon)
	}
	maxTimestamp := int64(noTimestamp)
	out, err := rewrite(b, header, 0, maxStoredInflated, func(index int, r *Record) bool {
		if kept[index] {
			maxTimestamp = max(maxTimestamp, r.Timestamp)
		}
		return kept[index]
	})
	if err != nil {
		return nil, err
	}
	// An emptied batch keeps its time, by which its producer's state expires.
	if out.RecordCount() > 0 && !out.hasLogAppendTime() {
		out.putInt64(atMaxTimestamp, maxTimestamp)
	}
	out.seal()
	return out, nil
}

var errRewriteTooLarge = errors.New("the rewritten batch is too large")

// rewrite encodes the records of b that edit accepts, as edit leaves them, under a new
// header and in that header's codec. The result has its record count but is not sealed.
func rewrite(b, header Batch, level, maxBytes int, edit func(index int, r *Record) bool) (Batch, error) {
	out := bytes.NewBuffer(append(make([]byte, 0, len(b)), header...))
	deflater, err := newDeflater(out, header.Codec(), level)
	if err != nil {
		return nil, err
	}
	w := recordWriter{deflater: deflater, header: header}
	index := 0
	for r, readErr := range b.storedRecords(true) {
		if err = readErr; err == nil && edit(index, &r) {
			err = w.write(&r)
		}
		if err != nil || out.Len() > maxBytes {
			break
		}
		index++
	}
	if err = errors.Join(err, w.flush(), deflater.Close()); err != nil {
		return nil, err
	}
	if out.Len() > maxBytes {
		return nil, errRewriteTooLarge
	}
	result := Batch(out.Bytes())
	if w.count == 0 {
		// With nothing to inflate, no consumer should try.
		result = result[:BatchHeaderSize]
		result.setAttributes(result.attributes() &^ attrCodec)
	}
	result.putInt32(atRecordCount, w.count)
	return result, nil
}

// recordWriter encodes records and hands them to a compressor in large pieces.
type recordWriter struct {
	deflater io.Writer
	header   Batch
	pending  []byte
	count    int32
}

func (w *recordWriter) write(r *Record) error {
	w.pending = appendRecord(w.pending, r.Timestamp-w.header.firstTimestamp(), r.Offset-w.header.BaseOffset(), r.Key, r.Value, r.headers)
	w.count++
	if len(w.pending) < 4*pieceSize {
		return nil
	}
	return w.flush()
}

func (w *recordWriter) flush() error {
	_, err := w.deflater.Write(w.pending)
	w.pending = w.pending[:0]
	return err
}
