package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

const jsonFlag = "json"

// JSONFlag gives cmd and its subcommands --json. It returns cmd.
func JSONFlag(cmd *cobra.Command) *cobra.Command {
	cmd.PersistentFlags().Bool(jsonFlag, false, "print JSON")
	return cmd
}

// WantsJSON reports whether --json was given.
func WantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool(jsonFlag)
	return wanted
}

// Show writes a command's result: value under --json, and else what describe puts on a page.
func Show[T any](cmd *cobra.Command, value T, describe func(*Page)) error {
	if WantsJSON(cmd) {
		return WriteJSON(cmd.OutOrStdout(), value)
	}
	return Write(cmd.OutOrStdout(), describe)
}

// Write writes what describe puts on a page.
func Write(w io.Writer, describe func(*Page)) error {
	var text bytes.Buffer
	page := Page{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	describe(&page)
	if err := page.columns.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

// WriteJSON writes value on one line. A nil list is [], as long as it is the whole value.
func WriteJSON[T any](w io.Writer, value T) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	line := strings.TrimSuffix(text.String(), "\n")
	if line == "null" {
		line = "[]"
	}
	_, err := io.WriteString(w, escape(line, "", escapeForJSON)+"\n")
	return err
}

// Note tells the user something on standard error, which keeps it out of a pipe.
func Note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), Lines(fmt.Sprintf(format, args...)))
}

// Page collects lines and tables. All that goes on it stays text on a terminal.
type Page struct{ columns *tabwriter.Writer }

// Line adds one line. It ends the table above it.
func (p *Page) Line(format string, args ...any) {
	fmt.Fprintln(p.columns, Text(fmt.Sprintf(format, args...)))
}

// Row adds a row, whose cells line up with those of the rows next to it. An
// empty or nil cell shows as a dash, and a list has commas between its items.
func (p *Page) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		switch cell := cell.(type) {
		case []int32:
			texts[i] = List(cell)
		case []string:
			texts[i] = List(cell)
		case *int64:
			if cell != nil {
				texts[i] = fmt.Sprint(*cell)
			}
		default:
			texts[i] = fmt.Sprint(cell)
		}
		if texts[i] = Text(texts[i]); texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(p.columns, strings.Join(texts, "\t"))
}

// List puts commas between items.
func List[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, ",")
}

// Count gives "1 topic" or "2 topics".
func Count[N int | int16 | int32 | int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Size gives a number of bytes in a fitting unit.
func Size(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}
