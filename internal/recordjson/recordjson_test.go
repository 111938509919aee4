package recordjson

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func FuzzRoundTrip(f *testing.F) {
	for _, data := range []string{"", "text", "\xff\x00", "\\ud800 \\\\ 😀 \ufffd \u2028 <\"", "\xed\xa0\x80"} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		record := &kgo.Record{
			Topic: "t", Partition: 3, Timestamp: time.UnixMilli(5), Value: append([]byte{}, data...),
			Headers: []kgo.RecordHeader{{Key: string(data)}, {Key: string(data), Value: []byte{}}},
		}
		text, err := json.Marshal(From(record))
		if err != nil {
			t.Fatal(err)
		}
		if parsed, err := Parse(text); err != nil || !reflect.DeepEqual(parsed.Kgo(), record) {
			t.Errorf("%s came back as %+v, %v", text, parsed.Kgo(), err)
		}
	})
}

func TestEscapedPairsAreText(t *testing.T) {
	if r, err := Parse([]byte(`{"value":"\ud83d\ude00\\ud83d"}`)); err != nil || string(r.Value) != `😀\ud83d` {
		t.Errorf("got %q, %v", r.Value, err)
	}
}

func TestWhatWouldLoseDataIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"key":"k"}`:                `"value" is missing`,
		`null`:                       `"value" is missing`,
		`{"value":"v","header":[]}`:  `unknown field "header"`,
		`{"value":"v"}{"value":"w"}`: "more follows",
		`{`:                          "not complete",
		`[1]`:                        "expected a JSON object",
		`{"value":{"id":1}}`:         "JSON goes inside a string",
		`{"value":"","timestamp":17000000000000}`: "milliseconds",
		`{"value":"","timestamp":-9999999999999}`: "milliseconds",
		`{"value":"v","key":7}`:                   "must be a string",
		`{"value":{"base64":"!"}}`:                "base64",
		`{"value":"\ud800"}`:                      "not Unicode",
		`{"value":"\ude00\ud83d"}`:                "not Unicode",
		"{\"value\":\"\xe9\"}":                    "not Unicode",
		`{"value":"v","headers":{"a":"b"}}`:       "does not fit",
		`{"value":"v","headers":[{"value":""}]}`:  `no "key"`,
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
