package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// TokenRules says which OAUTHBEARER tokens are good.
type TokenRules struct {
	UserClaim string
	ClockSkew time.Duration

	// Keys is nil where the settings ask for unsecured tokens.
	Keys      *KeySource
	Issuer    string   // "" for any
	Audiences []string // empty for any

	// Kafka demands scopes only of unsecured tokens.
	ScopeClaim string
	Scopes     []string
}

// KeySource is a JWKS.
type KeySource struct {
	URL                          *url.URL
	Refresh, Backoff, MaxBackoff time.Duration
}

// TokenSource is where a node gets its own token.
type TokenSource struct {
	URL                           *url.URL // nil for unsecured tokens
	ClientID, ClientSecret, Scope string

	// What goes into an unsecured token.
	TextClaims map[string]string
	ListClaims map[string][]string
	Lifetime   time.Duration
}

var resourceURL = only("an http:, https: or absolute file: URL", func(v value) bool {
	u, err := url.Parse(v.text)
	return err == nil && (u.Scheme == "file" && u.Path != "" || (u.Scheme == "http" || u.Scheme == "https") && u.Host != "")
})

// url returns nil for a setting that is not given.
func (s *saslScope) url(name string) (*url.URL, error) {
	raw := s.get(name).text
	if raw == "" {
		return nil, nil
	}
	if s.hasOption("ssl.") {
		return nil, errors.New("cannot take ssl.* options in its login module; name the endpoint's CA file in the variable SSL_CERT_FILE")
	}
	return url.Parse(raw)
}

func (s *saslScope) hasOption(prefix string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.options)), func(option string) bool { return strings.HasPrefix(option, prefix) })
}

func (s *saslScope) durationOption(name, fallback string, unit time.Duration) (time.Duration, error) {
	count, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(s.options[name]), fallback), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("needs a whole number for the option %s", name)
	}
	return time.Duration(count) * unit, nil
}

// tokenRules differs from Kafka, where unsecured tokens are the default even beside a JWKS.
func (s *saslScope) tokenRules() (*TokenRules, error) {
	keys, err := s.url(jwksKey)
	switch handler := s.get(serverHandlerKey).text; {
	case err != nil:
		return nil, err
	case handler == unsecuredValidator, handler == "" && keys == nil && s.hasOption("unsecured"):
		return s.unsecuredRules()
	case keys == nil:
		return nil, fmt.Errorf("needs %s; to let anyone in under any name, put unsecuredLoginStringClaim_sub=NAME in %s and set no %s",
			jwksKey, s.inlineKey(), serverHandlerKey)
	}
	rules := &TokenRules{
		UserClaim: s.get("sasl.oauthbearer.sub.claim.name").text,
		ClockSkew: s.get("sasl.oauthbearer.clock.skew.seconds").duration(time.Second),
		Issuer:    s.get("sasl.oauthbearer.expected.issuer").text,
		Audiences: s.get("sasl.oauthbearer.expected.audience").items,
		Keys: &KeySource{
			URL:        keys,
			Refresh:    s.get("sasl.oauthbearer.jwks.endpoint.refresh.ms").millis(),
			Backoff:    s.get("sasl.oauthbearer.jwks.endpoint.retry.backoff.ms").millis(),
			MaxBackoff: s.get("sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms").millis(),
		},
	}
	for _, claim := range []string{"issuer", "audience"} {
		expected, waiver := "sasl.oauthbearer.expected."+claim, "sasl.oauthbearer.allow.unverified."+claim
		if s.get(expected).text == "" && !s.get(waiver).bool() {
			return nil, fmt.Errorf("needs %s, or else %s=true", expected, waiver)
		}
	}
	return rules, nil
}

func (s *saslScope) unsecuredRules() (*TokenRules, error) {
	skew, err := s.durationOption("unsecuredValidatorAllowableClockSkewMs", "0", time.Millisecond)
	return &TokenRules{
		UserClaim:  cmp.Or(strings.TrimSpace(s.options["unsecuredValidatorPrincipalClaimName"]), "sub"),
		ClockSkew:  skew,
		ScopeClaim: cmp.Or(strings.TrimSpace(s.options["unsecuredValidatorScopeClaimName"]), "scope"),
		Scopes:     strings.Fields(s.options["unsecuredValidatorRequiredScope"]),
	}, err
}

func (s *saslScope) tokenSource() (*TokenSource, error) {
	endpoint, err := s.url(tokenEndpointKey)
	if err != nil {
		return nil, err
	}
	if endpoint == nil {
		return s.unsecuredSource()
	}
	source := &TokenSource{
		URL:          endpoint,
		ClientID:     cmp.Or(s.get("sasl.oauthbearer.client.credentials.client.id").text, s.options["clientId"]),
		ClientSecret: cmp.Or(s.get("sasl.oauthbearer.client.credentials.client.secret").text, s.options["clientSecret"]),
		Scope:        cmp.Or(s.get("sasl.oauthbearer.scope").text, s.options["scope"]),
	}
	if endpoint.Scheme != "file" && (source.ClientID == "" || source.ClientSecret == "") {
		return nil, s.lacks("the options clientId and clientSecret")
	}
	if s.get("sasl.oauthbearer.header.urlencode").bool() {
		source.ClientID, source.ClientSecret = url.QueryEscape(source.ClientID), url.QueryEscape(source.ClientSecret)
	}
	return source, nil
}

func (s *saslScope) unsecuredSource() (*TokenSource, error) {
	lifetime, err := s.durationOption("unsecuredLoginLifetimeSeconds", "3600", time.Second)
	source := &TokenSource{TextClaims: map[string]string{}, ListClaims: map[string][]string{}, Lifetime: lifetime}
	for option, value := range s.options {
		if claim, ok := strings.CutPrefix(option, "unsecuredLoginStringClaim_"); ok {
			source.TextClaims[claim] = value
		}
		if claim, ok := strings.CutPrefix(option, "unsecuredLoginListClaim_"); ok && value != "" {
			source.ListClaims[claim] = strings.Split(value[1:], value[:1]) // It starts with its separator.
		}
	}
	if len(source.TextClaims) == 0 {
		return nil, s.lacks(tokenEndpointKey + ", or the option unsecuredLoginStringClaim_sub")
	}
	return source, err
}
