package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Java's system properties that narrow whom TLS trusts, in lower case like all keys.
const (
	javaTrustKey      = "javax.net.ssl.truststore"
	javaRevocationKey = "com.sun.net.ssl.checkrevocation"
)

// readJavaProperties picks the system properties that bear on security out of KAFKA_OPTS.
func readJavaProperties(values map[string]string, options string) {
	for option := range strings.FieldsSeq(options) {
		property, isProperty := strings.CutPrefix(strings.Trim(option, `"'`), "-D")
		key, raw, _ := strings.Cut(property, "=")
		key = strings.ToLower(key)
		if isProperty && slices.Contains([]string{jaasFileKey, krb5FileKey, javaTrustKey, javaRevocationKey}, key) {
			// Java also takes a second equals sign, and a URL.
			values[key] = strings.TrimPrefix(strings.TrimLeft(raw, `="'`), "file:")
		}
	}
}

// checkJavaTrust refuses to let a listener trust more than it would under Java.
func (n *Node) checkJavaTrust() error {
	for _, listener := range slices.Sorted(maps.Keys(n.protocols)) {
		if !n.protocols[listener].UsesTLS() {
			continue
		}
		if strings.EqualFold(n.static[javaRevocationKey], "true") {
			return fmt.Errorf("%s: Klamm does not check whether certificates are revoked", javaRevocationKey)
		}
		location, key := n.layers().forListener(listener, "", "ssl.truststore.location")
		inline, _ := n.layers().forListener(listener, "", "ssl.truststore.certificates")
		if n.static[javaTrustKey] != "" && location.text == "" && inline.text == "" {
			return fmt.Errorf("%s: Klamm does not read it, so the listener %s would trust the system's authorities; set %s", javaTrustKey, listener, key)
		}
	}
	return nil
}
