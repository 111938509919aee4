package oauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/must"
)

func newKey(id string) jose.JSONWebKey {
	return jose.JSONWebKey{KeyID: id, Key: must.OrPanic(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

// keySet starts with a key of a kind that nobody knows.
func keySet(keys ...jose.JSONWebKey) string {
	return `{"keys":[{"kty":"future"},` + string(must.OrPanic(json.Marshal(keys))[1:]) + "}"
}

func sign(algorithm jose.SignatureAlgorithm, key jose.JSONWebKey, claims string) string {
	signer := must.OrPanic(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must.OrPanic(must.OrPanic(signer.Sign([]byte(claims))).CompactSerialize())
}

func unsigned(claims string) string {
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + "."
}

func claims(left time.Duration, more string) string {
	return fmt.Sprintf(`{"name":"alice","iat":1,"exp":%d,"aud":"kafka",%s}`, time.Now().Add(left).Unix(), more)
}

func rulesFor(location *url.URL) *config.TokenRules {
	return &config.TokenRules{
		UserClaim: "name", ClockSkew: 30 * time.Second, Issuer: "idp", Audiences: []string{"kafka"},
		Keys: &config.KeySource{URL: location, Refresh: time.Hour, Backoff: time.Second, MaxBackoff: 4 * time.Second},
	}
}

func newValidator(rules *config.TokenRules) (*Validator, error) {
	return NewValidator(rules, slog.New(slog.DiscardHandler))
}

func write(tb testing.TB, path, text string) *url.URL {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	return &url.URL{Scheme: "file", Path: path}
}

func wantOutcome(t *testing.T, v *Validator, token, cause string) {
	t.Helper()
	user, expires, err := v.Validate(t.Context(), token)
	if cause == "" && (user != "alice" || !expires.After(time.Now())) || cause != "" && (err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), token)) {
		t.Errorf("got %q, %v; want %q", user, err, cause)
	}
}

func TestASignedTokenIsCheckedInFull(t *testing.T) {
	key, forEncryption := newKey("a"), newKey("enc")
	forEncryption.Use = "enc"
	shared := jose.JSONWebKey{KeyID: "shared", Key: make([]byte, 32)}
	v := must.OrPanic(newValidator(rulesFor(write(t, filepath.Join(t.TempDir(), "keys"), "\ufeff"+keySet(key.Public(), forEncryption.Public(), shared)))))
	good := claims(time.Hour, `"iss":"idp"`)
	for _, c := range [][2]string{
		{sign(jose.ES256, key, good), ""},
		{sign(jose.ES256, jose.JSONWebKey{Key: key.Key}, good), ""},
		{sign(jose.ES256, key, claims(-10*time.Second, `"iss":"idp"`)), ""},
		{sign(jose.ES256, key, claims(-40*time.Second, `"iss":"idp"`)), "expired"},
		{sign(jose.ES256, key, claims(time.Hour, `"ISS":"idp"`)), "issuer"},
		{sign(jose.ES256, key, strings.Replace(good, "kafka", "web", 1)), "audience"},
		{sign(jose.ES256, key, strings.Replace(good, `"alice"`, "7", 1)), "names no user"},
		{sign(jose.ES256, key, "null"), "names no user"},
		{sign(jose.ES256, newKey("a"), good), "does not match"},
		{sign(jose.ES256, forEncryption, good), `no key "enc"`},
		{sign(jose.HS256, shared, good), `algorithm "HS256"`},
		{unsigned(good), `algorithm "none"`},
		{"opaque", "not a signed JWT"},
	} {
		wantOutcome(t, v, c[0], c[1])
	}
}

func TestKeysFollowTheirSourceWithoutFloodingIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, old, next := filepath.Join(t.TempDir(), "keys"), newKey("old"), newKey("next")
		v := must.OrPanic(newValidator(rulesFor(write(t, path, keySet(old.Public())))))
		want := func(key jose.JSONWebKey, cause string) {
			t.Helper()
			wantOutcome(t, v, sign(jose.ES256, key, claims(time.Hour, `"iss":"idp"`)), cause)
		}
		want(old, "")
		time.Sleep(time.Second)
		want(next, "no key")
		write(t, path, keySet(old.Public(), next.Public()))
		time.Sleep(time.Second)
		want(next, "no key") // The pause has doubled.
		time.Sleep(time.Second)
		want(next, "")

		write(t, path, "broken")
		time.Sleep(time.Hour)
		want(old, "")
		write(t, path, keySet(next.Public()))
		time.Sleep(4 * time.Second)
		want(old, "no key")
	})
}

func TestAKeyThatIsTakenOutOfTheFileStopsWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, leaked := filepath.Join(t.TempDir(), "keys"), newKey("leaked")
		v := must.OrPanic(newValidator(rulesFor(write(t, path, keySet(leaked.Public())))))
		token := sign(jose.ES256, leaked, claims(time.Hour, `"iss":"idp"`))
		wantOutcome(t, v, token, "")
		next := newKey("next")
		write(t, path, keySet(next.Public()))
		time.Sleep(time.Second)
		wantOutcome(t, v, token, "no key")
	})
}

func TestAKeySourceThatFailsIsNamed(t *testing.T) {
	key := newKey("a")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/keys":
			fmt.Fprint(w, keySet(key.Public()))
		case "/huge":
			fmt.Fprint(w, strings.Repeat(" ", maxReadBytes+1))
		case "/page":
			fmt.Fprint(w, "{}")
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for path, cause := range map[string]string{"/keys": "", "/huge": "over the limit", "/page": "not a JWKS", "/gone": "status 404"} {
		v := must.OrPanic(newValidator(rulesFor(must.OrPanic(url.Parse(server.URL + path)))))
		wantOutcome(t, v, sign(jose.ES256, key, claims(time.Hour, `"iss":"idp"`)), cause)
	}
	if _, err := newValidator(rulesFor(&url.URL{Scheme: "file", Path: filepath.Join(t.TempDir(), "missing")})); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestAnUnsecuredTokenNeedsItsScopes(t *testing.T) {
	v := must.OrPanic(newValidator(&config.TokenRules{UserClaim: "name", ScopeClaim: "scp", Scopes: []string{"a", "b"}}))
	for more, cause := range map[string]string{`"scp":"b c a"`: "", `"scp":["a","b"]`: "", `"scp":"a"`: "required scope", `"x":1`: "required scope"} {
		wantOutcome(t, v, unsigned(claims(time.Hour, more)), cause)
	}
	source := NewSource(&config.TokenSource{
		TextClaims: map[string]string{"name": "alice"}, ListClaims: map[string][]string{"scp": {"a", "b"}}, Lifetime: time.Hour,
	})
	wantOutcome(t, v, must.OrPanic(source.Token(t.Context())), "")
}

func TestANodeKeepsItsTokenAndOutlastsTheEndpoint(t *testing.T) {
	token := sign(jose.ES256, newKey("a"), claims(time.Hour, `"iss":"idp"`))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); requests.Add(1) > 1 || id+secret+r.FormValue("scope") != "nodehunter2all" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"access_token":%q}`, token)
	}))
	defer server.Close()
	source := NewSource(&config.TokenSource{URL: must.OrPanic(url.Parse(server.URL)), ClientID: "node", ClientSecret: "hunter2", Scope: "all"})
	want := func(token string, asked int32) {
		t.Helper()
		if got, err := source.Token(t.Context()); got != token || (err != nil) != (token == "") || requests.Load() != asked {
			t.Fatalf("got %q, %v after %d requests", got, err, requests.Load())
		}
	}
	want(token, 1)
	want(token, 1)
	source.renewAt = time.Time{}
	want(token, 2)
	source.renewAt, source.expires = time.Time{}, time.Time{}
	want("", 3)

	if got := must.OrPanic(NewSource(&config.TokenSource{URL: write(t, filepath.Join(t.TempDir(), "token"), token+"\r\n")}).Token(t.Context())); got != token {
		t.Errorf("a file gives %q", got)
	}
}

func FuzzToken(f *testing.F) {
	f.Add(sign(jose.ES256, newKey("a"), claims(time.Hour, `"iss":"idp"`)), claims(time.Hour, `"scp":["a"]`))
	signed := must.OrPanic(newValidator(rulesFor(write(f, filepath.Join(f.TempDir(), "keys"), keySet(newKey("a"))))))
	open := must.OrPanic(newValidator(&config.TokenRules{UserClaim: "name", ScopeClaim: "scp", Scopes: []string{"a"}}))
	f.Fuzz(func(t *testing.T, token, claims string) {
		for _, token := range []string{token, unsigned(claims)} {
			if _, _, err := signed.Validate(t.Context(), token); err == nil {
				t.Fatal("no key was needed")
			}
			if user, _, err := open.Validate(t.Context(), token); err == nil && user == "" {
				t.Fatal("nobody has logged in")
			}
		}
	})
}
