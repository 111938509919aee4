package doctor

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
)

// printable escapes what a terminal would act on, or not show.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// command returns a klamm command for a POSIX shell. It is "" unless the arguments can be
// shown as they are.
func (x *exam) command(args []string, operands ...string) string {
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		operands = slices.Insert(operands, 0, "--")
	}
	words := slices.Concat([]string{"klamm"}, args, x.ConnectionFlags, operands)
	for i, word := range words {
		if !utf8.ValidString(word) || printable(word) != word {
			return ""
		}
		if word == "" || strings.ContainsFunc(word, specialInShell) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func specialInShell(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_./:", r)
}

// listed names the first few.
func listed(names []string) string {
	const most = 6
	order.Sort(names, client.InternalLast)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func rounded(d time.Duration) time.Duration { return d.Round(time.Second) }

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
