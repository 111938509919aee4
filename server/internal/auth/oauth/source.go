package oauth

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-broker/klamm/internal/config"
)

// Source has the token with which a node logs in. It is safe for concurrent use.
type Source struct {
	settings *config.TokenSource

	mu               sync.Mutex
	token            string
	renewAt, expires time.Time
}

// NewSource returns a source that has asked for no token yet.
func NewSource(settings *config.TokenSource) *Source { return &Source{settings: settings} }

// Token keeps an endpoint's token for half of its life, and for all of it if the endpoint fails.
func (s *Source) Token(ctx context.Context) (string, error) {
	switch {
	case s.settings.URL == nil:
		return s.unsecured()
	case s.settings.URL.Scheme == "file":
		token, err := read(ctx, &http.Request{URL: s.settings.URL})
		return string(token), err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.renewAt) {
		return s.token, nil
	}
	token, expires, err := s.request(ctx)
	if err == nil {
		s.token, s.expires = token, expires
	} else if !time.Now().Before(s.expires) {
		return "", fmt.Errorf("get a token: %w", err)
	}
	s.renewAt = time.Now().Add(time.Until(s.expires) / 2)
	return s.token, nil
}

// request uses the client credentials grant of RFC 6749.
func (s *Source) request(ctx context.Context) (token string, expires time.Time, err error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if s.settings.Scope != "" {
		form.Set("scope", s.settings.Scope)
	}
	req, err := http.NewRequest(http.MethodPost, s.settings.URL.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return "", expires, err
	}
	req.SetBasicAuth(s.settings.ClientID, s.settings.ClientSecret)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	data, err := read(ctx, req)
	if err != nil {
		return "", expires, err
	}
	var answer struct {
		Token string `json:"access_token"`
	}
	var claims jwt.Claims
	if json.Unmarshal(data, &answer) == nil {
		if parsed, err := jwt.ParseSigned(answer.Token, algorithms); err == nil && parsed.UnsafeClaimsWithoutVerification(&claims) == nil {
			return answer.Token, claims.Expiry.Time(), nil
		}
	}
	return "", expires, errors.New("the endpoint's answer has no signed JWT as its access_token")
}

func (s *Source) unsecured() (string, error) {
	claims := map[string]any{}
	for name, text := range s.settings.TextClaims {
		claims[name] = text
	}
	for name, list := range s.settings.ListClaims {
		claims[name] = list
	}
	claims["exp"] = time.Now().Add(s.settings.Lifetime).Unix() + 1
	payload, err := json.Marshal(claims)
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".", err
}
