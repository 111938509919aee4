package config

import (
	"fmt"
	"path/filepath"
	"strings"
)

// imageSecrets is where Kafka's container images look for stores and passwords.
const imageSecrets = "/etc/kafka/secrets"

// resolveImageSecrets replaces the images' own variables, which name files in
// dir, with the settings that they stand for.
func resolveImageSecrets(values map[string]string, dir string) error {
	for _, v := range []struct{ from, to string }{
		{"ssl.keystore.filename", "ssl.keystore.location"},
		{"ssl.keystore.credentials", "ssl.keystore.password"},
		{"ssl.key.credentials", "ssl.key.password"},
		{"ssl.truststore.filename", "ssl.truststore.location"},
		{"ssl.truststore.credentials", "ssl.truststore.password"},
	} {
		name := values[v.from]
		delete(values, v.from)
		if name == "" || values[v.to] != "" {
			continue
		}
		values[v.to] = filepath.Join(dir, name)
		if brokerSetting[v.to].kind != password {
			continue
		}
		secret, err := readSettingsFile(values[v.to])
		if err != nil {
			// People put the password itself there by mistake, so the name stays out.
			return fmt.Errorf("%s must name a readable file in %s", variableName(v.from), dir)
		}
		values[v.to] = strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff"))
	}
	return nil
}
