package config

import (
	"slices"
	"strings"
)

const (
	stockPrincipalBuilder = "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder"
	stockEngineFactory    = "org.apache.kafka.common.security.ssl.DefaultSslEngineFactory"

	storeTraits = dynamic | perListener | oneSocket
)

var sslSettings = []setting{
	{name: "ssl.keystore.type", kind: text, def: "JKS", limit: storeType, traits: storeTraits,
		doc: "Format of the key store; JKS and PKCS12 each open both."},
	{name: "ssl.keystore.location", kind: text, def: noDefault, traits: storeTraits,
		doc: "File with the node's private key and certificate chain."},
	{name: "ssl.keystore.password", kind: password, def: noDefault, traits: storeTraits,
		doc: "Password of a JKS or PKCS12 key store."},
	{name: "ssl.key.password", kind: password, def: noDefault, traits: storeTraits,
		doc: "Password of the private key; that of the key store if unset."},
	{name: "ssl.keystore.key", kind: password, def: noDefault, traits: storeTraits,
		doc: "The private key as PEM text, instead of a file."},
	{name: "ssl.keystore.certificate.chain", kind: password, def: noDefault, traits: storeTraits,
		doc: "The certificate chain as PEM text, instead of a file."},
	{name: "ssl.truststore.type", kind: text, def: "JKS", limit: storeType, traits: storeTraits,
		doc: "Format of the trust store; JKS and PKCS12 each open both."},
	{name: "ssl.truststore.location", kind: text, def: noDefault, traits: storeTraits,
		doc: "File with the certificates to trust; the system's if unset."},
	{name: "ssl.truststore.password", kind: password, def: noDefault, traits: storeTraits,
		doc: "Password of a JKS or PKCS12 trust store."},
	{name: "ssl.truststore.certificates", kind: password, def: noDefault, traits: storeTraits,
		doc: "The certificates to trust as PEM text, instead of a file."},
	{name: "ssl.client.auth", kind: text, def: "none", limit: anyCase("none", "requested", "required"), traits: perListener,
		doc: "Whether clients show a certificate; a SASL_SSL listener heeds only its own override."},
	{name: "ssl.principal.mapping.rules", kind: text, def: "DEFAULT", traits: perListener,
		doc: "Rules that turn a certificate's subject into a user's name."},
	{name: "ssl.enabled.protocols", kind: list, def: "TLSv1.2,TLSv1.3", limit: tlsVersions, traits: perListener,
		doc: "Versions of TLS to speak; those before 1.2 stay off, as in Java."},
	{name: "ssl.protocol", kind: text, def: "TLSv1.3", limit: anyCase("TLS", "SSL", "Default", "TLSv1.2", "TLSv1.3"), traits: perListener,
		doc: "Newest version of TLS to speak when ssl.enabled.protocols is empty."},
	{name: "ssl.cipher.suites", kind: list, def: "", traits: perListener,
		doc: "Cipher suites to allow, by their standard names; Go's defaults if empty."},
	{name: "ssl.endpoint.identification.algorithm", kind: text, def: "https", traits: perListener,
		limit: only("https, or empty", func(v value) bool { return v.text == "" || strings.EqualFold(v.text, "https") }),
		doc:   "Checks that another node's certificate names the host connected to."},
	{name: "ssl.allow.dn.changes", kind: boolean, def: "false", traits: perListener,
		doc: "Lets a new certificate have another subject than the one it replaces."},
	{name: "ssl.allow.san.changes", kind: boolean, def: "false", traits: perListener,
		doc: "Lets a new certificate lack names of the one it replaces."},
	{name: "principal.builder.class", kind: text, def: stockPrincipalBuilder, limit: stockClass(stockPrincipalBuilder), traits: perListener,
		doc: "Names users after their login or their certificate."},
	{name: "ssl.engine.factory.class", kind: text, def: noDefault, limit: stockClass(stockEngineFactory), traits: perListener,
		doc: "Builds TLS from the settings above."},
	{name: "ssl.keymanager.algorithm", kind: text, def: "SunX509", traits: perListener | inert,
		doc: "Java's way to choose a key."},
	{name: "ssl.trustmanager.algorithm", kind: text, def: "PKIX", traits: perListener | inert,
		doc: "Java's way to check a certificate."},
	{name: "ssl.provider", kind: text, def: noDefault, traits: perListener | inert,
		doc: "Java's implementation of TLS."},
	{name: "ssl.secure.random.implementation", kind: text, def: noDefault, traits: perListener | inert,
		doc: "Java's source of random numbers."},
}

var (
	storeType   = anyCase("JKS", "PKCS12", "PEM")
	tlsVersions = only("a list with TLSv1.2 or TLSv1.3", func(v value) bool {
		known := someOf("SSLv2Hello", "SSLv3", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3").check(v) == nil
		return len(v.items) == 0 || known && (slices.Contains(v.items, "TLSv1.2") || slices.Contains(v.items, "TLSv1.3"))
	})
)
