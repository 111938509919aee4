package controller

import (
	"encoding/base64"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

func (b *batch) changeToken(req *peer.TokenRequest) (kmsg.Response, error) {
	change := b.createToken
	switch req.Action {
	case peer.CreateToken:
	case peer.RenewToken:
		change = b.renewToken
	case peer.ExpireToken:
		change = b.expireToken
	default:
		return nil, wire.Errorf(kerr.InvalidRequest, "token action %d is unknown", req.Action)
	}
	t, err := change(req)
	return &peer.TokenResponse{ID: t.ID, IssuedAt: t.IssuedAt, ExpiresAt: t.ExpiresAt, MaxAt: t.MaxAt}, err
}

func (b *batch) createToken(req *peer.TokenRequest) (t metadata.Token, err error) {
	if len(req.Renewers) > maxRenewers {
		return t, errTooMany("renewers of a token", maxRenewers)
	}
	if err := checkLengths("a principal", append([]string{req.Owner, req.Requester}, req.Renewers...)...); err != nil {
		return t, err
	}
	if b.checkRoomForToken(req.Requester) != nil {
		b.removeExpiredTokens()
		if err := b.checkRoomForToken(req.Requester); err != nil {
			return t, err
		}
	}
	t = metadata.Token{Owner: req.Owner, Requester: req.Requester, Renewers: req.Renewers, IssuedAt: b.Now.UnixMilli()}
	t.MaxAt = t.IssuedAt + atMost(req.Millis, b.Settings.TokenMaxLifetime)
	t.ExpiresAt = min(t.MaxAt, t.IssuedAt+b.Settings.TokenRenewalPeriod.Milliseconds())
	// Command lines take a leading dash for a flag.
	for t.ID == "" || t.ID[0] == '-' || b.Image.Token(t.ID) != nil {
		var id [16]byte
		if _, err := io.ReadFull(b.c.random, id[:]); err != nil {
			return t, err
		}
		t.ID = base64.RawURLEncoding.EncodeToString(id[:])
	}
	b.stage(metadata.TokenRecord{Token: t})
	return t, nil
}

// atMost gives the limit to a client that asks for more, or for nothing.
func atMost(askedMillis int64, limit time.Duration) int64 {
	if askedMillis <= 0 {
		return limit.Milliseconds()
	}
	return min(askedMillis, limit.Milliseconds())
}

func (b *batch) checkRoomForToken(requester string) error {
	if b.Image.TokenCount() >= maxTokens {
		return errTooMany("delegation tokens", maxTokens)
	}
	held := 0
	for t := range b.Image.Tokens() {
		if t.Requester == requester {
			held++
		}
	}
	if held >= maxTokensOfRequester {
		return errTooMany("delegation tokens that one principal has asked for", maxTokensOfRequester)
	}
	return nil
}

func (b *batch) renewToken(req *peer.TokenRequest) (metadata.Token, error) {
	switch t := b.Image.Token(req.ID); {
	case t == nil:
		return metadata.Token{}, kerr.DelegationTokenNotFound
	case b.hasExpired(t):
		return *t, kerr.DelegationTokenExpired
	case !mayRenew(t, req.Requester):
		return *t, kerr.DelegationTokenOwnerMismatch
	default:
		return b.endTokenAfter(*t, atMost(req.Millis, b.Settings.TokenRenewalPeriod)), nil
	}
}

// expireToken removes the token if the period is negative, and may else also extend it.
func (b *batch) expireToken(req *peer.TokenRequest) (metadata.Token, error) {
	switch t := b.Image.Token(req.ID); {
	case t == nil:
		return metadata.Token{}, kerr.DelegationTokenNotFound
	case !mayRenew(t, req.Requester):
		return *t, kerr.DelegationTokenOwnerMismatch
	case req.Millis < 0:
		b.stage(metadata.RemoveTokenRecord{ID: t.ID})
		return metadata.Token{ID: t.ID, ExpiresAt: b.Now.UnixMilli()}, nil
	case b.hasExpired(t):
		return *t, kerr.DelegationTokenExpired
	default:
		return b.endTokenAfter(*t, req.Millis), nil
	}
}

func (b *batch) endTokenAfter(t metadata.Token, millis int64) metadata.Token {
	now := b.Now.UnixMilli()
	t.ExpiresAt = now + min(millis, t.MaxAt-now)
	b.stage(metadata.TokenRecord{Token: t})
	return t
}

func (b *batch) hasExpired(t *metadata.Token) bool { return t.ExpiresAt < b.Now.UnixMilli() }

func mayRenew(t *metadata.Token, principal string) bool {
	return t.Owner == principal || slices.Contains(t.Renewers, principal)
}

// sweepTokens removes expired tokens if that is due, and returns when it next is.
func (b *batch) sweepTokens() time.Time {
	if b.Now.Sub(b.c.swept) >= b.Settings.TokenExpiryCheckInterval {
		b.c.swept = b.Now
		b.removeExpiredTokens()
	}
	return b.c.swept.Add(b.Settings.TokenExpiryCheckInterval)
}

func (b *batch) removeExpiredTokens() {
	for t := range b.Image.Tokens() {
		if b.hasExpired(t) {
			b.stage(metadata.RemoveTokenRecord{ID: t.ID})
		}
	}
}
