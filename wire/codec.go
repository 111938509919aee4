package wire

import (
	"fmt"
	"io"
	"slices"
	"sync"
)

// Codec is a batch's compression, numbered as in its attributes.
type Codec int8

// The codecs.
const (
	CodecNone Codec = iota
	CodecGzip
	CodecSnappy
	CodecLZ4
	CodecZstd
)

// String returns the codec's name, as a producer's compression.type has it.
func (c Codec) String() string {
	if c < CodecNone || c > CodecZstd {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return [...]string{"none", "gzip", "snappy", "lz4", "zstd"}[c]
}

// An inflater decompresses one batch's records a piece at a time.
type inflater interface {
	// start begins a new input; nil drops the old one.
	start(compressed []byte) error
	// appendNext appends the next piece to dst. It returns io.EOF after the last.
	appendNext(dst []byte) ([]byte, error)
}

// pieceSize is how much a codec without blocks of its own inflates at a time.
const pieceSize = 64 << 10

// appendRead appends one read from r to dst.
func appendRead(dst []byte, r io.Reader) ([]byte, error) {
	dst = slices.Grow(dst, pieceSize)
	n, err := r.Read(dst[len(dst) : len(dst)+pieceSize])
	if n > 0 && err == io.EOF {
		err = nil
	}
	return dst[:len(dst)+n], err
}

// newDeflater returns a writer that compresses into out. Level 0 is the codec's
// default. Close must be called, once.
func newDeflater(out io.Writer, codec Codec, level int) (io.WriteCloser, error) {
	switch codec {
	case CodecNone:
		return plainWriter{out}, nil
	case CodecGzip:
		return newGzipWriter(out, level)
	case CodecSnappy:
		return newXerialWriter(out)
	case CodecLZ4:
		return newLZ4Writer(out, level)
	case CodecZstd:
		return newZstdWriter(out, level)
	}
	return nil, fmt.Errorf("unknown compression %v", codec)
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

// pooledWriter returns a compressor to its pool on Close.
type pooledWriter struct {
	resettableWriter
	pool *sync.Pool
}

type resettableWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newPooledWriter[W resettableWriter](out io.Writer, pool *sync.Pool, create func() (W, error)) (io.WriteCloser, error) {
	w, ok := pool.Get().(W)
	if !ok {
		var err error
		if w, err = create(); err != nil {
			return nil, err
		}
	}
	w.Reset(out)
	return pooledWriter{w, pool}, nil
}

func (w pooledWriter) Close() error {
	err := w.resettableWriter.Close()
	w.Reset(io.Discard)
	w.pool.Put(w.resettableWriter)
	return err
}
