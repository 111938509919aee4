package broker

import (
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
)

// Secured returns the config with SASL_SSL on the three usual listeners and the
// authorizer on. The nodes log in with PLAIN as the super user "node", and
// ClientOptions as the super user "admin". The user "guest" has no permissions.
// Each password is the user's name and "-secret".
func (config Config) Secured(authority *pki.Identity) Config {
	const jaas = `org.apache.kafka.common.security.plain.PlainLoginModule required username="node" password="node-secret" ` +
		`user_node="node-secret" user_admin="admin-secret" user_guest="guest-secret";`
	settings := authority.Issue("node").Settings()
	maps.Copy(settings, map[string]string{
		"sasl.enabled.mechanisms":              "PLAIN",
		"sasl.mechanism.inter.broker.protocol": "PLAIN",
		"sasl.mechanism.controller.protocol":   "PLAIN",
		"authorizer.class.name":                "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                          "User:node;User:admin",
	})
	protocols := map[Listener]string{}
	for _, l := range Combined.listeners() {
		protocols[l] = "SASL_SSL"
		settings["listener.name."+strings.ToLower(string(l))+".plain.sasl.jaas.config"] = jaas
	}
	maps.Copy(settings, config.Settings)
	maps.Copy(protocols, config.Protocols)
	config.Settings, config.Protocols = settings, protocols
	config.Login = []kgo.Opt{
		kgo.DialTLSConfig(authority.Client()),
		kgo.SASL(plain.Auth{User: "admin", Pass: "admin-secret"}.AsMechanism()),
	}
	return config
}

// ClientOptions returns what franz-go needs to reach the Client listeners.
func (c *Cluster) ClientOptions() []kgo.Opt {
	return append([]kgo.Opt{kgo.SeedBrokers(c.Addrs()...)}, c.config.Login...)
}
