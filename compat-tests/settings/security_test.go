package settings

import (
	"bytes"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestSASLBlocksAdmitOnlyTheirUsers(t *testing.T) {
	byPlain := func(password string) sasl.Mechanism { return plain.Auth{User: "alice", Pass: password}.AsMechanism() }
	byScram := func(password string) sasl.Mechanism {
		return scram.Auth{User: "alice", Pass: password}.AsSha512Mechanism()
	}
	for name, login := range map[string]func(password string) sasl.Mechanism{
		"apache-sasl": byPlain, "confluent-sasl": byPlain, "bitnami-sasl": byScram,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			var err error
			s.values["secrets"], err = filepath.Abs("testdata")
			must.OK(t, err)
			s.startCompose(sample(t, name+".env"))
			s.serves(kgo.SASL(login("alice-secret")))
			if err := s.newClient(kgo.SASL(login("wrong"))).Ping(s.ctx); !errors.Is(err, kerr.SaslAuthenticationFailed) {
				t.Errorf("a wrong password gives %v, want %v", err, kerr.SaslAuthenticationFailed)
			}
		})
	}
}

func TestSSLBlockAdmitsOnlyCertifiedClients(t *testing.T) {
	s := newSite(t)
	authority := pki.NewAuthority(t, "authority")
	s.values["secrets"] = saveStores(t, authority.Issue("broker"))
	s.startCompose(sample(t, "apache-ssl.env"))
	s.serves(kgo.DialTLSConfig(authority.Issue("alice").Client()))
	if err := s.newClient(kgo.DialTLSConfig(authority.Client())).Ping(s.ctx); err == nil {
		t.Error("a client without a certificate is served")
	}
}

// saveStores returns a folder with a broker's two JKS stores.
func saveStores(t *testing.T, id *pki.Identity) string {
	const password = "changeit"
	key, err := x509.MarshalPKCS8PrivateKey(id.Key)
	must.OK(t, err)
	keys, trusted := keystore.New(), keystore.New()
	must.OK(t, keys.SetPrivateKeyEntry("broker", keystore.PrivateKeyEntry{
		PrivateKey: key, CertificateChain: []keystore.Certificate{{Type: "X.509", Content: id.Certificate.Raw}},
	}, []byte(password)))
	must.OK(t, trusted.SetTrustedCertificateEntry("authority", keystore.TrustedCertificateEntry{
		Certificate: keystore.Certificate{Type: "X.509", Content: id.Issuer.Certificate.Raw},
	}))
	dir := t.TempDir()
	for name, store := range map[string]keystore.KeyStore{"kafka.keystore.jks": keys, "kafka.truststore.jks": trusted} {
		var content bytes.Buffer
		must.OK(t, store.Store(&content, []byte(password)))
		must.OK(t, os.WriteFile(filepath.Join(dir, name), content.Bytes(), 0o600))
	}
	return dir
}
