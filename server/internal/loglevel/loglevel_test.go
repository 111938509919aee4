package loglevel

import (
	"log/slog"
	"strings"
	"testing"
)

func TestTheSwitchOverridesTheHandlerInBothDirections(t *testing.T) {
	var out strings.Builder
	root, level := Wrap(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelWarn})))
	derived := root.With("node", 1).WithGroup("g")
	expect := func(name string, lines int) {
		t.Helper()
		out.Reset()
		for _, log := range []func(string, ...any){derived.Debug, derived.Info, derived.Warn, derived.Error} {
			log("text")
		}
		if got := level.Get(t.Context()); got != name || strings.Count(out.String(), "node=1") != lines {
			t.Errorf("at %s, wanted as %s, it logs:\n%s", got, name, &out)
		}
	}
	expect("WARN", 2)
	for name, lines := range map[string]int{"TRACE": 4, "DEBUG": 4, "INFO": 3, "ERROR": 1, "FATAL": 0} {
		level.Set(name)
		expect(name, lines)
	}
}
