package security

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// patience bounds each wait.
const patience = time.Minute

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// newClient's writes wait for a broker that has not yet heard of their topic.
func newClient(t *testing.T, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.DisableClientMetrics(), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(50*time.Millisecond))...)
	must.OK(t, err)
	t.Cleanup(client.Close)
	return client
}

// runProgram's error quotes all that the program printed.
func runProgram(t *testing.T, env []string, input, program string, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := exec.CommandContext(expect.Within(t, 3*patience), program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), strings.NewReader(input), &out, &errOut
	if err = broker.RunChild(cmd); err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", program, err, &out, &errOut)
	}
	return out.String(), errOut.String(), err
}

// writeFile returns the path of a new file.
func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must.OK(t, err)
	return string(content)
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	expect.Eventually(t, patience, func(context.Context) error {
		if !holds() {
			return fmt.Errorf("it is not true that %s", what)
		}
		return nil
	})
}

func awaitLog(t *testing.T, node *broker.Node, text string) {
	t.Helper()
	await(t, "the log has: "+text, func() bool { return strings.Contains(readFile(t, node.LogFile), text) })
}
