//go:build unix

package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

// serveSeeded returns the HTTP address from the line that --json prints.
func serveSeeded(t *testing.T, seed string, flags ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "seed.yaml")
	if err := os.WriteFile(file, []byte(seed), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := klamm(t, nil, append([]string{"serve", "--json", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--seed", file}, flags...)...)
	return startAndMatch(t, cmd, regexp.MustCompile(`^{"bootstrap_servers":"(?:127.0.0.1:\d+,?)+","url":"(http://127.0.0.1:\d+)"}\n$`))[1]
}

// expectDev runs `klamm dev` and matches what it prints. Only an error starts with "klamm: ".
func expectDev(t *testing.T, line, pattern string) {
	t.Helper()
	var output bytes.Buffer
	root := &cobra.Command{Use: "klamm"}
	root.AddCommand(devCommand())
	root.SetArgs(strings.Split("dev "+line, " "))
	root.SetIn(strings.NewReader(""))
	root.SetOut(&output)
	root.SetErr(&output)
	failed := cli.Execute(t.Context(), root) != 0
	if !regexp.MustCompile("(?s)^"+pattern).Match(output.Bytes()) || failed != strings.HasPrefix(pattern, "klamm: ") {
		t.Errorf("klamm dev %s (failed: %v):\n got %s\nwant %s", line, failed, &output, pattern)
	}
}

func TestDevCommands(t *testing.T) {
	url := serveSeeded(t, "topics: [{name: t, replicas: 3, configs: {cleanup.policy: 'compact,delete'}}]", "--dev", "--brokers", "3")
	t.Setenv("KLAMM_URL", url)
	for _, step := range [][2]string{
		{"add-fault --api produce --topic t --client-id c --error 6 --delay 1s --count 2 --for 1h", "Added fault 1."},
		{"add-fault --lose-ack --json", `{"id":2,"api":"Produce","lose_ack":true,"hits":0,"active":true}\n$`},
		{"add-fault --drop --delay 5", `klamm: field "delay" must be a duration`},
		{"faults", `ID .*\n1 +Produce +t +c +delay 1s, then NOT_LEADER_OR_FOLLOWER +2 hits or 1h0m0s +0 +active\n2 +Produce +- +- +lose ack`},
		{"wait-fault 1 --hits 1 --timeout 10ms", "klamm: .*0 of 1 hits"},
		{"remove-fault 1", "Removed fault 1."},
		{"clear-faults", "Removed all faults."},
		{"faults", "There are no fault rules."},
		{"move-leader t 0", `Broker \d leads partition 0 of t.`},
		{"move-leader t 0 --to 2 --json", `{"leader":2}`},
		{"compact t", "Compacted t."},
		{"apply-retention", "Applied retention to all topics."},
		{"apply-retention ", "klamm: the topic is empty"},
		{"rebalance g", `klamm: .*"g"`},
		{"expire-member g m", `klamm: .*"g"`},
		{"expire-transaction x", `klamm: .*"x"`},
		{"wait-stable g --members 2 --timeout 10ms", "klamm: .*gave up after 10ms"},
		{"wait-no-lag g t --timeout 10ms", "klamm: .*gave up after 10ms"},
		{"snapshot s", "Saved the snapshot s."},
		{"snapshots", `NAME +CREATED +SIZE\ns +20`},
		{"reset --yes --url=", "klamm: --url is empty"},
		{"add-fault --drop --topic=", "klamm: --topic is empty"},
		{"crash-broker one", `klamm: the broker must be a number, not "one"`},
		{"crash-broker 3", "Broker 3 has crashed."},
		{"reset", "klamm: this would discard all but the seed.*--yes"},
		{"restore s", "klamm: this would replace all data with the snapshot s.*--yes"},
		{"brokers", `ID +ADDRESS +STATE\n1 +127.0.0.1:\d+ +running\n2 .*running\n3 .*crashed\n$`},
		{"restore s --yes", "Restored the snapshot s."},
		{"delete-snapshot s -y", "Deleted the snapshot s."},
		{"restore s -y", `klamm: .*snapshot.*"s"`},
		{"reset -y", "The cluster is in its seeded state."},
	} {
		expectDev(t, step[0], step[1])
	}

	resp, err := http.Get(url + "/api/dev/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	var document struct{ Paths map[string]json.RawMessage }
	if err := json.NewDecoder(resp.Body).Decode(&document); err != nil {
		t.Fatal(err)
	}
	var commands []string
	for _, cmd := range devCommand().Commands() {
		if commands = append(commands, "/api/dev/"+cmd.Name()); !strings.HasPrefix(cmd.Example, "  klamm dev "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
	if diff := cmp.Diff(slices.Sorted(maps.Keys(document.Paths)), slices.Sorted(slices.Values(commands))); diff != "" {
		t.Errorf("routes and commands differ: %s", diff)
	}
}

func TestDevSaysHowToStartTheBroker(t *testing.T) {
	url := serveSeeded(t, "")
	expectDev(t, "brokers --url "+url, "klamm: .* has no dev controls.*klamm serve --dev")
	expectDev(t, "reset --yes --url "+strings.TrimPrefix(url, "http://"), "klamm: .* has no dev controls.*klamm serve --dev")
}

func TestDevLogsIn(t *testing.T) {
	t.Setenv("KLAMM_URL", serveSeeded(t, "users: [{name: alice, password: secret}]", "--dev",
		"--override", "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "--override", "sasl.enabled.mechanisms=SCRAM-SHA-512",
		"--override", "sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512"))
	t.Setenv("KLAMM_TOKEN", "")
	t.Setenv("KLAMM_PASSWORD", "")
	expectDev(t, "faults", "klamm: log in.*--user")
	expectDev(t, "faults --user alice", "klamm: --user needs a password in KLAMM_PASSWORD")
	t.Setenv("KLAMM_PASSWORD", "secret")
	expectDev(t, "faults --user alice", "There are no fault rules.")
}

func TestDevLogsInWithAToken(t *testing.T) {
	t.Setenv("KLAMM_URL", serveSeeded(t, "", "--dev",
		"--override", "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "--override", "sasl.enabled.mechanisms=OAUTHBEARER",
		"--override", "sasl.mechanism.inter.broker.protocol=OAUTHBEARER", "--override", "listener.name.plaintext.oauthbearer.sasl.jaas.config="+
			`org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`))
	unsigned := func(expiry time.Time) string {
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":"alice","exp":%d}`, expiry.Unix())) + "."
	}
	t.Setenv("KLAMM_TOKEN", unsigned(time.Now().Add(-time.Hour)))
	expectDev(t, "faults", "klamm: the broker does not accept these credentials")
	t.Setenv("KLAMM_TOKEN", unsigned(time.Now().Add(time.Hour))+"\r\n")
	expectDev(t, "faults", "There are no fault rules.")
}
