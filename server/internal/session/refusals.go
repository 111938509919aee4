package session

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"
)

// In each period a kind of refusal gets linesPerKind lines. Kinds beyond maxKinds count as one.
const (
	refusalPeriod = 10 * time.Second
	linesPerKind  = 10
	maxKinds      = 32
	kindLength    = 64
)

// Refusals logs what clients cause, at a rate that they cannot raise. A flood of one kind
// does not hide another.
type Refusals struct {
	// Note, if set before the first connection, is told of each warning, whatever the log's level and rate.
	Note   func(client *Client, reason error)
	logger *slog.Logger

	mu      sync.Mutex
	since   time.Time
	lines   map[string]int
	omitted int
}

// Log writes one line, unless there have been too many like it. The next line counts those.
func (r *Refusals) Log(level slog.Level, message string, client *Client, reason error) {
	if r.Note != nil && level >= slog.LevelWarn {
		r.Note(client, reason)
	}
	if !r.logger.Enabled(context.Background(), level) {
		return
	}
	omitted, due := r.count(kindOf(reason))
	if !due {
		return
	}
	attrs := []slog.Attr{slog.String("listener", client.Listener), slog.Any("client", client.RemoteAddr), slog.String("reason", reason.Error())}
	if omitted > 0 {
		attrs = append(attrs, slog.Int("omitted_lines", omitted))
	}
	r.logger.LogAttrs(context.Background(), level, message, attrs...)
}

// kindOf is the start of a reason, without its figures.
func kindOf(reason error) string {
	words := strings.Join(strings.FieldsFunc(reason.Error(), unicode.IsDigit), "")
	return strings.Clone(words[:min(len(words), kindLength)])
}

func (r *Refusals) count(kind string) (omitted int, due bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) >= refusalPeriod {
		r.since, r.lines = time.Now(), map[string]int{}
	}
	if r.lines[kind] == 0 && len(r.lines) >= maxKinds {
		kind = ""
	}
	if r.lines[kind] == linesPerKind {
		r.omitted++
		return 0, false
	}
	r.lines[kind]++
	omitted, r.omitted = r.omitted, 0
	return omitted, true
}
