package wire

import (
	"encoding/binary"
	"io"
	"iter"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// File is a counted reference to an open file.
type File interface {
	io.ReaderAt
	// OSFile returns the file for sendfile, or nil if its bytes must be copied.
	OSFile() *os.File
	// Release gives up the reference.
	Release()
}

// FileRange is a run of bytes in a file. The zero value is empty.
type FileRange struct {
	File           File
	Offset, Length int64
}

// Release gives up the file. The range's holder calls it once.
func (r FileRange) Release() {
	if r.File != nil {
		r.File.Release()
	}
}

// Response is one response frame, length prefix included: bytes with file ranges between them.
type Response struct {
	buf     []byte
	splices []splice
	inFiles int64
}

// splice puts a file range before buf[at].
type splice struct {
	at      int
	records FileRange
}

const maxPooledResponse = 256 << 10

var responses = sync.Pool{New: func() any { return &Response{buf: make([]byte, 0, 256)} }}

// EncodeResponse frames r at the version that is set on it.
func EncodeResponse(correlationID int32, r kmsg.Response) *Response {
	// An ApiVersions header never has tags: the client cannot yet know which versions have them.
	out := beginResponse(correlationID, r.IsFlexible() && r.Key() != kmsg.ApiVersions.Int16())
	out.buf = r.AppendTo(out.buf)
	return out.finish()
}

func beginResponse(correlationID int32, headerTags bool) *Response {
	r := responses.Get().(*Response)
	r.buf = binary.BigEndian.AppendUint32(r.buf[:4], uint32(correlationID))
	if headerTags {
		r.buf = append(r.buf, 0)
	}
	return r
}

func (r *Response) splice(records FileRange) {
	if records.Length == 0 {
		records.Release()
		return
	}
	r.splices = append(r.splices, splice{len(r.buf), records})
	r.inFiles += records.Length
}

func (r *Response) finish() *Response {
	binary.BigEndian.PutUint32(r.buf, uint32(r.Size()-4))
	return r
}

// Size is the number of bytes that the response puts on the wire.
func (r *Response) Size() int64 { return int64(len(r.buf)) + r.inFiles }

// InFiles is the part of Size that comes from file ranges.
func (r *Response) InFiles() int64 { return r.inFiles }

// Memory is the number of bytes that the response keeps from the collector.
func (r *Response) Memory() int64 { return int64(cap(r.buf)) }

// Parts yields the frame in order, each time some bytes and then a file range. The
// last range is empty. The response still owns both.
func (r *Response) Parts() iter.Seq2[[]byte, FileRange] {
	return func(yield func([]byte, FileRange) bool) {
		from := 0
		for _, s := range r.splices {
			if !yield(r.buf[from:s.at], s.records) {
				return
			}
			from = s.at
		}
		yield(r.buf[from:], FileRange{})
	}
}

// Release frees the bytes and the file ranges. The response must not be used afterwards.
func (r *Response) Release() {
	for _, s := range r.splices {
		s.records.Release()
	}
	if cap(r.buf) <= maxPooledResponse {
		clear(r.splices)
		*r = Response{buf: r.buf[:0], splices: r.splices[:0]}
		responses.Put(r)
	}
}
