package config

import (
	"fmt"
	"slices"
	"strings"
)

// notSettings are the names, after KAFKA_, that belong to Kafka's start
// scripts and images. One that ends in an underscore is a prefix.
var notSettings = []string{
	"VERSION", "HOME", "DEBUG", "DATA_DIR", "SECRETS_DIR", "VOLUME_DIR", "CONF_DIR", "BASE_DIR",
	"ENABLE_KRAFT", "JMX_", "LOG4J_", "TOOLS_LOG4J_LOGLEVEL",
}

// readVariables follows the rules of Kafka's container images. An empty
// variable counts as unset, since that is how templates leave one out,
// except the one that turns host name checks off in that way.
func readVariables(environ []string) (map[string]string, error) {
	values, setBy := map[string]string{}, map[string]string{}
	for _, entry := range environ {
		name, raw, _ := strings.Cut(entry, "=")
		raw = strings.TrimSpace(raw)
		if name == "KAFKA_OPTS" {
			readJavaProperties(values, raw)
		}
		key := variableKey(name, raw)
		if key == "" || raw == "" && !strings.HasSuffix(key, "ssl.endpoint.identification.algorithm") {
			continue
		}
		if former, ok := setBy[key]; ok && former != name && values[key] != raw {
			return nil, fmt.Errorf("the variables %q and %q give %q different values", former, name, key)
		}
		values[key], setBy[key] = raw, name
	}
	return values, resolveImageSecrets(values, imageSecrets)
}

// variableKey returns the setting that a variable stands for, or "".
func variableKey(name, raw string) string {
	if name == "CLUSTER_ID" || name == "KAFKA_KRAFT_CLUSTER_ID" {
		return "cluster.id"
	}
	if rest, ok := strings.CutPrefix(name, "KAFKA_CFG_"); ok {
		return strings.NewReplacer("sasl_ssl", "sasl_ssl", "sasl_plaintext", "sasl_plaintext", "_", ".").Replace(strings.ToLower(rest))
	}
	rest, ok := strings.CutPrefix(name, "KAFKA_")
	if !ok || isForScripts(rest) || isServiceLink(name, raw) {
		return ""
	}
	return strings.NewReplacer("___", "-", "__", "_", "_", ".").Replace(strings.ToLower(rest))
}

func isForScripts(name string) bool {
	return name == "OPTS" || strings.HasSuffix(name, "_OPTS") || slices.ContainsFunc(notSettings, func(other string) bool {
		return name == other || strings.HasSuffix(other, "_") && strings.HasPrefix(name, other)
	})
}

// isServiceLink recognises what Kubernetes injects for each service whose name
// starts with kafka: KAFKA_SERVICE_HOST, KAFKA_SERVICE_PORT[_NAME], KAFKA_PORT
// and KAFKA_PORT_9092_TCP[_ADDR], and the same for KAFKA_UI and the like.
func isServiceLink(name, raw string) bool {
	if strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name+"_", "_SERVICE_PORT_") {
		return true
	}
	_, rest, _ := strings.Cut(name, "_PORT_")
	port, _, _ := strings.Cut(rest, "_")
	return isDigits(port) || strings.HasSuffix(name, "_PORT") && strings.Contains(raw, "://")
}

// followAdvertised gives missing listeners the advertised ones' names and
// ports, on every interface.
func followAdvertised(values map[string]string) {
	if _, given := values["listeners"]; given {
		return
	}
	endpoints, err := parseEndpoints(splitList(values["advertised.listeners"]))
	if err != nil || len(endpoints) == 0 {
		return // NewNode reports it.
	}
	for i := range endpoints {
		endpoints[i].host = "0.0.0.0"
	}
	values["listeners"] = joinEndpoints(endpoints)
}
