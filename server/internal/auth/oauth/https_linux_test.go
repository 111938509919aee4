package oauth

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm-broker/klamm/internal/must"
)

// Go reads SSL_CERT_FILE once in a process, and not at all on macOS or Windows.
func TestKeysComeOverHTTPSOnlyFromATrustedServer(t *testing.T) {
	key := newKey("a")
	keys := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, keySet(key.Public())) })
	plain := httptest.NewServer(keys)
	defer plain.Close()
	mux := http.NewServeMux()
	mux.Handle("/keys", keys)
	mux.Handle("/moved", http.RedirectHandler("/keys", http.StatusFound))
	mux.Handle("/weaker", http.RedirectHandler(plain.URL, http.StatusFound))
	secure := httptest.NewUnstartedServer(mux)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	write(t, authority, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	t.Setenv("SSL_CERT_FILE", authority)

	misnamed := strings.Replace(secure.URL, "127.0.0.1", "localhost", 1)
	for location, cause := range map[string]string{
		secure.URL + "/keys":   "",
		secure.URL + "/moved":  "",
		secure.URL + "/weaker": "status 302",
		misnamed + "/keys":     "failed to verify certificate",
	} {
		v := must.OrPanic(newValidator(rulesFor(must.OrPanic(url.Parse(location)))))
		wantOutcome(t, v, sign(jose.ES256, key, claims(time.Hour, `"iss":"idp"`)), cause)
	}
}
