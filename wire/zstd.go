package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
)

// A batch that inflates to maxZstdWhole or less is decoded in one call, which needs no
// window of its own, so it may declare the largest window that zstd readers accept.
// A larger batch is streamed through a real window, whose size is therefore limited.
const (
	minZstdWhole        = 128 << 10
	maxZstdWhole        = 8 << 20
	maxZstdWindow       = 128 << 20
	maxZstdStreamWindow = 32 << 20
)

type zstdInflater struct {
	input  []byte
	whole  *zstd.Decoder
	stream *zstd.Decoder
}

func (z *zstdInflater) start(compressed []byte) (err error) {
	if z.stream != nil {
		z.stream.Close()
	}
	z.input, z.stream = compressed, nil
	if z.whole == nil {
		// A concurrency of 1 starts no goroutines.
		z.whole, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecodeAllCapLimit(true))
	}
	return err
}

func (z *zstdInflater) appendNext(dst []byte) ([]byte, error) {
	if z.stream != nil {
		dst, err := appendRead(dst, z.stream)
		if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			err = Errorf(kerr.MessageTooLarge, "a zstd batch that inflates past %d bytes may use a window of at most %d", maxZstdWhole, maxZstdStreamWindow)
		}
		return dst, err
	}
	if len(z.input) == 0 {
		return dst, io.EOF
	}
	input := z.input
	z.input = nil
	for room := minZstdWhole; room <= maxZstdWhole; room *= 4 {
		if room < maxZstdWhole && (room < len(input) || 4*room <= cap(dst)) {
			continue
		}
		dst = slices.Grow(dst, room)
		// The verdict on a batch must not depend on how large a pooled buffer happens to be.
		dst = dst[:len(dst):min(cap(dst), len(dst)+maxZstdWhole)]
		if out, err := z.whole.DecodeAll(input, dst); !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return out, err
		}
	}
	var err error
	window := zstdStreamWindow(input)
	z.stream, err = zstd.NewReader(bytes.NewReader(input), zstd.WithDecoderConcurrency(1),
		zstd.WithDecoderMaxWindow(window), zstd.WithDecoderMaxMemory(window))
	return dst, err
}

var zstdWriters [zstd.SpeedBestCompression + 1]sync.Pool // by speed

func newZstdWriter(out io.Writer, level int) (io.WriteCloser, error) {
	speed := zstd.SpeedDefault
	if level != 0 {
		speed = zstd.EncoderLevelFromZstd(level)
	}
	return newPooledWriter(out, &zstdWriters[speed], func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
	})
}
