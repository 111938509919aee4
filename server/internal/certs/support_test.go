package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/must"
)

type values = map[string]string

type identity struct {
	*x509.Certificate
	key    *ecdsa.PrivateKey
	issuer *identity
}

func authority(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }
func expired(c *x509.Certificate)   { c.NotAfter = time.Now().Add(-time.Minute) }
func nameless(c *x509.Certificate)  { c.DNSNames = nil }

// issue signs by the new key itself if issuer is nil.
func issue(issuer *identity, name string, edits ...func(*x509.Certificate)) *identity {
	return issueFor(must.OrPanic(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), issuer, name, edits...)
}

func issueFor(key *ecdsa.PrivateKey, issuer *identity, name string, edits ...func(*x509.Certificate)) *identity {
	id := &identity{key: key, issuer: issuer, Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{"host"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}}
	for _, edit := range edits {
		edit(id.Certificate)
	}
	if issuer == nil {
		id.issuer = id
	}
	der := must.OrPanic(x509.CreateCertificate(rand.Reader, id.Certificate, id.issuer.Certificate, id.key.Public(), id.issuer.key))
	id.Certificate = must.OrPanic(x509.ParseCertificate(der))
	return id
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func (id *identity) keyDER() []byte  { return must.OrPanic(x509.MarshalPKCS8PrivateKey(id.key)) }
func (id *identity) keyPEM() string  { return asPEM("PRIVATE KEY", id.keyDER()) }
func (id *identity) certPEM() string { return asPEM("CERTIFICATE", id.Raw) }

func (id *identity) showing() values {
	return values{"ssl.keystore.type": "PEM", "ssl.keystore.key": id.keyPEM(), "ssl.keystore.certificate.chain": id.certPEM()}
}

func (id *identity) trusted() values {
	return values{"ssl.truststore.type": "PEM", "ssl.truststore.certificates": id.certPEM()}
}

func file[T string | []byte](t *testing.T, content T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func settingsOf(layers ...values) config.TLS {
	all := values{"listeners": "SSL://:1"}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	node, _, err := config.NewNode(all)
	return must.OrPanic(node, err).Broker(nil, nil).TLS("SSL", "SSL")
}

type side struct {
	*Listener
	settings config.TLS
	log      bytes.Buffer
}

func open(o Options, layers ...values) (s *side, err error) {
	s = &side{settings: settingsOf(layers...)}
	o.Settings, o.Logger = func() config.TLS { return s.settings }, slog.New(slog.NewTextHandler(&s.log, nil))
	s.Listener, err = Open(o)
	return s, err
}

func sideOf(layers ...values) *side { return must.OrPanic(open(Options{}, layers...)) }

func socketPair(t *testing.T) (near, far net.Conn) {
	t.Helper()
	listener := must.OrPanic(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near, far = must.OrPanic(net.Dial("tcp", listener.Addr().String())), must.OrPanic(listener.Accept())
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

// meet returns both ends of a connection, or the errors of both.
func meet(t *testing.T, client, server *side) (near, far *Conn, err error) {
	t.Helper()
	nearSocket, farSocket := socketPair(t)
	accepted := make(chan error)
	go func() {
		var err error
		if far, err = server.Accept(t.Context(), farSocket); err == nil {
			_, err = far.Write([]byte{1})
		}
		accepted <- err
	}()
	if near, err = client.Connect(t.Context(), nearSocket, "host"); err == nil {
		_, err = io.ReadFull(near, make([]byte, 1))
	}
	if err != nil {
		nearSocket.Close()
	}
	err = errors.Join(err, <-accepted)
	return near, far, err
}

// expect wants no error if want is "".
func expect(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}
