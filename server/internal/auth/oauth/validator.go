// Package oauth checks the JSON Web Tokens of OAUTHBEARER, and gets a node's own.
//
// Lock order: keyring.fetching, then keyring.mu.
package oauth

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	jwtjson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-broker/klamm/internal/config"
)

// ErrScope is the fault of a token that is good but for its scopes.
var ErrScope = errors.New("the token lacks a required scope")

// algorithms are those whose keys can be published: not "none", and no HMAC.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Validator checks the tokens of one listener. It is safe for concurrent use.
type Validator struct {
	rules *config.TokenRules
	keys  *keyring // nil for unsecured tokens
}

// NewValidator reads a JWKS file at once. A server is first asked at the first login,
// so that it may start after the node.
func NewValidator(rules *config.TokenRules, logger *slog.Logger) (*Validator, error) {
	v := &Validator{rules: rules}
	if rules.Keys == nil {
		logger.Warn("OAUTHBEARER takes unsecured tokens, so anyone can log in under any name")
		return v, nil
	}
	v.keys = &keyring{source: rules.Keys, logger: logger}
	if rules.Keys.URL.Scheme == "file" {
		if _, err := loadKeys(context.Background(), rules.Keys.URL); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// Validate returns whom a token stands for, and until when.
func (v *Validator) Validate(ctx context.Context, token string) (user string, expires time.Time, err error) {
	var payload []byte
	if v.keys == nil {
		payload, err = openUnsecured(token)
	} else {
		payload, err = v.openSigned(ctx, token)
	}
	if err != nil {
		return "", time.Time{}, err
	}
	var standard jwt.Claims // read with the library's decoder, to which "ISS" is not "iss"
	var all map[string]json.RawMessage
	if json.Unmarshal(payload, &all) != nil || jwtjson.Unmarshal(payload, &standard) != nil {
		return "", time.Time{}, errors.New("the token's claims are malformed")
	}
	if json.Unmarshal(all[v.rules.UserClaim], &user) != nil || strings.TrimSpace(user) == "" {
		return "", time.Time{}, fmt.Errorf("the token names no user in the claim %q", v.rules.UserClaim)
	}
	if err := errors.Join(v.checkStandard(standard), v.checkScopes(all[v.rules.ScopeClaim])); err != nil {
		return "", time.Time{}, fmt.Errorf("the token of %.100q: %w", user, err)
	}
	if expires = standard.Expiry.Time(); !time.Now().Before(expires) {
		expires = expires.Add(v.rules.ClockSkew) // Or the session would end before its first request.
	}
	return strings.TrimSpace(user), expires, nil
}

func (v *Validator) checkStandard(claims jwt.Claims) error {
	switch {
	case claims.Expiry == nil:
		return errors.New("it has no expiry (exp)")
	case claims.IssuedAt == nil && v.keys != nil:
		return errors.New("it has no time of issue (iat)")
	}
	return claims.ValidateWithLeeway(jwt.Expected{Issuer: v.rules.Issuer, AnyAudience: v.rules.Audiences}, v.rules.ClockSkew)
}

// checkScopes takes a list, or one string with spaces between the scopes.
func (v *Validator) checkScopes(claim json.RawMessage) error {
	if len(v.rules.Scopes) == 0 {
		return nil
	}
	var listed jwt.Audience // It reads both forms.
	if json.Unmarshal(claim, &listed) != nil {
		return ErrScope
	}
	granted := strings.Fields(strings.Join(listed, " "))
	for _, scope := range v.rules.Scopes {
		if !slices.Contains(granted, scope) {
			return fmt.Errorf("%w, %q", ErrScope, scope)
		}
	}
	return nil
}

func (v *Validator) openSigned(ctx context.Context, token string) (payload []byte, err error) {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if unexpected, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, fmt.Errorf("the token's algorithm %.20q is not one of %v", unexpected.Got, algorithms)
	} else if err != nil {
		return nil, errors.New("the token is not a signed JWT") // The library's error may quote the token.
	}
	header := signed.Signatures[0].Header
	keys, err := v.keys.find(ctx, header.KeyID, header.Algorithm)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if payload, err := signed.Verify(key); err == nil {
			return payload, nil
		}
	}
	return nil, fmt.Errorf("the token's signature does not match the key %.100q", header.KeyID)
}

func openUnsecured(token string) (payload []byte, err error) {
	var header struct {
		Algorithm string `json:"alg"`
	}
	parts := strings.SplitN(token, ".", 3)
	if len(parts) == 3 && parts[2] == "" {
		if text, err := decodePart(parts[0]); err == nil && json.Unmarshal(text, &header) == nil && header.Algorithm == "none" {
			return decodePart(parts[1])
		}
	}
	return nil, errors.New("the token is not an unsecured JWT, and the listener has no JWKS")
}

func decodePart(part string) ([]byte, error) {
	return base64.RawURLEncoding.DecodeString(strings.TrimRight(part, "="))
}
