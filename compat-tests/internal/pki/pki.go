// Package pki makes certificate authorities, certificates and key stores for tests.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Owner is the part of testing.TB that keeps files and takes failures.
type Owner interface {
	Helper()
	TempDir() string
	Fatal(args ...any)
}

// Identity is a key with its certificate. Its methods fail the test on an error.
type Identity struct {
	Certificate *x509.Certificate
	Key         crypto.Signer
	// Issuer is the identity itself for an authority.
	Issuer *Identity

	tb Owner
}

// NewAuthority returns a self-signed certificate authority.
func NewAuthority(tb Owner, name string) *Identity {
	tb.Helper()
	return issue(tb, nil, name, func(c *x509.Certificate) {
		c.IsCA, c.BasicConstraintsValid, c.KeyUsage = true, true, x509.KeyUsageCertSign
	})
}

// Issue returns an identity with the subject CN=name, good for clients and for
// servers on loopback. Edits may change the certificate before it is signed.
func (id *Identity) Issue(name string, edits ...func(*x509.Certificate)) *Identity {
	id.tb.Helper()
	return issue(id.tb, id, name, func(c *x509.Certificate) {
		c.DNSNames, c.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1)}
		for _, edit := range edits {
			edit(c)
		}
	})
}

// Expired is an edit for Issue.
func Expired(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }

func issue(tb Owner, issuer *Identity, name string, edit func(*x509.Certificate)) *Identity {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(tb, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(48 * time.Hour),
	}
	edit(template)
	id := &Identity{Certificate: template, Key: key, Issuer: issuer, tb: tb}
	if issuer == nil {
		id.Issuer = id
	}
	der, err := x509.CreateCertificate(rand.Reader, template, id.Issuer.Certificate, key.Public(), id.Issuer.Key)
	must(tb, err)
	id.Certificate, err = x509.ParseCertificate(der)
	must(tb, err)
	return id
}

// CertificatePEM returns the identity's own certificate.
func (id *Identity) CertificatePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Certificate.Raw}))
}

// KeyPEM returns the key as unencrypted PKCS#8.
func (id *Identity) KeyPEM() string {
	der, err := x509.MarshalPKCS8PrivateKey(id.Key)
	must(id.tb, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// CertificateFile writes CertificatePEM to a file that lasts as long as the test.
func (id *Identity) CertificateFile() string { return id.write("certificate.pem", id.CertificatePEM()) }

// KeyStoreFile does so with the key and the certificate.
func (id *Identity) KeyStoreFile() string {
	return id.write("keystore.pem", id.KeyPEM()+id.CertificatePEM())
}

func (id *Identity) write(name, content string) string {
	path := filepath.Join(id.tb.TempDir(), name)
	must(id.tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Settings returns the properties with which a broker or a Java client trusts the
// identity's issuer and, unless the identity is an authority, shows the identity.
func (id *Identity) Settings() map[string]string {
	settings := map[string]string{"ssl.truststore.type": "PEM", "ssl.truststore.location": id.Issuer.CertificateFile()}
	if id.Issuer != id {
		settings["ssl.keystore.type"], settings["ssl.keystore.location"] = "PEM", id.KeyStoreFile()
	}
	return settings
}

// Client is Settings for a client in Go. It shows the identity whomever the server trusts.
func (id *Identity) Client() *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AddCert(id.Issuer.Certificate)
	if id.Issuer != id {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{id.Certificate.Raw}, PrivateKey: id.Key}, nil
		}
	}
	return config
}

func must(tb Owner, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
