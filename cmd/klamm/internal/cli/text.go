package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text spells out, as Go would, whatever a terminal would obey rather than show:
// control characters, line ends, changes of direction, and bytes that are not UTF-8.
func Text(s string) string { return escape(s, "", escapeForGo) }

// Lines is Text for what may hold line ends and tabs.
func Lines(s string) string { return escape(s, "\n\t", escapeForGo) }

func escape(s, allowed string, spell func(character string) string) string {
	var out strings.Builder
	done := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		obeyed := unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(allowed, r)
		if obeyed || r == utf8.RuneError && size == 1 {
			out.WriteString(s[done:i])
			out.WriteString(spell(s[i : i+size]))
			done = i + size
		}
		i += size
	}
	if done == 0 {
		return s
	}
	return out.String() + s[done:]
}

func escapeForGo(character string) string {
	return strings.Trim(strconv.QuoteToASCII(character), `"`)
}

func escapeForJSON(character string) string {
	return fmt.Sprintf(`\u%04x`, utf16.Encode([]rune(character))[0]) // All such characters take one unit.
}
