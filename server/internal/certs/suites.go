package certs

import (
	"crypto/tls"
	"log/slog"
	"slices"
	"strings"

	"github.com/klamm-broker/klamm/internal/config"
)

// tls13Suites is how many crypto/tls has. It lets no one choose among them.
const tls13Suites = 3

func baseConfig(settings config.TLS, logger *slog.Logger) (*tls.Config, error) {
	// Connections last long and move much, so small first records and resumption gain nothing.
	c := &tls.Config{DynamicRecordSizingDisabled: true, SessionTicketsDisabled: true}
	switch {
	case settings.DemandCertificate:
		c.ClientAuth = tls.RequireAndVerifyClientCert
	case settings.AskForCertificate:
		c.ClientAuth = tls.VerifyClientCertIfGiven
	}
	use12, use13 := settings.TLS12, settings.TLS13
	if given := settings.CipherSuites; given.Value != "" {
		for12, for13, lacking := findSuites(strings.Split(given.Value, ","))
		c.CipherSuites, use12, use13 = for12, use12 && len(for12) > 0, use13 && len(for13) > 0
		if !use12 && !use13 {
			return nil, given.Refuse("Klamm has none of %q for the versions in ssl.enabled.protocols", given.Value)
		}
		if len(lacking) > 0 {
			logger.Warn("Klamm lacks some cipher suites", "setting", given.Key, "suites", lacking)
		}
		if use13 && len(for13) < tls13Suites {
			logger.Warn("the cipher suites of TLS 1.3 cannot be narrowed; all three are on", "setting", given.Key)
		}
	}
	c.MinVersion, c.MaxVersion = tls.VersionTLS12, tls.VersionTLS13
	if !use12 {
		c.MinVersion = tls.VersionTLS13
	}
	if !use13 {
		c.MaxVersion = tls.VersionTLS12
	}
	return c, nil
}

func findSuites(names []string) (for12, for13 []uint16, lacking []string) {
	// RC4 and 3DES stay off even when named, as in Java.
	known := slices.DeleteFunc(append(tls.CipherSuites(), tls.InsecureCipherSuites()...), func(s *tls.CipherSuite) bool {
		return strings.Contains(s.Name, "RC4") || strings.Contains(s.Name, "3DES")
	})
	for _, name := range names {
		switch i := slices.IndexFunc(known, func(s *tls.CipherSuite) bool { return strings.EqualFold(s.Name, name) }); {
		case i < 0:
			lacking = append(lacking, name)
		case slices.Contains(known[i].SupportedVersions, tls.VersionTLS13):
			for13 = append(for13, known[i].ID)
		default:
			for12 = append(for12, known[i].ID)
		}
	}
	return for12, for13, lacking
}
