package client

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
)

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// firstMessage gives what a client with these properties would send to log in.
func firstMessage(t *testing.T, properties string) (string, error) {
	t.Helper()
	opts, _, err := Options(save(t, properties))
	if err != nil {
		return "", err
	}
	cl, err := kgo.NewClient(append(opts, kgo.DisableClientMetrics())...)
	if err != nil {
		t.Fatal(err)
	}
	defer cl.Close()
	_, message, err := cl.OptValue(kgo.SASL).([]sasl.Mechanism)[0].Authenticate(t.Context(), "host:1")
	return string(message), err
}

func TestLoginsFromProperties(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, secret, _ := r.BasicAuth(); id != "app" || secret != "hunter2" || r.FormValue("grant_type") != "client_credentials" {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token":"for-%s"}`, r.FormValue("scope"))
	}))
	defer provider.Close()
	const login = "security.protocol=SASL_PLAINTEXT\n"
	oauth := login + "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url="
	for _, c := range []struct{ properties, want string }{
		{"\ufeffSecurity.Protocol : sasl_plaintext \r\nsasl.mechanism=plain\r\nsasl.jaas.config=M required \\ \r\n username='a' password=\"b c\";", "\x00a\x00b c"},
		{oauth + provider.URL + "\nsasl.jaas.config=M required clientId=app clientSecret=hunter2 scope=x extension_pool=p;", "auth=Bearer for-x\x01pool=p\x01"},
		{oauth + provider.URL + "\nsasl.oauthbearer.client.credentials.client.id=app\nsasl.oauthbearer.client.credentials.client.secret=hunter2\nsasl.oauthbearer.scope=y", "Bearer for-y\x01"},
		{oauth + "file://" + save(t, "saved\r\n"), "Bearer saved\x01"},
		{oauth + provider.URL + "\nsasl.jaas.config=M required clientId=other clientSecret=hunter2;", `401 Unauthorized with no access_token; its error is "invalid_client"`},
		{oauth + provider.URL, "needs sasl.oauthbearer.client.credentials.client.id"},
		{oauth, "needs sasl.oauthbearer.token.endpoint.url"},
		{"security.protocol=TLS", `"TLS" is not PLAINTEXT`},
		{"bootstrap.servers=host", `"host" is not HOST:PORT`},
		{login + "sasl.mechanism=AWS_MSK_IAM", "is not PLAIN"},
		{login + "sasl.username=a\nsasl.password=hunter2", "sasl.mechanism is not set"},
		{login + "sasl.mechanism=PLAIN", "needs a login module"},
		{login + "sasl.mechanism=PLAIN\nsasl.jaas.config=M required\npassword=\"hunter2\";", "goes on after a backslash"},
		{"security.protocol=SSL\nssl.truststore.location=absent", `ssl.truststore.location: "absent"`},
	} {
		got, err := firstMessage(t, c.properties)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %q, want %q", c.properties, got, c.want)
		}
	}
}

func TestKeysWithoutEffectAreNamedUnlessTheyMayBeSecrets(t *testing.T) {
	_, ignored, err := Options(save(t, "client.id=x\nsecurity.protocl=SSL\nssl.truststore.location=a\nMIIEvQIBADANBg\n"))
	if want := []string{"a line that is no setting", "security.protocl", "ssl.truststore.location"}; err != nil || !slices.Equal(ignored, want) {
		t.Errorf("got %q, %v", ignored, err)
	}
}
