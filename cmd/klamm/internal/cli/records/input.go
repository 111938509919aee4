package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/recordjson"
)

const (
	// framingBytes and headerFramingBytes are the most that a batch adds to a lone record's data.
	framingBytes, headerFramingBytes = 86, 8
	// jsonGrowth is how many times longer than its record a line of JSON may be.
	jsonGrowth = 8
)

// format says how input becomes records.
type format struct {
	json, whole, keepPartitions bool
	separator                   separator
	fixedKey                    []byte
	fixedPartition              *int32
	headers                     []kgo.RecordHeader

	partitions, batchBytes int // the topic's
}

type numbered struct {
	*kgo.Record
	line int
}

// records yields the input's records, up to the first line that it refuses.
func (f *format) records(input io.Reader) iter.Seq2[numbered, error] {
	return func(yield func(numbered, error) bool) {
		if f.whole {
			yield(f.wholeRecord(input))
			return
		}
		lines, number := bufio.NewScanner(input), 1
		lines.Buffer(make([]byte, 64<<10), f.batchBytes*jsonGrowth)
		for ; lines.Scan() && lines.Err() == nil; number++ { // After an error, the last line may be cut short.
			line := lines.Bytes()
			if number == 1 || f.json {
				line = bytes.TrimPrefix(line, []byte("\ufeff"))
			}
			if f.json && len(bytes.TrimSpace(line)) == 0 {
				continue
			}
			record, err := f.parse(line)
			if !yield(numbered{record, number}, atLine(number, err)) || err != nil {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(numbered{}, atLine(number, f.tooLarge()))
		} else if err != nil {
			yield(numbered{}, atLine(number, err))
		}
	}
}

func atLine(number int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("stopped at line %d: %w", number, err)
}

func (f *format) wholeRecord(input io.Reader) (numbered, error) {
	value, err := io.ReadAll(io.LimitReader(input, int64(f.batchBytes)))
	if err != nil {
		return numbered{}, err
	}
	record := &kgo.Record{Key: f.fixedKey, Value: value}
	return numbered{record, 1}, f.finish(record)
}

func (f *format) parse(line []byte) (record *kgo.Record, err error) {
	const otherWays = "Binary data goes in with --whole or --json."
	switch {
	case bytes.IndexByte(line, 0) >= 0 || bytes.HasPrefix(line, []byte("\xff\xfe")) || bytes.HasPrefix(line, []byte("\xfe\xff")):
		return nil, client.Advise(errors.New("it is binary data, or text in UTF-16"), "Save text as UTF-8. "+otherWays)
	case bytes.IndexByte(line, '\r') >= 0:
		return nil, client.Advise(errors.New("it has a carriage return that may or may not end a line"), "End lines with LF or CRLF. "+otherWays)
	case f.json:
		record, err = f.parseJSON(line)
	default:
		record, err = f.parseText(append([]byte{}, line...))
	}
	if err != nil {
		return nil, err
	}
	return record, f.finish(record)
}

func (f *format) parseText(line []byte) (*kgo.Record, error) {
	if f.separator == nil {
		return &kgo.Record{Key: f.fixedKey, Value: line}, nil
	}
	key, value, found := bytes.Cut(line, f.separator)
	if !found {
		return nil, fmt.Errorf("it has no key separator %q", f.separator)
	}
	return &kgo.Record{Key: key, Value: value}, nil
}

// parseJSON takes the topic, partition and offset of a consumed record as where it came from.
func (f *format) parseJSON(line []byte) (*kgo.Record, error) {
	given, err := recordjson.Parse(line)
	if err != nil {
		return nil, client.Advise(err, "With --json, a line describes a record: see `klamm produce --help`. Without it, each line is a value.")
	}
	record := given.Kgo()
	record.Topic = ""
	switch {
	case f.keepPartitions && (record.Partition < 0 || int(record.Partition) >= f.partitions):
		return nil, fmt.Errorf(`--keep-partitions needs a "partition" from 0 to %d`, f.partitions-1)
	case !f.keepPartitions && f.fixedPartition == nil && given.Partition != nil && given.Offset == nil:
		return nil, errors.New("it names a partition, which needs --keep-partitions")
	}
	return record, nil
}

// finish checks the size here, so that no later line is sent after one that is too large.
func (f *format) finish(record *kgo.Record) error {
	if record.Headers = append(record.Headers, f.headers...); f.fixedPartition != nil {
		record.Partition = *f.fixedPartition
	}
	size := framingBytes + len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		size += headerFramingBytes + len(h.Key) + len(h.Value)
	}
	if size > f.batchBytes {
		return f.tooLarge()
	}
	return nil
}

func (f *format) tooLarge() error {
	return client.Refusal(kerr.MessageTooLarge, fmt.Sprintf("the record, with its framing, is over the limit of %d bytes", f.batchBytes))
}
