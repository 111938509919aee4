package metadata

import (
	"cmp"
	"crypto/sha512"
	"iter"
)

// Token is a delegation token. Principals read "User:name", and times are Unix milliseconds.
type Token struct {
	ID        string
	Owner     string
	Requester string
	Renewers  []string
	IssuedAt  int64
	ExpiresAt int64 // renewal moves it, up to MaxAt
	MaxAt     int64
}

// HMAC returns the token's password. It is derived, so that the metadata does not hold it.
func (t *Token) HMAC(secret string) []byte { return sign(sha512.New, []byte(secret), t.ID) }

type tokenID string

func (a tokenID) compare(b tokenID) int { return cmp.Compare(a, b) }

// Token returns the token with that id, or nil. It may have expired.
func (im *Image) Token(id string) *Token {
	t, _ := im.tokens.get(tokenID(id))
	return t
}

// Tokens yields every token, by id.
func (im *Image) Tokens() iter.Seq[*Token] {
	return func(yield func(*Token) bool) {
		im.tokens.walk(func(_ tokenID, t *Token) bool { return yield(t) })
	}
}

// TokenCount returns the number of tokens.
func (im *Image) TokenCount() int { return im.tokens.len() }

// TokenRecord adds or replaces a token.
type TokenRecord struct{ Token Token }

// RemoveTokenRecord removes a token.
type RemoveTokenRecord struct{ ID string }

func (TokenRecord) kind() kind       { return kindToken }
func (RemoveTokenRecord) kind() kind { return kindRemoveToken }

func (r TokenRecord) encode(e *encoder) {
	t := r.Token
	e.string(t.ID)
	e.string(t.Owner)
	e.string(t.Requester)
	putList(e, t.Renewers, e.string)
	e.int(t.IssuedAt)
	e.int(t.ExpiresAt)
	e.int(t.MaxAt)
}

func (r RemoveTokenRecord) encode(e *encoder) { e.string(r.ID) }

func (r TokenRecord) apply(b *builder) error {
	b.tokens = b.tokens.with(tokenID(r.Token.ID), &r.Token)
	return nil
}

func (r RemoveTokenRecord) apply(b *builder) error {
	b.tokens = b.tokens.without(tokenID(r.ID))
	return nil
}

func (d *decoder) token() TokenRecord {
	return TokenRecord{Token{d.string(), d.string(), d.string(), getList(d, d.string), d.int(), d.int(), d.int()}}
}
