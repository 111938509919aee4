package tools

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// An output is what a tool printed. Its checks take any run of spaces and tabs for one space.
type output struct {
	t             *testing.T
	command, text string
	log           string // standard error
}

// lines leaves out the empty ones.
func (o output) lines() (lines []string) {
	for line := range strings.Lines(o.text) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// count returns how many lines match a pattern, in which … stands for any text.
func (o output) count(pattern string) int {
	exact := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", ".*") + "$")
	return len(slices.DeleteFunc(o.lines(), func(line string) bool { return !exact.MatchString(line) }))
}

// has checks that a whole line matches the pattern.
func (o output) has(format string, args ...any) output {
	o.t.Helper()
	if pattern := fmt.Sprintf(format, args...); o.count(pattern) == 0 {
		o.complain(fmt.Sprintf("no line is %q", pattern))
	}
	return o
}

func (o output) hasTimes(want int, pattern string) output {
	o.t.Helper()
	if got := o.count(pattern); got != want {
		o.complain(fmt.Sprintf("%d lines are %q, want %d", got, pattern, want))
	}
	return o
}

func (o output) logsNothing() output {
	o.t.Helper()
	if o.log != "" {
		o.complain("it logged something")
	}
	return o
}

// is checks all lines, in any order.
func (o output) is(want ...string) {
	o.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(o.lines())), slices.Sorted(slices.Values(want))) {
		o.complain(fmt.Sprintf("the lines are not %q", want))
	}
}

func (o output) complain(fault string) {
	o.t.Helper()
	o.t.Errorf("%s: %s in:\n%.6000s%.2000s", o.command, fault, o.text, o.log)
}
