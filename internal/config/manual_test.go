package config

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/configuration.md")

const (
	manualPath   = "../../docs/configuration.md"
	manualMarker = "<!-- The rest is generated: go test ./internal/config -update -->\n"
)

func TestTheManualsTablesAreCurrent(t *testing.T) {
	data, err := os.ReadFile(manualPath)
	if err != nil {
		t.Fatal(err)
	}
	prose, tables, found := strings.Cut(strings.ReplaceAll(string(data), "\r\n", "\n"), manualMarker)
	switch want := manualTables(); {
	case !found:
		t.Fatalf("%s lacks the line %q", manualPath, manualMarker)
	case *update:
		if err := os.WriteFile(manualPath, []byte(prose+manualMarker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	case tables != want:
		t.Fatal("docs/configuration.md is stale; run: go test ./internal/config -update")
	}
}

func TestTheManualNamesEverySetting(t *testing.T) {
	tables := manualTables()
	for _, s := range brokerSettings {
		if !strings.Contains(tables, "`"+s.name+"`") {
			t.Errorf("%s is in no table", s.name)
		}
	}
}

func manualTables() string {
	var out strings.Builder
	internalTopic := regexp.MustCompile(`__\w+`)
	table := func(title, lastColumn string, settings []setting, lastCell func(setting) string) {
		fmt.Fprintf(&out, "\n%s\n\n| Setting | Default | Values | Meaning | %s |\n|---|---|---|---|---|\n", title, lastColumn)
		for _, s := range settings {
			fmt.Fprintf(&out, "| `%s` | %s | %s | %s | %s |\n", s.name, manualDefault(s),
				cmp.Or(s.limit.allows, strings.ToLower(s.kind.String())), internalTopic.ReplaceAllString(s.doc, "`$0`"), lastCell(s))
		}
	}
	brokerNames := func(s setting) string {
		if len(s.brokerNames) == 0 {
			return ""
		}
		return "`" + strings.Join(s.brokerNames, "`, `") + "`"
	}
	live := func(s setting) string {
		if s.is(dynamic) {
			return "yes"
		}
		return ""
	}
	having := func(settings []setting, effect bool) []setting {
		return slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return s.is(inert) == effect })
	}
	table("## Topic settings", "Broker default", having(topicSettings, true), brokerNames)
	table("### Accepted, with no effect", "Broker default", having(topicSettings, false), brokerNames)
	table("## Group settings", "Broker default", perGroupSettings, brokerNames)
	table("## Broker settings\n\n### Identity, listeners and folders", "Live", nodeSettings, live)
	table("### HTTP", "Live", httpSettings, live)
	table("### Dev mode and seeds", "Live", devSettings, live)
	table("### Topics", "Live", topicAdminSettings, live)
	table("### Network", "Live", networkSettings, live)
	table("### Limits and quotas", "Live", limitSettings, live)
	table("### Logs", "Live", logSettings, live)
	table("### Groups", "Live", groupSettings, live)
	table("### Consumer and share groups", "Live", brokerAssignedSettings, live)
	table("### Share coordinator", "Live", shareStateSettings, live)
	table("### Transactions", "Live", transactionSettings, live)
	table("### TLS", "Live", having(sslSettings, true), live)
	table("### SASL", "Live", saslSettings, live)
	table("### Users and tokens", "Live", userSettings, live)
	table("### ACLs", "Live", aclSettings, live)
	table("### Replication", "Live", replicationSettings, live)
	table("### Cluster", "Live", clusterSettings, live)
	table("### JVM tuning, accepted with no effect", "Live", slices.Concat(jvmTuningSettings, having(sslSettings, false)), live)
	return out.String()
}

func manualDefault(s setting) string {
	switch s.def {
	case noDefault, "":
		return ""
	case maxInt, maxLong:
		return "no limit"
	default:
		return "`" + strings.ReplaceAll(s.def, ",", "`, `") + "`"
	}
}
