package offsets

import (
	"time"

	"github.com/klamm-broker/klamm/coordinator/internal/record"
	"github.com/klamm-broker/klamm/internal/shard"
)

// Expiry says which of a group's offsets can expire now. The zero value keeps all.
type Expiry struct {
	// Unused reports whether the group has no use for a topic's offsets.
	Unused func(topic string) bool
	// Since is when retention began; if zero, it began with each commit.
	Since time.Time
}

// Expire removes the unused offsets whose time is up.
func (t *Table) Expire(s *shard.Step, e Expiry, retention time.Duration) error {
	if e.Unused == nil {
		return nil
	}
	for p, c := range t.commits {
		if e.isPast(&c, s.Now().UnixMilli(), retention) && e.Unused(p.Topic) && !t.Unstable(p) {
			if err := t.Delete(s, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e Expiry) isPast(c *record.Commit, now int64, retention time.Duration) bool {
	switch {
	case c.ExpiresAt != record.NoExpiry:
		return now >= c.ExpiresAt
	case e.Since.IsZero():
		return now-c.CommittedAt >= retention.Milliseconds()
	default:
		return now-e.Since.UnixMilli() >= retention.Milliseconds()
	}
}
