// Package keystore reads keys and trusted certificates from the stores that
// Kafka's settings name: PEM, JKS and PKCS12. Brokers and clients both use it.
package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
)

// Credentials are what one side of a connection shows, and whom it trusts.
type Credentials struct {
	Keys    []tls.Certificate // none if the settings name none
	Trusted *x509.CertPool    // nil for the system's

	checkHostName bool
}

// Load reads the key store and the trust store.
func Load(settings config.TLS) (c Credentials, err error) {
	c.checkHostName = settings.CheckHostName
	if c.Keys, err = readKeys(settings); err != nil {
		return Credentials{}, err
	}
	c.Trusted, err = readTrust(settings.Trust)
	return c, err
}

// ForServer returns a copy of base for connecting to host.
func (c Credentials) ForServer(base *tls.Config, host string) *tls.Config {
	client := base.Clone()
	// crypto/tls cannot check a chain without a host name, nor read that name as Java does.
	client.ServerName, client.InsecureSkipVerify = host, true
	client.VerifyConnection = func(state tls.ConnectionState) error {
		if err := c.Verify(state.PeerCertificates, time.Now()); err != nil || !c.checkHostName {
			return err
		}
		return checkHost(state.PeerCertificates[0], host)
	}
	return client
}

// Verify checks the chain of a server.
func (c Credentials) Verify(chain []*x509.Certificate, at time.Time) error {
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: c.Trusted, Intermediates: poolOf(chain[1:]), CurrentTime: at})
	return err
}

// checkHost takes the common name for a DNS name if there is no other, as Java does.
func checkHost(certificate *x509.Certificate, host string) error {
	named := *certificate
	if len(named.DNSNames) == 0 {
		named.DNSNames = []string{named.Subject.CommonName}
	}
	if err := named.VerifyHostname(host); err != nil {
		return fmt.Errorf("%w; add the name to the certificate, or empty ssl.endpoint.identification.algorithm", err)
	}
	return nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
