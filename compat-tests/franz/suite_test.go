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

	_ "github.com/twmb/franz-go/pkg/kadm" // keeps the suites' modules in go.mod
	_ "github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

var full = flag.Bool("full", false, "run the suite with its own record count and parallelism, which takes minutes")

// The suite skips what a broker does not advertise, so any other skip is a failure.
var allowedSkips = []string{
	// These need SASL.
	"TestSCRAMAuth", "TestSCRAMAuthBadCredentials", "TestOAuthAuth",
	// This skips wherever Produce v0 is listed, as it is by Kafka 4.4.
	"TestIssueProduceBrokerTooOldFailsRecords",
}

// racyOnClusters polls until it has records of any two topics, and then demands two certain
// ones. It also reads __consumer_offsets, so it fails if one topic comes late, as it can
// on a cluster when many tests run at once.
const racyOnClusters = "^Test848RegexBrokerResolves$"

// The suite's share consumers release records and quit so often that one may use up the default
// of 5 deliveries, and be dropped. franz-go raises the limit likewise when it tests on Kafka.
var settings = map[string]string{"group.share.delivery.count.limit": "10"}

func TestSuite(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint("brokers=", brokers), func(t *testing.T) {
			cluster := broker.StartForTest(t, broker.Config{Kind: broker.Klamm, Nodes: make([]broker.NodeConfig, brokers), Settings: settings})
			suite := exec.CommandContext(t.Context(), "go", "test", "-json", "-count=1", "-vet=off", "-timeout=30m",
				"github.com/twmb/franz-go/pkg/kgo", "github.com/twmb/franz-go/pkg/kadm")
			suite.Env = append(os.Environ(), "KGO_SEEDS="+strings.Join(cluster.Addrs(), ","), "KGO_TEST_RF="+strconv.Itoa(brokers))
			if brokers > 1 && !*full {
				suite.Args = append(suite.Args, "-skip="+racyOnClusters)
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
		case event.Action == "skip" && slices.Contains(allowedSkips, event.Test):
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
