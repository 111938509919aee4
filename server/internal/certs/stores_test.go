package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/keystore"
	"github.com/klamm-broker/klamm/internal/must"
)

const secret, keySecret = "hunter2", "hunter3"

func jksOf(id *identity, trusted ...*identity) []byte {
	store := jks.New()
	entryOf := func(id *identity) jks.Certificate { return jks.Certificate{Type: "X.509", Content: id.Raw} }
	if id != nil {
		entry := jks.PrivateKeyEntry{PrivateKey: id.keyDER(), CertificateChain: []jks.Certificate{entryOf(id), entryOf(id.issuer)}}
		must.OrPanic(0, store.SetPrivateKeyEntry("key", entry, []byte(keySecret)))
	}
	for i, other := range trusted {
		must.OrPanic(0, store.SetTrustedCertificateEntry(fmt.Sprint(i), jks.TrustedCertificateEntry{Certificate: entryOf(other)}))
	}
	var data bytes.Buffer
	must.OrPanic(0, store.Store(&data, []byte(secret)))
	return data.Bytes()
}

// storedKey is the key in testdata.
var storedKey = must.OrPanic(ecdsa.ParseRawPrivateKey(elliptic.P256(), bytes.Repeat([]byte{1}, 32)))

// encrypted returns storedKey as OpenSSL encrypts it with keySecret. Each file's first line has the command.
func encrypted(scheme string) string {
	return string(must.OrPanic(os.ReadFile(filepath.Join("testdata", scheme+".pem"))))
}

func TestEachFormOfKeyStoreServesItsChain(t *testing.T) {
	root := issue(nil, "root", authority)
	middle := issue(root, "middle", authority)
	id := issueFor(storedKey, middle, "node")
	chain := id.certPEM() + middle.certPEM()
	pemFile := func(content string) values {
		return values{"ssl.keystore.type": "pem", "ssl.keystore.location": file(t, content), "ssl.key.password": keySecret}
	}
	inline := func(lineEnd string) values {
		return values{
			"ssl.keystore.type": "PEM", "ssl.keystore.key": strings.ReplaceAll(id.keyPEM(), "\n", lineEnd),
			"ssl.keystore.certificate.chain": strings.ReplaceAll(chain, "\n", lineEnd),
		}
	}
	java := func(kind string, data []byte) values {
		return values{"ssl.keystore.type": kind, "ssl.keystore.location": file(t, data), "ssl.keystore.password": secret, "ssl.key.password": keySecret}
	}
	above := []*x509.Certificate{root.Certificate, middle.Certificate}
	for name, settings := range map[string]values{
		"PEM":                      pemFile(id.keyPEM() + chain),
		"PEM, key last":            pemFile("Bag Attributes\n" + middle.certPEM() + id.certPEM() + id.keyPEM()),
		"PEM from Windows":         pemFile("\ufeff" + strings.ReplaceAll(id.keyPEM()+chain, "\n", "\r\n")),
		"PEM, EC key":              pemFile(asPEM("EC PRIVATE KEY", must.OrPanic(x509.MarshalECPrivateKey(id.key))) + chain),
		"PEM, AES-256":             pemFile(encrypted("aes256") + chain),
		"PEM, AES-128 and SHA-512": pemFile(encrypted("aes128-sha512") + chain),
		"PEM, 3DES and SHA-1":      pemFile(encrypted("des3-sha1") + chain),
		"PEM, PBE-SHA1-3DES":       pemFile(encrypted("pbe-sha1-3des") + chain),
		"inline, lines joined":     inline(""),
		"inline, with spaces":      inline(" "),
		"inline, with escapes":     inline(`\n`),
		"JKS":                      java("JKS", jksOf(id, root)),
		"JKS called PKCS12":        java("PKCS12", jksOf(id)),
		"PKCS12":                   java("PKCS12", must.OrPanic(pkcs12.Modern.Encode(id.key, id.Certificate, above, secret))),
		"old PKCS12 called JKS":    java("JKS", must.OrPanic(pkcs12.LegacyRC2.Encode(id.key, id.Certificate, above, secret))),
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := meet(t, sideOf(root.trusted()), sideOf(settings))
			expect(t, err, "")
		})
	}
}

func TestEachFormOfTrustStoreTrustsOnlyItsOwn(t *testing.T) {
	root, other := issue(nil, "root", authority), issue(nil, "other", authority)
	id := issue(root, "node")
	roots := []*x509.Certificate{root.Certificate}
	java := func(data []byte, password string) values {
		return values{"ssl.truststore.location": file(t, data), "ssl.truststore.password": password}
	}
	for name, settings := range map[string]values{
		"PEM":                   {"ssl.truststore.type": "PEM", "ssl.truststore.location": file(t, "# roots\n"+root.certPEM())},
		"JKS":                   java(jksOf(nil, root), secret),
		"JKS without password":  java(jksOf(nil, root), ""),
		"JKS with only the key": java(jksOf(id), secret),
		"PKCS12":                java(must.OrPanic(pkcs12.Modern.EncodeTrustStore(roots, secret)), secret),
		"PKCS12 with a key":     java(must.OrPanic(pkcs12.Modern.Encode(id.key, id.Certificate, roots, secret)), secret),
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := meet(t, sideOf(settings), sideOf(id.showing()))
			expect(t, err, "")
			_, _, err = meet(t, sideOf(settings), sideOf(issue(other, "node").showing()))
			expect(t, err, "unknown authority")
		})
	}
}

func TestABadStoreIsNamedWithItsCauseAndNoSecret(t *testing.T) {
	root := issue(nil, "root", authority)
	id := issueFor(storedKey, root, "node")
	at := func(kind, path, password string) values {
		return values{"ssl.keystore.type": kind, "listener.name.ssl.ssl.keystore.location": path, "ssl.keystore.password": password}
	}
	pemFile := func(content string) values { return at("PEM", file(t, content), "") }
	with := func(v values, key, value string) values { v[key] = value; return v }
	sealed := encrypted("aes256") + id.certPEM()
	for _, c := range []struct {
		settings values
		want     string
	}{
		{nil, "ssl.keystore.location: must be set"},
		{at("JKS", "absent", secret), `listener.name.ssl.ssl.keystore.location: "absent": `},
		{at("JKS", t.TempDir(), secret), "not a regular file"},
		{at("JKS", file(t, make([]byte, 4<<20+1)), secret), "is larger than"},
		{at("JKS", file(t, id.keyPEM()), ""), "set ssl.keystore.type=PEM"},
		{at("PEM", file(t, jksOf(id)), ""), "holds no PEM text"},
		{at("JKS", file(t, "junk"), secret), "cannot be read as PKCS12"},
		{at("JKS", file(t, jksOf(id)[:100]), secret), "damaged JKS"},
		{at("JKS", file(t, jksOf(id)), keySecret), "ssl.keystore.password is wrong"},
		{at("JKS", file(t, jksOf(id)), secret), "ssl.key.password is wrong"},
		{at("JKS", file(t, jksOf(nil, root)), secret), "holds no private key"},
		{at("JKS", file(t, must.OrPanic(pkcs12.Modern.Encode(id.key, id.Certificate, nil, secret))), keySecret), "ssl.keystore.password is wrong"},
		{pemFile(id.keyPEM()), "holds no certificate"},
		{pemFile(id.certPEM()), "holds no private key"},
		{pemFile(id.keyPEM() + root.certPEM()), "no certificate belongs"},
		{pemFile(id.keyPEM() + root.keyPEM()), "more than one private key"},
		{pemFile(id.keyPEM() + id.certPEM()[:100]), "block 2 has no end"},
		{pemFile(sealed), "set ssl.key.password"},
		{with(pemFile(sealed), "ssl.key.password", secret), "ssl.key.password is wrong"},
		{pemFile(encrypted("scrypt")), "which Klamm lacks"},
		{pemFile(encrypted("old")), "OpenSSL's old way"},
		{with(id.showing(), "ssl.keystore.type", "JKS"), "ssl.keystore.type: must be PEM"},
		{with(id.showing(), "ssl.keystore.key", ""), "ssl.keystore.key: must be set together"},
		{with(id.showing(), "ssl.keystore.key", secret), "holds no private key"},
		{with(id.showing(), "ssl.keystore.location", "a"), "cannot be set together"},
		{with(id.showing(), "ssl.truststore.location", file(t, jksOf(nil))), "holds no certificate"},
		{with(id.showing(), "ssl.cipher.suites", "TLS_RSA_WITH_RC4_128_SHA"), "ssl.cipher.suites: Klamm has none"},
		{with(id.showing(), "ssl.principal.mapping.rules", "RULE:a"), "ssl.principal.mapping.rules: rule 1"},
	} {
		_, err := open(Options{Bound: true}, c.settings)
		expect(t, err, c.want)
		if strings.Contains(fmt.Sprint(err), "hunter") {
			t.Errorf("%v shows a secret", err)
		}
	}
}

func loadInline(key, chain string) (keystore.Credentials, error) {
	return keystore.Load(config.TLS{
		Keys: config.Store{Type: config.Given{Value: "PEM"}, Certificates: config.Given{Value: chain}},
		Key:  config.Given{Value: key}, KeyPassword: config.Given{Value: keySecret},
	})
}

func FuzzPEM(f *testing.F) {
	id := issue(nil, "node")
	f.Add(id.keyPEM() + id.certPEM())
	f.Fuzz(func(t *testing.T, text string) {
		if loaded, err := loadInline(text, text); err == nil && text != "" && len(loaded.Keys[0].Certificate) == 0 {
			t.Error("a key without a certificate was accepted")
		}
	})
}

func FuzzEncryptedKey(f *testing.F) {
	id := issueFor(storedKey, nil, "node")
	for _, scheme := range []string{"aes128-sha512", "des3-sha1", "pbe-sha1-3des"} {
		block, _ := pem.Decode([]byte(encrypted(scheme)))
		f.Add(block.Bytes)
	}
	f.Fuzz(func(t *testing.T, der []byte) {
		if loaded, err := loadInline(asPEM("ENCRYPTED PRIVATE KEY", der), id.certPEM()); (len(loaded.Keys) == 0) == (err == nil) {
			t.Errorf("got %v, %v", loaded.Keys, err)
		}
	})
}

func FuzzJKS(f *testing.F) {
	id := issue(nil, "node")
	f.Add(jksOf(id, id))
	f.Fuzz(func(t *testing.T, data []byte) {
		store := config.Store{Location: config.Given{Value: file(t, data)}}
		loaded, err := keystore.Load(config.TLS{Keys: store, Trust: store, KeyPassword: config.Given{Value: keySecret}})
		if err == nil && (len(loaded.Keys) == 0 || loaded.Trusted.Equal(x509.NewCertPool())) {
			t.Error("a store without a key or a certificate was accepted")
		}
	})
}

func TestAnErrorShowsNothingOfAFileThatIsNoStore(t *testing.T) {
	for _, key := range []string{"ssl.keystore.location", "ssl.truststore.location"} {
		_, err := open(Options{}, values{key: file(t, strings.Repeat("secret ", 50))})
		if err == nil || !strings.HasSuffix(err.Error(), "cannot be read as PKCS12") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
