// Package franz runs franz-go's own tests, unchanged and from the module cache,
// against Klamm.
package franz

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "github.com/twmb/franz-go/pkg/kadm" // keeps its suite's module in go.mod
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
)

var full = flag.Bool("full", false, "run the suite with its own record count and parallelism, which takes minutes")

// The suite skips what a broker does not advertise, so any other skip is a failure. This
// test skips wherever Produce v0 is listed, as it is by Kafka 4.4.
const allowedSkip = "TestIssueProduceBrokerTooOldFailsRecords"

// racyOnClusters polls until it has records of any two topics, and then demands two certain
// ones. It also reads __consumer_offsets, so it fails if one topic comes late, as it can
// on a busy cluster, Kafka's too.
const racyOnClusters = "^Test848RegexBrokerResolves$"

// brokenWithTLS gives its client both a dialer and the TLS settings. kgo refuses that
// before it connects to any broker, and the test panics.
const brokenWithTLS = "^TestIssue769$"

// The suite's tests of SCRAM and OAuth use a listener of their own, never with TLS.
const loginListener broker.Listener = "LOGIN"

// start returns the variables that point the suite at a new cluster.
func start(t *testing.T, brokers int, withTLS bool) (variables []string) {
	config := broker.Config{
		Kind: broker.Klamm, Nodes: make([]broker.NodeConfig, brokers),
		Protocols: map[broker.Listener]string{loginListener: "SASL_PLAINTEXT"},
		Settings: map[string]string{
			// The suite's share consumers release records and quit so often that one may use up the default
			// of 5 deliveries, and be dropped. franz-go raises the limit likewise when it tests on Kafka.
			"group.share.delivery.count.limit": "10",

			"sasl.enabled.mechanisms": "SCRAM-SHA-256,OAUTHBEARER",
			"create.users":            "SCRAM-SHA-256=[name=suite,password=secret]",
			"listener.name.login.oauthbearer.sasl.jaas.config": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule " +
				`required unsecuredLoginStringClaim_sub="node";`,
		},
	}
	if withTLS {
		authority := pki.NewAuthority(t, "authority")
		client := authority.Issue("suite")
		maps.Copy(config.Settings, authority.Issue("node").Settings())
		config.Settings["ssl.client.auth"] = "required"
		config.Protocols[broker.Client], config.Login = "SSL", []kgo.Opt{kgo.DialTLSConfig(client.Client())}
		variables = append(variables, fmt.Sprintf("KGO_TEST_TLS=ca:%s,cert:%s,key:%[2]s", authority.CertificateFile(), client.KeyStoreFile()))
	}
	cluster := broker.StartForTest(t, config)
	logins := strings.Join(cluster.AddrsOf(loginListener), ",")
	return append(variables, "KGO_SEEDS="+strings.Join(cluster.Addrs(), ","), "KGO_TEST_RF="+strconv.Itoa(brokers),
		"KGO_TEST_SCRAM=suite:secret", "KGO_TEST_SCRAM_SEEDS="+logins, "KGO_TEST_OAUTH_SEEDS="+logins,
		"KGO_LOG_LEVEL=none") // All tests' clients log to one stream, which would bury a failure's cause.
}

func TestSuite(t *testing.T) {
	for _, run := range []struct {
		name    string
		brokers int
		withTLS bool
	}{{"one", 1, false}, {"three", 3, false}, {"TLS", 1, true}} {
		t.Run(run.name, func(t *testing.T) {
			suite := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-timeout=30m",
				"github.com/twmb/franz-go/pkg/kgo", "github.com/twmb/franz-go/pkg/kadm")
			suite.Env = append(os.Environ(), start(t, run.brokers, run.withTLS)...)
			if run.brokers > 1 && !*full {
				suite.Args = append(suite.Args, "-skip="+racyOnClusters)
			}
			if run.withTLS {
				suite.Args = append(suite.Args, "-skip="+brokenWithTLS)
			}
			if !*full { // most of its time is spent waiting, so it can run wider than the cores
				suite.Args = append(suite.Args, "-parallel=16")
				suite.Env = append(suite.Env, "KGO_TEST_RECORDS=5000")
			}
			suite.Stderr = t.Output()
			events, err := suite.Output()
			judge(t, events)
			if err != nil {
				t.Errorf("go test: %v", err)
			}
		})
	}
}

// judge reads the output of go test -json.
func judge(t *testing.T, events []byte) {
	outputs := make(map[string]string) // of the tests that have not passed
	passed := 0
	for decoder := json.NewDecoder(bytes.NewReader(events)); decoder.More(); {
		var event struct{ Action, Test, Output string }
		if err := decoder.Decode(&event); err != nil {
			t.Fatal(err)
		}
		switch {
		case event.Test == "" && event.Action == "fail":
			t.Error(outputs[""])
		case event.Test != "" && event.Action == "pass":
			passed++
			delete(outputs, event.Test)
		case event.Action == "skip" && event.Test == allowedSkip:
			delete(outputs, event.Test)
		default:
			outputs[event.Test] += event.Output
		}
	}
	delete(outputs, "")
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		t.Errorf("%s did not pass:\n%s", name, outputs[name])
	}
	if t.Logf("%d tests and subtests passed", passed); passed == 0 {
		t.Error("no test ran")
	}
}
