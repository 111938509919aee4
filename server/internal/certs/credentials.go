package certs

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/keystore"
)

// credentials are one version of a listener's keys and trust. They are immutable.
type credentials struct {
	keystore.Credentials
	settings config.TLS
	server   *tls.Config
}

func (l *Listener) load(settings config.TLS) (c *credentials, err error) {
	c = &credentials{settings: settings}
	if c.Credentials, err = keystore.Load(settings); err != nil {
		return nil, err
	}
	if len(c.Keys) == 0 && l.options.Bound {
		return nil, settings.Keys.Location.Refuse("must be set, or else ssl.keystore.key, for a listener with TLS")
	}
	if l.options.Mutual {
		if err := c.checkSelfTrust(); err != nil {
			return nil, err
		}
	}
	c.server = l.base.Clone()
	c.server.Certificates, c.server.ClientCAs = c.Keys, c.Trusted
	return c, nil
}

// keySetting is the one to blame for a certificate.
func (c *credentials) keySetting() config.Given {
	if c.settings.Key.Value != "" {
		return c.settings.Keys.Certificates
	}
	return c.settings.Keys.Location
}

// checkSelfTrust leaves the dates to checkDates.
func (c *credentials) checkSelfTrust() (err error) {
	for _, key := range c.Keys {
		chain, _ := x509.ParseCertificates(slices.Concat(key.Certificate...)) // They were parsed before.
		var allValid time.Time
		for _, link := range chain {
			if link.NotBefore.After(allValid) {
				allValid = link.NotBefore
			}
		}
		if err = c.Verify(chain, time.Now()); err == nil || c.Verify(chain, allValid) == nil {
			return nil
		}
	}
	return c.keySetting().Refuse("brokers with this trust store would refuse each other: %w", err)
}

func (c *credentials) checkDates() error {
	for _, key := range c.Keys {
		if now, leaf := time.Now(), key.Leaf; now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
			return c.keySetting().Refuse("the certificate of %q is valid only from %s to %s",
				leaf.Subject, leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
		}
	}
	return nil
}

// checkSuccession refuses new keys that would lock out those who accept the old.
func (c *credentials) checkSuccession(old *credentials) error {
	if slices.EqualFunc(c.Keys, old.Keys, func(a, b tls.Certificate) bool { return a.Leaf.Equal(b.Leaf) }) {
		return nil
	}
	for _, former := range old.Keys {
		heirs := slices.DeleteFunc(slices.Clone(c.Keys), func(key tls.Certificate) bool {
			return !c.settings.AllowDNChanges && !strings.EqualFold(key.Leaf.Subject.String(), former.Leaf.Subject.String())
		})
		if len(heirs) == 0 {
			return c.keySetting().Refuse("no new certificate has the subject %q; ssl.allow.dn.changes would allow that", former.Leaf.Subject)
		}
		for _, name := range alternativeNames(former.Leaf) {
			hasName := func(key tls.Certificate) bool { return slices.Contains(alternativeNames(key.Leaf), name) }
			if !c.settings.AllowSANChanges && !slices.ContainsFunc(heirs, hasName) {
				return c.keySetting().Refuse("the new certificate lacks the name %q; ssl.allow.san.changes would allow that", name)
			}
		}
	}
	return c.checkDates()
}

func alternativeNames(c *x509.Certificate) []string {
	names := slices.Concat(c.DNSNames, c.EmailAddresses)
	for _, ip := range c.IPAddresses {
		names = append(names, ip.String())
	}
	for _, uri := range c.URIs {
		names = append(names, uri.String())
	}
	return names
}
