package seed

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"
)

const (
	timeOfSeeding = -1
	maxJSONDepth  = 100
)

type record struct {
	at         place
	key, value []byte
	headers    []kmsg.Header
	timestamp  int64
	partition  int // -1 unless given
}

func (t *topic) readRecords(list *item) {
	for entry := range list.entries() {
		f := entry.fields("key", "value", "headers", "partition", "timestamp")
		if !f.get("value").given() {
			entry.fail("has no value; `value: null` makes a tombstone")
		}
		r := record{
			at: entry.place(), key: readBytes(f.get("key")), value: readBytes(f.get("value")),
			headers: readHeaders(f.get("headers")), timestamp: readTimestamp(f.get("timestamp")), partition: -1,
		}
		if chosen := f.get("partition"); chosen.given() {
			r.partition = chosen.number(0, maxPartitions-1)
		}
		t.listed = append(t.listed, r)
	}
}

// deal settles the number of partitions, and puts each record in one.
func (t *topic) deal(defaultPartitions int) error {
	if t.spec.Partitions < 0 {
		if defaultPartitions > maxPartitions {
			return t.at.errorf("num.partitions is above the %d that a seeded topic may have; give partitions", maxPartitions)
		}
		t.spec.Partitions = int32(defaultPartitions)
	}
	if len(t.listed) == 0 {
		return nil
	}
	count, turn := int(t.spec.Partitions), 0
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(t.spec.Name) // murmur2, as in Java's client
	t.records = make([][]record, count)
	for _, r := range t.listed {
		var partition int
		switch {
		case r.partition >= count:
			return r.at.errorf("partition must be from 0 to %d, not %d", count-1, r.partition)
		case r.partition >= 0:
			partition = r.partition
		case r.key != nil:
			partition = byKey.Partition(&kgo.Record{Key: r.key}, count)
		default:
			partition, turn = turn%count, turn+1
		}
		t.records[partition] = append(t.records[partition], r)
	}
	return nil
}

// readBytes returns nil for null, text as typed, !!binary decoded, and a structure as JSON.
func readBytes(it *item) []byte {
	switch {
	case it.isNull():
		refuseBlank(it)
		return nil
	case it.node.Tag == "!!binary" && it.node.Kind == yaml.ScalarNode:
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(it.node.Value), ""))
		if err != nil {
			it.fail("!!binary must be base64: %w", err)
		}
		return decoded
	case it.is(yaml.ScalarNode):
		return []byte(it.text())
	}
	return appendJSON(nil, it, 0)
}

// refuseBlank refuses what YAML takes for null only because nothing is there,
// as after `value: #fff`, or after the comma in {text: hello, world}.
func refuseBlank(it *item) {
	if it.given() && it.node.Value == "" {
		it.fail(`is blank; write null or "", and put text in quotes if it has a # or a comma`)
	}
}

func appendJSON(out []byte, it *item, depth int) []byte {
	switch {
	case depth > maxJSONDepth:
		it.fail("is nested more than %d deep", maxJSONDepth)
		return out
	case it.is(yaml.MappingNode):
		out = append(out, '{')
		for _, value := range it.pairs() {
			out = append(appendString(out, value.key), ':')
			out = append(appendJSON(out, value, depth+1), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case it.is(yaml.SequenceNode):
		out = append(out, '[')
		for entry := range it.entries() {
			out = append(appendJSON(out, entry, depth+1), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	}
	switch text := it.node.Value; it.node.Tag {
	case "!!null":
		refuseBlank(it)
		return append(out, "null"...)
	case "!!bool":
		return append(out, strings.ToLower(text)...)
	case "!!int", "!!float":
		if !json.Valid([]byte(text)) {
			it.fail("%.60s may be a number or text; put it in quotes, or write the number as JSON does", text)
		}
		return append(out, text...)
	default:
		return appendString(out, text)
	}
}

func appendString(out []byte, text string) []byte {
	buffer := bytes.NewBuffer(out)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // any string can be encoded
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// readHeaders takes a mapping, or a list of them in which a name may recur.
func readHeaders(it *item) (headers []kmsg.Header) {
	if it.isNull() {
		return nil
	}
	for mapping := range it.oneOrMore() {
		for _, header := range mapping.pairs() {
			headers = append(headers, kmsg.Header{Key: header.key, Value: readBytes(header)})
		}
	}
	return headers
}

// readTimestamp takes a time without a zone for UTC, as YAML does.
func readTimestamp(it *item) int64 {
	if !it.given() {
		return timeOfSeeding
	}
	text := strings.ToUpper(strings.TrimSpace(it.text()))
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil && millis >= 0 {
		return millis
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", time.DateOnly} {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && at.UnixMilli() >= 0 {
			return at.UnixMilli()
		}
	}
	it.fail("must be milliseconds since 1970, or a time since then such as 2024-01-31 or 2024-01-31T09:30:00Z")
	return timeOfSeeding
}
