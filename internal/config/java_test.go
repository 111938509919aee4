package config

import "testing"

func TestAProtectionAskedOfJavaOrAnImageIsNotDropped(t *testing.T) {
	const (
		tls        = "listeners=SSL://:1"
		trust      = "KAFKA_OPTS=-Djavax.net.ssl.trustStore=/ca.jks"
		revocation = "KAFKA_OPTS=-Dcom.sun.net.ssl.checkRevocation="
	)
	for _, c := range []struct{ variable, settings, failure string }{
		{trust, tls, "would trust the system's authorities; set ssl.truststore.location"},
		{trust, tls + " listener.name.ssl.ssl.truststore.location=/ca.jks", ""},
		{trust, tls + " ssl.truststore.certificates=x", ""},
		{trust, "", ""},
		{revocation + "true", tls, "does not check whether certificates are revoked"},
		{revocation + "false", tls, ""},
		{revocation + "true", "", ""},
		{"KAFKA_TLS_CLIENT_AUTH=required", tls, "ssl.client.auth instead"},
		{"KAFKA_TLS_CLIENT_AUTH=none", tls, ""},
	} {
		_, _, err := NewNode(mustGather(t, "", c.variable, c.settings))
		if c.failure != "" {
			failsWith(t, err, c.failure)
		} else if err != nil {
			t.Errorf("%s with %q: %v", c.variable, c.settings, err)
		}
	}
}
