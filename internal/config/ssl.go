package config

import (
	"fmt"
	"strings"
)

// Given is a setting's value, with the key that gave it.
type Given struct{ Key, Value string }

// Refuse blames the setting. It leaves out the value, which may be a secret.
func (g Given) Refuse(format string, args ...any) error {
	return fmt.Errorf("%s: %w", g.Key, fmt.Errorf(format, args...))
}

// Store says where keys or trusted certificates are: in a file, or in PEM text.
type Store struct {
	Type, Location, Password, Certificates Given
}

// IsPEM reports whether the store is PEM, rather than JKS or PKCS12.
func (s Store) IsPEM() bool { return strings.EqualFold(s.Type.Value, "PEM") }

// TLS holds the settings of one listener, for accepting and for connecting.
type TLS struct {
	Keys, Trust      Store
	Key, KeyPassword Given

	AskForCertificate, DemandCertificate bool
	MappingRules                         Given

	TLS12, TLS13 bool
	CipherSuites Given // with commas between

	CheckHostName                   bool
	AllowDNChanges, AllowSANChanges bool
}

// TLS returns the settings of a listener that uses TLS.
func (b *Broker) TLS(listener string, protocol Protocol) TLS {
	get := func(name string) Given {
		v, key := b.layers.forListener(listener, "", "ssl."+name)
		return Given{key, v.text}
	}
	t := TLS{
		Keys:  Store{get("keystore.type"), get("keystore.location"), get("keystore.password"), get("keystore.certificate.chain")},
		Trust: Store{get("truststore.type"), get("truststore.location"), get("truststore.password"), get("truststore.certificates")},
		Key:   get("keystore.key"), KeyPassword: get("key.password"),
		MappingRules: get("principal.mapping.rules"), CipherSuites: get("cipher.suites"),
		CheckHostName:  get("endpoint.identification.algorithm").Value != "",
		AllowDNChanges: get("allow.dn.changes").Value == "true", AllowSANChanges: get("allow.san.changes").Value == "true",
	}
	// As in Kafka, the setting without a prefix has no effect beside SASL.
	if auth := get("client.auth"); !protocol.UsesSASL() || strings.HasPrefix(auth.Key, overridePrefix) {
		t.DemandCertificate = strings.EqualFold(auth.Value, "required")
		t.AskForCertificate = !strings.EqualFold(auth.Value, "none")
	}
	enabled := get("enabled.protocols").Value
	t.TLS12, t.TLS13 = strings.Contains(enabled, "TLSv1.2"), strings.Contains(enabled, "TLSv1.3")
	if enabled == "" {
		t.TLS12, t.TLS13 = true, !strings.EqualFold(get("protocol").Value, "TLSv1.2")
	}
	return t
}
