package pki

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// The passwords of the stores and keys below.
const (
	StorePassword = "store-secret"
	KeyPassword   = "key-secret"
)

// EncryptedKeyStoreFile is KeyStoreFile with the key under KeyPassword, in a scheme that Java reads.
func (id *Identity) EncryptedKeyStoreFile() string {
	key := id.run("openssl", "pkcs8", "-topk8", "-v1", "PBE-SHA1-3DES", "-in", id.KeyStoreFile(), "-passout", "pass:"+KeyPassword)
	return id.write("encrypted.pem", key+id.CertificatePEM())
}

// PKCS12File has OpenSSL write a key store under StorePassword.
func (id *Identity) PKCS12File() string {
	path := filepath.Join(id.tb.TempDir(), "keystore.p12")
	id.run("openssl", "pkcs12", "-export", "-name", "key", "-in", id.KeyStoreFile(), "-out", path, "-passout", "pass:"+StorePassword)
	return path
}

// JavaKeyStoreFile has keytool write a key store of type JKS or PKCS12 under StorePassword.
// In JKS the key is under KeyPassword.
func (id *Identity) JavaKeyStoreFile(kind string) string {
	path := filepath.Join(id.tb.TempDir(), "keystore")
	id.keytool("-importkeystore", "-srckeystore", id.PKCS12File(), "-srcstorepass", StorePassword, "-srcalias", "key",
		"-destkeystore", path, "-deststoretype", kind, "-deststorepass", StorePassword, "-destkeypass", KeyPassword)
	return path
}

// JavaTrustStoreFile does so with just the certificate, as a trusted one.
func (id *Identity) JavaTrustStoreFile(kind string) string {
	path := filepath.Join(id.tb.TempDir(), "truststore")
	id.keytool("-importcert", "-file", id.CertificateFile(), "-keystore", path, "-storetype", kind, "-storepass", StorePassword)
	return path
}

func (id *Identity) keytool(args ...string) {
	id.run("keytool", append(args, "-noprompt", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")...)
}

func (id *Identity) run(program string, args ...string) string {
	id.tb.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		must(id.tb, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr))
	}
	return string(output)
}
