package security

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	oauthClientSecret = "client-secret"
	oauthForgedClient = "mallory" // gets tokens that a foreign key has signed
	oauthOurs         = `"iss":"https://idp.test","aud":["web","kafka"]`
)

// oauthProvider is an identity provider on loopback.
type oauthProvider struct {
	*httptest.Server
	t            *testing.T
	key, foreign *rsa.PrivateKey
}

func oauthStart(t *testing.T) *oauthProvider {
	p := &oauthProvider{t: t}
	for _, key := range []**rsa.PrivateKey{&p.key, &p.foreign} {
		var err error
		if *key, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
			t.Fatal(err)
		}
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"one","use":"sig","alg":"RS256","e":"AQAB","n":%q}]}`, oauthEncode(string(p.key.N.Bytes())))
	})
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		client, secret, _ := r.BasicAuth()
		if secret != oauthClientSecret || r.FormValue("grant_type") != "client_credentials" {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		key := p.key
		if client == oauthForgedClient {
			key = p.foreign
		}
		fmt.Fprintf(w, `{"token_type":"Bearer","access_token":%q}`, p.sign(key, oauthClaims(client, time.Hour, oauthOurs)))
	})
	p.Server = httptest.NewServer(routes)
	t.Cleanup(p.Close)
	return p
}

func (p *oauthProvider) urls() string { return p.URL + "/keys," + p.URL + "/token" }

func (p *oauthProvider) settings(l broker.Listener) map[string]string {
	prefix := "listener.name." + strings.ToLower(string(l)) + ".oauthbearer."
	return map[string]string{
		prefix + "sasl.jaas.config":                   saslBearerModule + ";",
		prefix + "sasl.server.callback.handler.class": "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler",
		prefix + "sasl.oauthbearer.jwks.endpoint.url": p.URL + "/keys",
		prefix + "sasl.oauthbearer.expected.issuer":   "https://idp.test",
		prefix + "sasl.oauthbearer.expected.audience": "kafka,other",
	}
}

func oauthEncode(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func oauthClaims(user string, left time.Duration, more string) string {
	now := time.Now()
	return fmt.Sprintf(`{"sub":%q,"iat":%d,"exp":%d,%s}`, user, now.Add(-10*time.Minute).Unix(), now.Add(left).Unix(), more)
}

func (p *oauthProvider) sign(key *rsa.PrivateKey, claims string) string {
	text := oauthEncode(`{"alg":"RS256","kid":"one"}`) + "." + oauthEncode(claims)
	digest := sha256.Sum256([]byte(text))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	if err != nil {
		p.t.Error(err)
	}
	return text + "." + oauthEncode(string(signature))
}

func oauthUnsecured(claims string) string {
	return oauthEncode(`{"alg":"none"}`) + "." + oauthEncode(claims) + "."
}

func (s *saslSite) wantInvalidToken(t *testing.T, l broker.Listener, what, token string) {
	t.Helper()
	if err := s.wantRefusal(t, l, what, oauth.Auth{Token: token}.AsMechanism()); !strings.Contains(err.Error(), `{"status":"invalid_token"}`) {
		t.Errorf("%s: got %v, want the status invalid_token", what, err)
	}
}

func (s *saslSite) testSignedTokens(t *testing.T) {
	p := s.provider
	good := oauthClaims("carol", time.Hour, oauthOurs)
	s.wantUser(t, saslEvery, oauth.Auth{Token: p.sign(p.key, good), Extensions: map[string]string{"trace": "1"}}.AsMechanism(), "carol")
	_ = s.wantRefusal(t, saslEvery, "acting for another", oauth.Auth{Zid: "alice", Token: p.sign(p.key, good)}.AsMechanism())
	for what, token := range map[string]string{
		"a foreign key":    p.sign(p.foreign, good),
		"no signature":     oauthUnsecured(good),
		"expired":          p.sign(p.key, oauthClaims("carol", -time.Minute, oauthOurs)),
		"not yet valid":    p.sign(p.key, oauthClaims("carol", time.Hour, fmt.Sprint(oauthOurs, `,"nbf":`, time.Now().Unix()+600))),
		"another issuer":   p.sign(p.key, oauthClaims("carol", time.Hour, `"iss":"https://other.test","aud":"kafka"`)),
		"another audience": p.sign(p.key, oauthClaims("carol", time.Hour, `"iss":"https://idp.test","aud":"web"`)),
		"no audience":      p.sign(p.key, oauthClaims("carol", time.Hour, `"iss":"https://idp.test"`)),
		"no time of issue": p.sign(p.key, strings.Replace(good, "iat", "other", 1)),
		"no expiry":        p.sign(p.key, strings.Replace(good, "exp", "other", 1)),
		"no user":          p.sign(p.key, strings.Replace(good, "sub", "other", 1)),
		"no JWT":           "opaque",
	} {
		s.wantInvalidToken(t, saslEvery, what, token)
	}
}

func (s *saslSite) testUnsecuredTokens(t *testing.T) {
	good := oauthClaims("dave", time.Hour, oauthOurs)
	s.wantUser(t, saslOpen, oauth.Auth{Token: oauthUnsecured(good)}.AsMechanism(), "dave")
	s.wantInvalidToken(t, saslOpen, "expired", oauthUnsecured(oauthClaims("dave", -time.Second, oauthOurs)))
	s.wantInvalidToken(t, saslOpen, "signed", s.provider.sign(s.provider.key, good))
}
