package oauth

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm-broker/klamm/internal/config"
)

// keyring caches a JWKS. Logins refresh it, so it needs no goroutine. While its
// source fails, the last keys stay in use.
type keyring struct {
	source *config.KeySource
	logger *slog.Logger

	fetching  sync.Mutex // held for a whole fetch; guards the three fields below
	nextFetch time.Time
	backoff   time.Duration
	failure   error

	mu      sync.Mutex
	keys    []jose.JSONWebKey
	fetched time.Time
}

// find returns at least one key that may have made a signature. id is "" for any.
func (k *keyring) find(ctx context.Context, id, algorithm string) ([]jose.JSONWebKey, error) {
	found, fresh := k.cached(id, algorithm)
	if len(found) == 0 {
		k.fetching.Lock()
	} else if fresh || !k.fetching.TryLock() {
		return found, nil
	}
	defer k.fetching.Unlock()
	if found, fresh = k.cached(id, algorithm); (len(found) == 0 || !fresh) && !time.Now().Before(k.nextFetch) {
		k.fetch(ctx)
		if found, _ = k.cached(id, algorithm); len(found) > 0 && k.failure == nil {
			k.backoff = 0
		}
		k.backoff = max(min(2*k.backoff, k.source.MaxBackoff), k.source.Backoff)
		k.nextFetch = time.Now().Add(k.backoff)
	}
	switch {
	case len(found) > 0:
		return found, nil
	case k.failure != nil:
		return nil, k.failure
	default:
		return nil, fmt.Errorf("the JWKS has no key %.100q for %s", id, algorithm)
	}
}

func (k *keyring) cached(id, algorithm string) (found []jose.JSONWebKey, fresh bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range k.keys {
		if (id == "" || key.KeyID == id) && (key.Algorithm == "" || key.Algorithm == algorithm) {
			found = append(found, key)
		}
	}
	// A file is cheap to read, and a key that is taken out of it must stop working.
	return found, k.source.URL.Scheme != "file" && time.Since(k.fetched) < k.source.Refresh
}

func (k *keyring) fetch(ctx context.Context) {
	keys, err := loadKeys(ctx, k.source.URL)
	if k.failure = err; err != nil {
		k.logger.Warn("cannot refresh the keys of OAUTHBEARER", "error", err)
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.keys, k.fetched = keys, time.Now()
}

// loadKeys passes over keys of other kinds and uses, as RFC 7517 asks.
func loadKeys(ctx context.Context, location *url.URL) (keys []jose.JSONWebKey, err error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	data, err := read(ctx, &http.Request{Method: http.MethodGet, URL: location, Header: http.Header{}})
	if err != nil {
		return nil, fmt.Errorf("read the JWKS: %w", err)
	}
	if err := json.Unmarshal(data, &set); err != nil || set.Keys == nil {
		return nil, fmt.Errorf(`%s is not a JWKS: a JSON object with a list "keys"`, location.Redacted())
	}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) != nil {
			continue
		}
		if public := key.Public(); public.Valid() && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, public)
		}
	}
	return keys, nil
}
