package kerberos

import (
	"crypto/sha256"
	"sync"
	"time"
)

// maxRemembered bounds a generation of Replays.
const maxRemembered = 1 << 17

// Replays holds the authenticators seen lately, in two generations. A node's listeners
// share one, or a login overheard on one could be repeated on another. The zero value
// is ready. gokrb5's own cache is a global with a goroutine that never ends.
type Replays struct {
	mu            sync.Mutex
	recent, older map[[sha256.Size]byte]bool
	since         time.Time
}

func (r *Replays) seen(authenticator []byte, skew time.Duration) bool {
	digest := sha256.Sum256(authenticator)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent[digest] || r.older[digest] {
		return true
	}
	if time.Since(r.since) > 2*skew || len(r.recent) == maxRemembered {
		r.recent, r.older, r.since = map[[sha256.Size]byte]bool{}, r.recent, time.Now()
	}
	r.recent[digest] = true
	return false
}
