//go:build unix

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/server"
)

func TestTheDoctorsCommandsCureWhatItFinds(t *testing.T) {
	s, err := server.Start(t.Context(), server.Options{Settings: map[string]string{
		"log.dirs": t.TempDir(), "create.topics": "orders", "transaction.state.log.num.partitions": "1",
		"listeners": "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0", "sasl.enabled.mechanisms": "PLAIN",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="secret";`,
		"authorizer.class.name":                               "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	addr := s.Addrs()[0]
	_, rest, _ := strings.Cut(s.String(), "SASL_PLAINTEXT://")
	connect := func(opts ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(opts...)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		return client
	}
	const awkward = `-it's "$HOME", or;`
	alice := connect(kgo.SeedBrokers(strings.Fields(rest)[0]), kgo.SASL(plain.Auth{User: "alice", Pass: "secret"}.AsMechanism()))
	if _, err := (&kmsg.HeartbeatRequest{Group: awkward}).RequestWith(t.Context(), alice.SeedBrokers()[0]); err != nil {
		t.Fatal(err)
	}
	producer := connect(kgo.SeedBrokers(addr), kgo.TransactionalID(awkward), kgo.TransactionTimeout(10*time.Minute))
	if err := producer.BeginTransaction(); err != nil {
		t.Fatal(err)
	}
	if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
		t.Fatal(err)
	}

	examine := func(args ...string) (string, int) {
		cmd := klamm(t, nil, append([]string{"doctor", "-b", addr, "--transaction-age", "1ns", "--timeout", "1m"}, args...)...)
		printed, _ := cmd.Output()
		return string(printed), cmd.ProcessState.ExitCode()
	}
	var report doctor.Report
	printed, status := examine("--json")
	if err := json.Unmarshal([]byte(printed), &report); err != nil || status != 1 || len(report.Findings) != 2 {
		t.Fatalf("it exits with %d, and prints %s", status, printed)
	}
	printed, _ = examine()
	for _, f := range report.Findings {
		if !strings.Contains(printed, "    "+f.Command+"\n") {
			t.Errorf("%s is not on a line of its own in\n%s", f.Command, printed)
		}
		script := `klamm() { "$0" "$@"; }; ` + strings.Replace(f.Command, "txn abort", "txn abort --yes", 1)
		shell := exec.CommandContext(t.Context(), "sh", "-c", script, os.Args[0])
		shell.Env = []string{runAsKlamm + "=1"}
		if said, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", f.Command, err, said)
		}
	}
	if printed, status := examine(); status != 0 || printed != "No problems found.\n" {
		t.Errorf("afterwards it exits with %d, and prints %s", status, printed)
	}
}
