package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// TimeLayout is RFC 3339 with the milliseconds of a record's timestamp.
const TimeLayout = "2006-01-02T15:04:05.000Z07:00"

// DescribeRecord gives all of a record on one line that is safe on a terminal.
func DescribeRecord(r *kgo.Record) string {
	var line strings.Builder
	fmt.Fprintf(&line, "%s/%d@%d %s key=%s", Text(r.Topic), r.Partition, r.Offset, r.Timestamp.UTC().Format(TimeLayout), quoted(r.Key))
	for _, h := range r.Headers {
		fmt.Fprintf(&line, " header:%q=%s", h.Key, quoted(h.Value))
	}
	return line.String() + " value=" + quoted(r.Value)
}

// quoted leaves the quotes within JSON as they are, for the eye.
func quoted(data []byte) string {
	text := string(data)
	switch {
	case data == nil:
		return "null"
	case strings.Contains(text, `"`) && !strings.Contains(text, "'") && Text(text) == text:
		return "'" + text + "'"
	}
	return strconv.Quote(text)
}
