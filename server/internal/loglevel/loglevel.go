// Package loglevel lets a running node's log level be changed, whatever handler
// the embedding program gave it. It takes no locks.
package loglevel

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
)

// names are Kafka's levels, from the lowest. They lie as far apart as slog's.
var names = []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"}

func levelAt(index int) slog.Level { return slog.LevelDebug + slog.Level(4*(index-1)) }

// Names returns the levels that Set takes.
func Names() []string { return slices.Clone(names) }

// Switch holds the level of one logger, and of those derived from it.
type Switch struct {
	root   slog.Handler
	chosen atomic.Pointer[slog.Level] // nil leaves it to the handler
}

// Wrap returns a logger that acts as the given one until its switch is set.
func Wrap(logger *slog.Logger) (*slog.Logger, *Switch) {
	s := new(Switch)
	s.root = handler{logger.Handler(), s}
	return slog.New(s.root), s
}

// Get names the lowest level that is logged.
func (s *Switch) Get(ctx context.Context) string {
	for i, name := range names {
		if s.root.Enabled(ctx, levelAt(i)) {
			return name
		}
	}
	return names[len(names)-1]
}

// Set takes one of Names.
func (s *Switch) Set(name string) { s.chosen.Store(new(levelAt(slices.Index(names, name)))) }

// A handler need only replace Enabled: slog's own do not check the level in Handle.
type handler struct {
	slog.Handler
	level *Switch
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	if chosen := h.level.chosen.Load(); chosen != nil {
		return level >= *chosen
	}
	return h.Handler.Enabled(ctx, level)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.level}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.level}
}
