package wire

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// RequestHeader starts every request. A null client id reads as "".
type RequestHeader struct {
	Key, Version  int16
	CorrelationID int32
	ClientID      string
}

// ParseRequestHeader reads the header of a frame that has lost its length prefix.
// If the request's version is flexible, rest still starts with the header's tags.
func ParseRequestHeader(frame []byte) (h RequestHeader, rest []byte, err error) {
	r := kbin.Reader{Src: frame}
	h = RequestHeader{Key: r.Int16(), Version: r.Int16(), CorrelationID: r.Int32()}
	if length := r.Int16(); length > 0 {
		h.ClientID = string(r.Span(int(length)))
	}
	if !r.Ok() {
		return RequestHeader{}, nil, errors.New("the frame ends inside the request header")
	}
	return h, r.Src, nil
}

// DecodeRequest decodes what ParseRequestHeader left, at the header's version. As in
// Kafka, missing bytes are an error and bytes after the last field are ignored. Byte
// fields of the result alias rest.
func DecodeRequest(h RequestHeader, rest []byte, into kmsg.Request) error {
	if h.Version < 0 || h.Version > into.MaxVersion() {
		return fmt.Errorf("%s has no version %d", kmsg.NameForKey(h.Key), h.Version)
	}
	into.SetVersion(h.Version)
	if err := into.ReadFrom(skipHeaderTags(rest, into.IsFlexible())); err != nil {
		return fmt.Errorf("malformed %s v%d request: %w", kmsg.NameForKey(h.Key), h.Version, err)
	}
	return nil
}

func skipHeaderTags(rest []byte, flexible bool) []byte {
	if !flexible {
		return rest
	}
	r := kbin.Reader{Src: rest}
	kmsg.SkipTags(&r)
	return r.Src
}
