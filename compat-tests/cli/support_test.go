// Package cli_test runs the built klamm program as a client of Klamm and of Apache Kafka.
package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const patience = 2 * time.Minute

// shell runs klamm with the same flags each time.
type shell struct {
	*testing.T
	flags []string
}

func (s shell) command(line string) *exec.Cmd {
	s.Helper()
	binary, err := broker.KlammBinary(s.Context())
	must.OK(s, err)
	return exec.CommandContext(expect.Within(s.T, patience), binary, append(strings.Fields(line), s.flags...)...)
}

func (s shell) try(input, line string) (stdout, stderr string, err error) {
	s.Helper()
	var out, errs strings.Builder
	cmd := s.command(line)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	err = cmd.Run()
	return out.String(), errs.String(), err
}

// feed runs a command that must succeed, and returns its output.
func (s shell) feed(input, line string) string {
	s.Helper()
	stdout, stderr, err := s.try(input, line)
	if err != nil {
		s.Fatalf("klamm %s: %v\n%s%s", line, err, stdout, stderr)
	}
	return stdout
}

func (s shell) run(line string) string { s.Helper(); return s.feed("", line) }

// await repeats a command until its output has want, since a cluster spreads news in its own time.
func (s shell) await(want, line string) {
	s.Helper()
	expect.Eventually(s.T, patience, func(context.Context) error {
		if stdout, stderr, _ := s.try("", line); !strings.Contains(stdout+stderr, want) {
			return fmt.Errorf("klamm %s: want %q, got\n%s%s", line, want, stdout, stderr)
		}
		return nil
	})
}

func (s shell) refuse(want, line string) {
	s.Helper()
	if stdout, stderr, err := s.try("", line); err == nil || !strings.Contains(stdout+stderr, want) {
		s.Errorf("klamm %s: want a failure with %q, got %v\n%s%s", line, want, err, stdout, stderr)
	}
}

func (s shell) equal(got, want string) {
	s.Helper()
	if got != want {
		s.Errorf("got %q, want %q", got, want)
	}
}

func decode[T any](s shell, line string) (value T) {
	s.Helper()
	must.OK(s, json.Unmarshal([]byte(s.run(line+" --json")), &value))
	return value
}

// with returns a shell for addr with a properties file, saved as on Windows.
func with(t *testing.T, addr string, layers ...map[string]string) shell {
	t.Helper()
	text := "\ufeffbootstrap.servers=" + addr + "\r\n"
	for _, layer := range layers {
		for key, value := range layer {
			text += fmt.Sprintf("%s = %s\r\n", key, strings.ReplaceAll(strings.TrimSpace(value), "\n", " \\\r\n  "))
		}
	}
	path := filepath.Join(t.TempDir(), "client.properties")
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return shell{t, []string{"--command-config", path}}
}

func login(mechanism, user, password string) map[string]string {
	return map[string]string{
		"security.protocol": "SASL_SSL", "sasl.mechanism": mechanism,
		"sasl.jaas.config": fmt.Sprintf("org.apache.kafka.common.security.plain.PlainLoginModule required\nusername=%q\npassword=%q;", user, password),
	}
}
