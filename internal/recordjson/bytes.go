package recordjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Bytes is null in JSON if it is nil, a string if it is UTF-8, and else {"base64": "..."}.
type Bytes []byte

type binary struct {
	Base64 *string `json:"base64"`
}

// MarshalJSON leaves it to the caller's encoder whether to escape HTML.
func (b Bytes) MarshalJSON() ([]byte, error) {
	switch {
	case b == nil:
		return []byte("null"), nil
	case !utf8.Valid(b):
		return json.Marshal(binary{new(base64.StdEncoding.EncodeToString(b))})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(string(b))
	return text.Bytes(), err
}

// UnmarshalJSON refuses the strings that package json would silently repair.
func (b *Bytes) UnmarshalJSON(data []byte) (err error) {
	var wrapped binary
	switch {
	case string(data) == "null":
		*b = nil
	case bytes.HasPrefix(data, []byte(`"`)):
		if !utf8.Valid(data) || hasLoneSurrogate(data) {
			return errors.New(`a string is not Unicode text; write binary data as {"base64":"..."}`)
		}
		var text string
		err = json.Unmarshal(data, &text)
		*b = append(Bytes{}, text...)
	case decode(data, &wrapped) == nil && wrapped.Base64 != nil:
		if *b, err = base64.StdEncoding.DecodeString(*wrapped.Base64); err != nil {
			return fmt.Errorf(`in "base64": %w`, err)
		}
	default:
		return errors.New(`a key or value must be a string, null or {"base64":"..."}; JSON goes inside a string`)
	}
	return err
}

func hasLoneSurrogate(quoted []byte) bool {
	for rest, found := quoted, true; found; {
		if _, rest, found = bytes.Cut(rest, []byte(`\`)); len(rest) == 0 {
			break
		}
		if first := escapedUnit(rest); !utf16.IsSurrogate(first) {
			rest = rest[1:]
		} else if next, escaped := bytes.CutPrefix(rest[5:], []byte(`\`)); escaped && utf16.DecodeRune(first, escapedUnit(next)) != utf8.RuneError {
			rest = next[5:]
		} else {
			return true
		}
	}
	return false
}

// escapedUnit reads uXXXX, and gives 0 for any other escape.
func escapedUnit(text []byte) rune {
	if len(text) < 5 || text[0] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[1:5]), 16, 16)
	return rune(unit)
}
