package security

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

func (b *tlsBroker) java(t *testing.T) {
	classpath, err := broker.Classpath(t.Context())
	must.OK(t, err)
	args := append(broker.QuickJVM(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classpath, "testdata/TlsClient.java", tlsTopic)
	var want []string
	add := func(listener broker.Listener, id *pki.Identity, outcome string) {
		file := "security.protocol=SSL\nenable.idempotence=false\nenable.metrics.push=false\nfetch.max.wait.ms=50\nbootstrap.servers=" + b.AddrsOf(listener)[0] + "\n"
		for key, value := range id.Settings() {
			file += key + "=" + filepath.ToSlash(value) + "\n"
		}
		args, want = append(args, writeFile(t, "client.properties", file)), append(want, outcome)
	}
	add("OPEN", b.authority, "ok")
	add("JKS", b.alice, "ok")
	add("OLD", b.alice, "ok")
	add("PEM", b.authority.Issue("bob"), "TopicAuthorizationException")
	add("PEM", b.authority, "SslAuthenticationException")
	add("PEM", b.stranger(t), "SslAuthenticationException")
	add("PEM", b.authority.Issue("alice", tlsSubject, pki.Expired), "SslAuthenticationException")
	add("OPEN", pki.NewAuthority(t, "other"), "SslAuthenticationException")
	output, _, err := runProgram(t, nil, "", "java", args...)
	if diff := cmp.Diff(want, strings.Fields(output)); diff != "" || err != nil {
		t.Errorf("%v; -want +got:\n%s", err, diff)
	}
}

func (b *tlsBroker) kcat(t *testing.T) {
	kcat := func(listener broker.Listener, id *pki.Identity, input string, args ...string) (string, error) {
		args = append(args, "-b", b.AddrsOf(listener)[0], "-t", tlsTopic, "-X", "security.protocol=ssl", "-X", "ssl.ca.location="+b.authority.CertificateFile())
		if id != nil {
			args = append(args, "-X", "ssl.key.location="+id.KeyStoreFile(), "-X", "ssl.certificate.location="+id.CertificateFile())
		}
		output, _, err := runProgram(t, nil, input, "kcat", args...)
		return output, err
	}
	for listener, id := range map[broker.Listener]*pki.Identity{"OPEN": nil, "PKCS12": b.alice, "OLD": b.alice} {
		line := rand.Text() + "\n"
		if _, err := kcat(listener, id, line, "-P"); err != nil {
			t.Fatal(err)
		}
		if got, err := kcat(listener, id, "", "-C", "-o", "-1", "-c", "1", "-m", fmt.Sprint(patience.Seconds())); got != line {
			t.Errorf("%s: got %q, %v", listener, got, err)
		}
	}
	if _, err := kcat("PEM", b.stranger(t), "", "-L", "-m", "1"); err == nil {
		t.Error("a foreign certificate is served")
	}
}
