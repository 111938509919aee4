package release

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// patience bounds each wait.
const patience = time.Minute

func inCheckout(t *testing.T, path string) string {
	return must.Get(filepath.Abs(filepath.Join("..", "..", path)))(t)
}

// run returns a program's output. An empty environ stands for the test's own.
func run(t *testing.T, dir string, environ []string, program string, args ...string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, environ, &stdout, &stderr
	if err := broker.RunChild(cmd); err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, &stdout, &stderr)
	}
	return bytes.TrimSpace(stdout.Bytes())
}

// launch runs a broker in an empty folder, with no variables but environ. It must stop cleanly.
func launch(t *testing.T, binary string, environ []string, args ...string) {
	t.Helper()
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), append([]string{}, environ...), t.Output(), t.Output()
	exited := must.Get(broker.StartChild(cmd))(t)
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // If it has ended already, exited says why.
		if err := <-exited; err != nil {
			t.Errorf("%s: %v", cmd, err)
		}
	})
}

func awaitBroker(t *testing.T, binary, addr string) {
	t.Helper()
	run(t, t.TempDir(), nil, binary, "ping", "-b", addr, "--wait")
}

// expectRoundTrip writes through one address, and reads in a group through another.
func expectRoundTrip(t *testing.T, writeAt, readAt string) {
	t.Helper()
	ctx, topic := expect.Within(t, patience), rand.Text()
	producer := must.Get(kgo.NewClient(kgo.SeedBrokers(writeAt), kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(-1)))(t)
	defer producer.Close()
	must.OK(t, producer.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte("hello")}).FirstErr())
	consumer := must.Get(kgo.NewClient(kgo.SeedBrokers(readAt), kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic)))(t)
	defer consumer.Close()
	var records []*kgo.Record
	for len(records) == 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); !kerr.IsRetriable(err) { // A broker may have yet to learn of the topic.
			must.OK(t, err)
		}
		records = fetches.Records()
	}
	if len(records) != 1 || string(records[0].Value) != "hello" {
		t.Fatalf("read %v", records)
	}
}

// expectToServe runs an installed binary as a new user would.
func expectToServe(t *testing.T, binary, version string) {
	t.Helper()
	var build struct{ Version string }
	must.OK(t, json.Unmarshal(run(t, t.TempDir(), nil, binary, "version", "--json"), &build))
	if build.Version != version {
		t.Errorf("it calls itself %q, not %q", build.Version, version)
	}
	addr := broker.FreeAddr(t)
	launch(t, binary, nil, "serve", "--listen", addr, "--http", "off")
	awaitBroker(t, binary, addr)
	expectRoundTrip(t, addr, addr)
}
