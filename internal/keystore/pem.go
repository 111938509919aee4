package keystore

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/internal/config"
)

const pemDashes, pemBegin, pemEnd = "-----", "-----BEGIN ", "-----END "

// pemBlocks is laxer than encoding/pem about line ends, which a value loses in a
// properties file, and spells as \n in a variable. Its errors hold none of the text.
func pemBlocks(text string) (blocks []pem.Block, err error) {
	unwrap := strings.NewReplacer(`\n`, "", `\r`, "", `\`, "", " ", "", "\t", "")
	for _, section := range strings.Split(text, pemBegin)[1:] {
		kind, rest, _ := strings.Cut(section, pemDashes)
		body, _, ended := strings.Cut(rest, pemEnd+kind+pemDashes)
		if !ended {
			return nil, fmt.Errorf("PEM block %d has no end", len(blocks)+1)
		}
		if strings.Contains(body, "Proc-Type:") {
			return nil, errors.New("the key is encrypted in OpenSSL's old way; convert it with openssl pkcs8 -topk8")
		}
		der, err := base64.StdEncoding.DecodeString(unwrap.Replace(body))
		if err != nil {
			return nil, fmt.Errorf("PEM block %d is not base64", len(blocks)+1)
		}
		blocks = append(blocks, pem.Block{Type: kind, Bytes: der})
	}
	return blocks, nil
}

func pemCertificates(text string) (certificates []*x509.Certificate, err error) {
	blocks, err := pemBlocks(text)
	if err != nil {
		return nil, err
	}
	for i, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d: %w", i+1, err)
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, errNoCertificate
	}
	return certificates, nil
}

func pemKeys(keyText, chainText string, password config.Given) ([]tls.Certificate, error) {
	blocks, err := pemBlocks(keyText)
	if err != nil {
		return nil, err
	}
	blocks = slices.DeleteFunc(blocks, func(b pem.Block) bool { return !strings.HasSuffix(b.Type, "PRIVATE KEY") })
	switch {
	case len(blocks) == 0:
		return nil, errNoKey
	case len(blocks) > 1:
		return nil, errors.New("holds more than one private key")
	}
	key, err := pemKey(blocks[0], password)
	if err != nil {
		return nil, err
	}
	chain, err := pemCertificates(chainText)
	if err != nil {
		return nil, err
	}
	paired, err := pair(key, chain)
	return []tls.Certificate{paired}, err
}

func pemKey(block pem.Block, password config.Given) (key crypto.PrivateKey, err error) {
	switch block.Type {
	case "ENCRYPTED PRIVATE KEY":
		return decryptKey(block.Bytes, password)
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	if err != nil {
		return nil, fmt.Errorf("the private key is not RSA, EC or Ed25519: %w", err)
	}
	return key, nil
}
