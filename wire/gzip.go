package wire

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

type gzipInflater struct {
	input  bytes.Reader
	reader gzip.Reader
}

func (g *gzipInflater) start(compressed []byte) error {
	g.input.Reset(compressed)
	if compressed == nil {
		return nil
	}
	return g.reader.Reset(&g.input)
}

func (g *gzipInflater) appendNext(dst []byte) ([]byte, error) { return appendRead(dst, &g.reader) }

var gzipWriters [gzip.BestCompression + 1]sync.Pool // by level

func newGzipWriter(out io.Writer, level int) (io.WriteCloser, error) {
	if level < gzip.BestSpeed || level > gzip.BestCompression {
		level = 6 // zlib's default
	}
	return newPooledWriter(out, &gzipWriters[level], func() (*gzip.Writer, error) {
		return gzip.NewWriterLevel(io.Discard, level)
	})
}
