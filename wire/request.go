package wire

import (
	"errors"
	"fmt"
	"math"
	"reflect"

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
// Kafka, missing bytes and overlong strings are errors, and bytes after the last field
// are ignored. Byte fields of the result alias rest.
//
// Decoding can take about a hundred times the memory of its input, so the caller must
// bound every request but Produce, whose shape is checked here first.
func DecodeRequest(h RequestHeader, rest []byte, into kmsg.Request) error {
	if h.Version < 0 || h.Version > into.MaxVersion() {
		return fmt.Errorf("%s has no version %d", kmsg.NameForKey(h.Key), h.Version)
	}
	into.SetVersion(h.Version)
	if err := decodeBody(rest, into); err != nil {
		return fmt.Errorf("malformed %s v%d request: %w", kmsg.NameForKey(h.Key), h.Version, err)
	}
	return nil
}

var errLongString = fmt.Errorf("a string is longer than %d bytes", math.MaxInt16)

func decodeBody(rest []byte, into kmsg.Request) error {
	r := shapeReader{Reader: kbin.Reader{Src: rest}, flexible: into.IsFlexible()}
	if r.skipTags(); !r.Ok() {
		return errors.New("the frame ends inside the header's tags")
	}
	body := r.Src
	if into.Key() == kmsg.Produce.Int16() {
		if err := r.checkProduce(into.GetVersion()); err != nil {
			return err
		}
		return into.ReadFrom(body)
	}
	if err := into.ReadFrom(body); err != nil {
		return err
	}
	// A flexible version can carry a string that older versions, and stored records,
	// could not hold when it is sent back.
	if r.flexible && len(body) > math.MaxInt16 && hasLongString(reflect.ValueOf(into)) {
		return errLongString
	}
	return nil
}

func hasLongString(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String:
		return v.Len() > math.MaxInt16
	case reflect.Pointer:
		return hasLongString(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if hasLongString(v.Field(i)) {
				return true
			}
		}
	case reflect.Slice:
		if kind := v.Type().Elem().Kind(); kind != reflect.Struct && kind != reflect.String {
			return false
		}
		for i := range v.Len() {
			if hasLongString(v.Index(i)) {
				return true
			}
		}
	}
	return false
}

const (
	// maxProduceItems bounds the topics, partitions and tags of a Produce request, and
	// with them the memory that decoding and answering it takes.
	maxProduceItems = 250_000
	itemsPerTag     = 8 // each may cost a map

	firstProduceWithTransactions = 3
	firstProduceWithTopicIDs     = 13
)

// shapeReader walks a request without allocating.
type shapeReader struct {
	kbin.Reader
	flexible   bool
	items      int
	longString bool
}

func (r *shapeReader) checkProduce(version int16) error {
	if version >= firstProduceWithTransactions {
		r.skipString()
	}
	r.Span(2 + 4) // acks and timeout
	for topics := r.length(); topics > 0 && r.nextItem(); topics-- {
		if version >= firstProduceWithTopicIDs {
			r.Span(16)
		} else {
			r.skipString()
		}
		for partitions := r.length(); partitions > 0 && r.nextItem(); partitions-- {
			r.Span(4)
			size := r.length()
			if size < 0 && r.Ok() {
				return errors.New("a partition's records are null")
			}
			r.Span(size)
			r.skipTags()
		}
		r.skipTags()
	}
	r.skipTags()
	switch {
	case r.items > maxProduceItems:
		return fmt.Errorf("it has more than %d topics and partitions, or too many tags", maxProduceItems)
	case r.longString:
		return errLongString
	}
	return r.Complete()
}

func (r *shapeReader) nextItem() bool {
	r.items++
	return r.items <= maxProduceItems && r.Ok()
}

// length reads the length of an array or of bytes. Null is negative.
func (r *shapeReader) length() int {
	if r.flexible {
		return int(r.Uvarint()) - 1
	}
	return int(r.Int32())
}

func (r *shapeReader) skipString() {
	var size int
	if r.flexible {
		size = r.length()
	} else {
		size = int(r.Int16())
	}
	r.longString = r.longString || size > math.MaxInt16
	r.Span(max(size, 0))
}

func (r *shapeReader) skipTags() {
	if !r.flexible {
		return
	}
	for tags := r.Uvarint(); tags > 0 && r.Ok(); tags-- {
		r.items += itemsPerTag
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}
