package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/klamm-broker/klamm/internal/config"
)

const maxStoreBytes = 4 << 20

// readKeys returns none if the settings name none.
func readKeys(settings config.TLS) ([]tls.Certificate, error) {
	store := settings.Keys
	switch {
	case settings.Key.Value != "" || store.Certificates.Value != "":
		return inlineKeys(settings)
	case store.Location.Value == "":
		return nil, nil
	}
	data, err := readStore(store)
	if err != nil {
		return nil, err
	}
	var keys []tls.Certificate
	switch {
	case store.IsPEM():
		keys, err = pemKeys(string(data), string(data), settings.KeyPassword)
	case isJKS(data):
		keyPassword := settings.KeyPassword
		keyPassword.Value = cmp.Or(keyPassword.Value, store.Password.Value)
		keys, err = jksKeys(data, store.Password, keyPassword)
	default:
		keys, err = pkcs12Keys(data, store.Password)
	}
	return keys, inFile(store, err)
}

func inlineKeys(settings config.TLS) ([]tls.Certificate, error) {
	key, chain := settings.Key, settings.Keys.Certificates
	switch {
	case key.Value == "":
		return nil, key.Refuse("must be set together with %s", chain.Key)
	case chain.Value == "":
		return nil, chain.Refuse("must be set together with %s", key.Key)
	}
	if err := checkInline(settings.Keys); err != nil {
		return nil, err
	}
	keys, err := pemKeys(key.Value, chain.Value, settings.KeyPassword)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", key.Key, chain.Key, err)
	}
	return keys, nil
}

func checkInline(store config.Store) error {
	switch {
	case store.Location.Value != "":
		return store.Certificates.Refuse("cannot be set together with %s", store.Location.Key)
	case !store.IsPEM():
		return store.Type.Refuse("must be PEM when %s is set", store.Certificates.Key)
	}
	return nil
}

// readTrust returns nil if the settings name no certificates.
func readTrust(store config.Store) (*x509.CertPool, error) {
	if store.Certificates.Value != "" {
		if err := checkInline(store); err != nil {
			return nil, err
		}
		certificates, err := pemCertificates(store.Certificates.Value)
		if err != nil {
			return nil, store.Certificates.Refuse("%w", err)
		}
		return poolOf(certificates), nil
	}
	if store.Location.Value == "" {
		return nil, nil
	}
	data, err := readStore(store)
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	switch {
	case store.IsPEM():
		certificates, err = pemCertificates(string(data))
	case isJKS(data):
		certificates, err = jksTrust(data, store.Password)
	default:
		certificates, err = pkcs12Trust(data, store.Password)
	}
	if err == nil && len(certificates) == 0 {
		err = errNoCertificate
	}
	return poolOf(certificates), inFile(store, err)
}

func readStore(store config.Store) ([]byte, error) {
	info, err := os.Stat(store.Location.Value)
	switch {
	case err != nil:
		return nil, store.Location.Refuse("%q: %w", store.Location.Value, errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return nil, inFile(store, errors.New("is not a regular file"))
	case info.Size() > maxStoreBytes:
		return nil, inFile(store, fmt.Errorf("is larger than %d bytes", maxStoreBytes))
	}
	file, err := os.Open(store.Location.Value)
	if err != nil {
		return nil, inFile(store, errors.Unwrap(err))
	}
	defer file.Close()
	// A client may name the file. Those in /proc claim to be empty, and some never end.
	data, err := io.ReadAll(io.LimitReader(file, info.Size()))
	if err != nil {
		return nil, inFile(store, errors.Unwrap(err))
	}
	switch isPEM := bytes.Contains(data, []byte(pemBegin)); {
	case isPEM && !store.IsPEM():
		return nil, inFile(store, fmt.Errorf("is a PEM file; set %s=PEM", store.Type.Key))
	case !isPEM && store.IsPEM():
		return nil, inFile(store, fmt.Errorf("holds no PEM text, but %s is PEM", store.Type.Key))
	case len(data) == 0:
		return nil, inFile(store, errors.New("is empty"))
	}
	return data, nil
}

func inFile(store config.Store, err error) error {
	if err == nil {
		return nil
	}
	return store.Location.Refuse("%q: %w", store.Location.Value, err)
}

var (
	errNoCertificate = errors.New("holds no certificate")
	errNoKey         = errors.New("holds no private key")
)

func wrongPassword(password config.Given) error {
	if password.Value == "" {
		return fmt.Errorf("needs a password; set %s", password.Key)
	}
	return fmt.Errorf("%s is wrong, or the content is damaged", password.Key)
}

// pair finds a key's certificate, and the chain above it, among certificates in any order.
func pair(key crypto.PrivateKey, certificates []*x509.Certificate) (tls.Certificate, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return tls.Certificate{}, errors.New("the private key cannot sign")
	}
	public, _ := signer.Public().(interface{ Equal(crypto.PublicKey) bool }) // as all of the standard library's are
	i := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if i < 0 {
		return tls.Certificate{}, errors.New("no certificate belongs to the private key")
	}
	paired := tls.Certificate{PrivateKey: key, Leaf: certificates[i]}
	for rest := slices.Clone(certificates); i >= 0; {
		link := rest[i]
		paired.Certificate = append(paired.Certificate, link.Raw)
		rest = slices.DeleteFunc(rest, link.Equal)
		i = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) })
	}
	return paired, nil
}
