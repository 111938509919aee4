package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/klamm-broker/klamm/internal/config"
)

// isJKS goes by the file, since Java opens JKS and PKCS12 under either name.
func isJKS(data []byte) bool { return bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")) }

// latin1 is the form in which package jks takes passwords.
func latin1(password config.Given) (encoded []byte) {
	for _, r := range password.Value {
		encoded = append(encoded, byte(r))
	}
	return encoded
}

func openJKS(data []byte, password config.Given) (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	err := store.Load(bytes.NewReader(data), latin1(password))
	switch {
	case err == nil:
	case err.Error() != "got invalid digest": // The package has no error values.
		return store, fmt.Errorf("is a damaged JKS file: %w", err)
	case password.Value != "": // Without one, Java skips this last check.
		return store, wrongPassword(password)
	}
	return store, nil
}

func jksKeys(data []byte, password, keyPassword config.Given) (keys []tls.Certificate, err error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, latin1(keyPassword))
		if err != nil {
			return nil, fmt.Errorf("key %q: %w", alias, wrongPassword(keyPassword))
		}
		key, err := jksKey(entry)
		if err != nil {
			return nil, fmt.Errorf("key %q: %w", alias, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errNoKey
	}
	return keys, nil
}

func jksKey(entry jks.PrivateKeyEntry) (tls.Certificate, error) {
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("is not RSA, EC or Ed25519: %w", err)
	}
	chain, err := jksCertificates(entry.CertificateChain)
	if err != nil {
		return tls.Certificate{}, err
	}
	return pair(key, chain)
}

// jksTrust also takes each key's own certificate, as Java does.
func jksTrust(data []byte, password config.Given) ([]*x509.Certificate, error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	var trusted []jks.Certificate
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			trusted = append(trusted, chain[0])
		}
	}
	return jksCertificates(trusted)
}

func jksCertificates(entries []jks.Certificate) ([]*x509.Certificate, error) {
	var der []byte
	for _, entry := range entries {
		der = append(der, entry.Content...)
	}
	return x509.ParseCertificates(der)
}

func pkcs12Keys(data []byte, password config.Given) ([]tls.Certificate, error) {
	key, first, others, err := pkcs12.DecodeChain(data, password.Value)
	if err != nil {
		return nil, pkcs12Error(err, password)
	}
	paired, err := pair(key, append(others, first))
	return []tls.Certificate{paired}, err
}

// pkcs12Trust also opens a key store, which often serves as both.
func pkcs12Trust(data []byte, password config.Given) ([]*x509.Certificate, error) {
	trusted, err := pkcs12.DecodeTrustStore(data, password.Value)
	if err == nil {
		return trusted, nil
	}
	if _, first, others, keyErr := pkcs12.DecodeChain(data, password.Value); keyErr == nil {
		return append(others, first), nil
	}
	return nil, pkcs12Error(err, password)
}

func pkcs12Error(err error, password config.Given) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return wrongPassword(password)
	}
	if strings.Contains(err.Error(), "asn1: ") { // Those errors spell out bytes of what may be any file.
		return errors.New("is not JKS, and cannot be read as PKCS12")
	}
	return fmt.Errorf("is not JKS, and cannot be read as PKCS12: %w", err)
}
