package security

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

func (b *tlsBroker) serves(t *testing.T, listener broker.Listener, id *pki.Identity) bool {
	state, err := b.handshake(t, listener, b.alice.Client())
	must.OK(t, err)
	return state.PeerCertificates[0].Equal(id.Certificate)
}

func (b *tlsBroker) rotateBySettings(t *testing.T) {
	// The connection is older than the new certificates, and must last.
	admin := kadm.NewClient(newClient(t, append(b.as("PEM", b.alice), kgo.RequestRetries(0))...))
	set := func(key, value string, brokers ...int32) error {
		results, err := admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: key, Value: &value}}, brokers...)
		must.OK(t, err)
		return results[0].Err
	}
	const key = "listener.name.pem.ssl.keystore.location"
	next := b.authority.Issue("node")
	for what, err := range map[string]error{
		"a missing file":  set(key, next.KeyStoreFile()+".absent", 1),
		"no key":          set(key, next.CertificateFile(), 1),
		"another subject": set(key, b.authority.Issue("other").KeyStoreFile(), 1),
		"fewer names":     set(key, b.authority.Issue("node", func(c *x509.Certificate) { c.DNSNames = nil }).KeyStoreFile(), 1),
		"no listener":     set("ssl.keystore.location", next.KeyStoreFile(), 1),
		"no broker":       set(key, next.KeyStoreFile()),
	} {
		if !errors.Is(err, kerr.InvalidRequest) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	must.OK(t, set(key, next.KeyStoreFile(), 1))
	await(t, "the new certificate is served", func() bool { return b.serves(t, "PEM", next) })

	stranger := pki.NewAuthority(t, "second").Issue("alice")
	both := b.authority.CertificatePEM() + stranger.Issuer.CertificatePEM()
	stranger.Issuer = b.authority
	must.OK(t, set("listener.name.inline.ssl.truststore.certificates", both, 1))
	await(t, "the new authority is trusted", func() bool {
		_, err := b.handshake(t, "INLINE", stranger.Client())
		return err == nil
	})
	if b.Kind == broker.Klamm {
		if err := b.Node(1).Restart(t.Context()); err != nil || !b.serves(t, "PEM", next) {
			t.Errorf("the new certificate did not outlast a restart: %v", err)
		}
	}
}

func (b *tlsBroker) rotateByFile(t *testing.T) {
	next := b.authority.Issue("node")
	for _, content := range []string{next.KeyPEM() + next.CertificatePEM(), next.KeyPEM()} {
		must.OK(t, os.WriteFile(b.rotated, []byte(content), 0o600))
		if !b.serves(t, "ROTATED", next) {
			t.Error("the last good certificate is not served")
		}
	}
	awaitLog(t, b.Node(1), "holds no certificate")
}

func (b *tlsBroker) wrongProtocol(t *testing.T) {
	if _, err := b.handshake(t, broker.Client, b.authority.Client()); err == nil {
		t.Error("a plaintext listener speaks TLS")
	}
	awaitLog(t, b.Node(1), "began a TLS handshake")

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.AddrsOf("OPEN")[0])
	must.OK(t, err)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err := conn.Write(tlsAPIVersions()); err != nil {
		t.Fatal(err)
	}
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("got %x", answer)
	}
	awaitLog(t, b.Node(1), "does not speak TLS")
}
