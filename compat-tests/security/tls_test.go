package security

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	tlsTopic = "tls"
	// tlsAlice is Java's name for tlsSubject.
	tlsAlice = `User:1.2.840.113549.1.9.1=#0c03614062,CN=alice,OU=R\+D,O=Acme\, Inc.`
)

// tlsFormats are listeners that demand a certificate, each with its stores in another form.
var tlsFormats = []broker.Listener{"PEM", "INLINE", "ENCRYPTED", "JKS", "PKCS12", "MISNAMED"}

func tlsSubject(c *x509.Certificate) {
	c.Subject.Organization, c.Subject.OrganizationalUnit = []string{"Acme, Inc."}, []string{"R+D"}
	email := asn1.RawValue{Tag: asn1.TagUTF8String, Bytes: []byte("a@b")}
	c.Subject.ExtraNames = []pkix.AttributeTypeAndValue{{Type: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 1}, Value: email}}
}

// tlsBroker is one broker with a listener for each way to set TLS up. Of those who show a
// certificate, only alice may do anything.
type tlsBroker struct {
	*broker.Cluster
	authority, alice *pki.Identity
	// rotated is the key store of the listener ROTATED.
	rotated string
}

func startTLSBroker(t *testing.T, kind broker.Kind) *tlsBroker {
	authority := pki.NewAuthority(t, "authority")
	node := authority.Issue("node")
	b := &tlsBroker{authority: authority, alice: authority.Issue("alice", tlsSubject), rotated: node.KeyStoreFile()}
	pem := func(more map[string]string) map[string]string {
		settings := node.Settings()
		maps.Copy(settings, more)
		return settings
	}
	java := func(kind, keys, trust string) map[string]string {
		return map[string]string{
			"ssl.keystore.type": kind, "ssl.keystore.location": keys, "ssl.keystore.password": pki.StorePassword,
			"ssl.truststore.type": kind, "ssl.truststore.location": trust, "ssl.truststore.password": pki.StorePassword,
		}
	}
	jks := java("JKS", node.JavaKeyStoreFile("JKS"), authority.JavaTrustStoreFile("JKS"))
	jks["ssl.key.password"] = pki.KeyPassword
	pkcs12Trust := authority.JavaTrustStoreFile("PKCS12")
	config := broker.Config{Kind: kind, Protocols: map[broker.Listener]string{}, Settings: map[string]string{
		"ssl.client.auth":       "required",
		"authorizer.class.name": standardAuthorizer,
		"super.users":           "User:ANONYMOUS;User:alice@acme;" + strings.ReplaceAll(tlsAlice, `\`, `\\`),
	}}
	for listener, settings := range map[broker.Listener]map[string]string{
		"PEM": pem(nil),
		"INLINE": {
			"ssl.keystore.type": "PEM", "ssl.keystore.key": node.KeyPEM(), "ssl.keystore.certificate.chain": node.CertificatePEM(),
			"ssl.truststore.type": "PEM", "ssl.truststore.certificates": authority.CertificatePEM(),
		},
		"ENCRYPTED": pem(map[string]string{"ssl.keystore.location": node.EncryptedKeyStoreFile(), "ssl.key.password": pki.KeyPassword}),
		"JKS":       jks,
		"PKCS12":    java("PKCS12", node.JavaKeyStoreFile("PKCS12"), pkcs12Trust),
		"MISNAMED":  java("JKS", node.PKCS12File(), pkcs12Trust),
		"OPEN":      pem(map[string]string{"ssl.client.auth": "none"}),
		"OLD":       pem(map[string]string{"ssl.client.auth": "requested", "ssl.enabled.protocols": "TLSv1.2"}),
		"MAPPED":    pem(map[string]string{"ssl.principal.mapping.rules": "RULE:^.*CN=(.*?),.*O=([A-Za-z]+).*$/$1@$2/L"}),
		"ROTATED":   pem(map[string]string{"ssl.keystore.location": b.rotated}),
	} {
		config.Protocols[listener] = "SSL"
		for key, value := range settings {
			config.Settings["listener.name."+strings.ToLower(string(listener))+"."+key] = value
		}
	}
	b.Cluster = broker.StartForTest(t, config)
	if _, err := kadm.NewClient(newClient(t, b.ClientOptions()...)).CreateTopic(t.Context(), 1, 1, nil, tlsTopic); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestTLS(t *testing.T) {
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		b := startTLSBroker(t, kind)
		t.Run("franz-go", b.franz)
		t.Run("refusals", b.refusals)
		t.Run("java", b.java)
		t.Run("kcat", b.kcat)
		t.Run("secrets are not described", b.secrets)
		t.Run("rotation by settings", b.rotateBySettings)
		if kind == broker.Klamm {
			t.Run("rotation by file", b.rotateByFile)
			t.Run("wrong protocol is logged", b.wrongProtocol)
		}
	})
}

// tlsRoundTrip writes a record of many TLS records, and reads it back.
func tlsRoundTrip(t *testing.T, options ...kgo.Opt) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client := newClient(t, options...)
	defer client.Close()
	record := &kgo.Record{Topic: tlsTopic, Value: make([]byte, 700<<10)}
	_, _ = rand.Read(record.Value)
	if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
		return err
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{tlsTopic: {record.Partition: kgo.NewOffset().At(record.Offset)}})
	fetches := client.PollRecords(ctx, 1)
	if got := fetches.Records(); len(got) == 0 || string(got[0].Value) != string(record.Value) {
		return errors.Join(errors.New("the record did not come back"), fetches.Err())
	}
	return nil
}

func (b *tlsBroker) as(listener broker.Listener, id *pki.Identity) []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(b.AddrsOf(listener)...), kgo.DialTLSConfig(id.Client())}
}

func (b *tlsBroker) franz(t *testing.T) {
	bob := b.authority.Issue("bob", tlsSubject)
	check := func(listener broker.Listener, id *pki.Identity, allowed bool) {
		err := tlsRoundTrip(t, b.as(listener, id)...)
		denied := errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
		if allowed && err != nil || !allowed && !denied {
			t.Errorf("%s on %s: got %v", id.Certificate.Subject.CommonName, listener, err)
		}
	}
	for _, listener := range append([]broker.Listener{"OLD", "MAPPED"}, tlsFormats...) {
		check(listener, b.alice, true)
		check(listener, bob, false)
	}
	check("OPEN", bob, true) // as ANONYMOUS
	check("OLD", b.authority, true)
}

// handshake returns the broker's side of a connection on which it has answered.
func (b *tlsBroker) handshake(t *testing.T, listener broker.Listener, config *tls.Config) (tls.ConnectionState, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", b.AddrsOf(listener)[0])
	if err != nil {
		return tls.ConnectionState{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err = conn.Write(tlsAPIVersions()); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if ctx.Err() != nil {
		t.Fatalf("%s neither answers nor hangs up", listener)
	}
	return conn.(*tls.Conn).ConnectionState(), err
}

func tlsAPIVersions() []byte { return []byte{0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 1, 0xff, 0xff} }

// stranger has alice's name from another authority of the same name, and trusts the broker.
func (b *tlsBroker) stranger(t *testing.T) *pki.Identity {
	id := pki.NewAuthority(t, "authority").Issue("alice", tlsSubject)
	id.Issuer = b.authority
	return id
}

func (b *tlsBroker) refusals(t *testing.T) {
	only13 := b.alice.Client()
	only13.MinVersion = tls.VersionTLS13
	refused := func(who string, listener broker.Listener, config *tls.Config) {
		if _, err := b.handshake(t, listener, config); err == nil {
			t.Errorf("%s is served on %s", who, listener)
		}
	}
	for _, listener := range append([]broker.Listener{"OLD"}, tlsFormats...) {
		if _, err := b.handshake(t, listener, b.alice.Client()); err != nil {
			t.Errorf("%s: %v", listener, err)
		}
		refused("a foreign certificate", listener, b.stranger(t).Client())
		refused("an expired certificate", listener, b.authority.Issue("alice", tlsSubject, pki.Expired).Client())
	}
	refused("no certificate", "PEM", b.authority.Client())
	refused("a subject that no rule maps", "MAPPED", b.authority.Issue("alice").Client())
	refused("TLS 1.3", "OLD", only13)
}

func (b *tlsBroker) secrets(t *testing.T) {
	resources, err := kadm.NewClient(newClient(t, b.ClientOptions()...)).DescribeBrokerConfigs(t.Context(), 1)
	must.OK(t, err)
	described := map[string]string{}
	for _, c := range resources[0].Configs {
		described[c.Key] = fmt.Sprint(c.MaybeValue(), " ", c.Sensitive)
		for _, synonym := range c.Synonyms {
			if c.Sensitive && synonym.Value != nil {
				t.Errorf("%s is shown as a synonym", synonym.Key)
			}
		}
	}
	for key, want := range map[string]string{
		"listener.name.jks.ssl.keystore.password": " true",
		"listener.name.inline.ssl.keystore.key":   " true",
		"listener.name.jks.ssl.keystore.type":     "JKS false",
		"ssl.key.password":                        " true",
	} {
		if described[key] != want {
			t.Errorf("%s: got %q, want %q", key, described[key], want)
		}
	}
}
