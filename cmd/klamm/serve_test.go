//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The test binary stands in for klamm when this variable is set.
const runAsKlamm = "RUN_AS_KLAMM"

func TestMain(m *testing.M) {
	if os.Getenv(runAsKlamm) != "" {
		main()
	}
	os.Exit(m.Run())
}

func klamm(t *testing.T, environ []string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(environ, runAsKlamm+"=1", "KAFKA_HTTP_LISTENER=off")
	return cmd
}

var banner = regexp.MustCompile(`^node \d+ listens on PLAINTEXT://([^ ,]+).* and stores in (.+)\n$`)

// startAndMatch starts cmd, and returns the submatches of the first line that it prints.
func startAndMatch(t *testing.T, cmd *exec.Cmd, pattern *regexp.Regexp) []string {
	t.Helper()
	if cmd.Stderr == nil {
		cmd.Stderr = t.Output()
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	printed := pattern.FindStringSubmatch(line)
	if printed == nil {
		t.Fatalf("it printed %q", line)
	}
	return printed
}

// serve returns the broker's data folder once it is ready, and a client of it.
func serve(t *testing.T, cmd *exec.Cmd) (folder string, client *kadm.Client) {
	t.Helper()
	printed := startAndMatch(t, cmd, banner)
	client, err := kadm.NewOptClient(kgo.SeedBrokers(printed[1]))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return printed[2], client
}

func TestEphemeralBrokerServesItsTopicsAndLeavesNothing(t *testing.T) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP) // or under nohup the broker would inherit that it is ignored
	defer signal.Stop(hangUps)
	for _, stop := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(stop.String(), func(t *testing.T) {
			cmd := klamm(t, []string{"KAFKA_CREATE_TOPICS=audit:2:1"},
				"serve", "--ephemeral", "--listen", "127.0.0.1:0", "--topic", "orders:3", "--topic", "plain")
			folder, client := serve(t, cmd)
			topics, err := client.ListTopics(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for name, want := range map[string]int{"audit": 2, "orders": 3, "plain": 1} {
				if got := len(topics[name].Partitions); got != want {
					t.Errorf("%s has %d partitions, want %d", name, got, want)
				}
			}
			if err := errors.Join(cmd.Process.Signal(stop), cmd.Wait()); err != nil {
				t.Fatalf("the stop was not clean: %v", err)
			}
			if _, err := os.Stat(folder); !errors.Is(err, os.ErrNotExist) {
				t.Errorf("%s is still there", folder)
			}
		})
	}
}

func TestEchoOfASignalLeavesTheStopClean(t *testing.T) {
	cmd := klamm(t, nil, "serve", "--ephemeral", "--listen", "127.0.0.1:0")
	folder, _ := serve(t, cmd)
	go func() {
		for range 1000 {
			_ = cmd.Process.Signal(syscall.SIGTERM) // which fails once the process is gone
		}
	}()
	_ = cmd.Wait() // A signal may still meet the last instant of the process.
	if _, err := os.Stat(folder); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s is still there after %v", folder, cmd.ProcessState)
	}
}

func TestBrokerServesOnWhenNobodyReadsItsLog(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}
	cmd := klamm(t, nil, "serve", "--dev", "--ephemeral", "--listen", "127.0.0.1:0") // --dev logs its comforts
	cmd.Stderr = writer
	serve(t, cmd)
	if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		t.Errorf("the stop was not clean: %v", err)
	}
}

func TestTakenPortIsExplained(t *testing.T) {
	addr := startAndMatch(t, klamm(t, nil, "serve", "--listen", "127.0.0.1:0"), banner)[1]
	if output, _ := klamm(t, nil, "serve", "--listen", addr).CombinedOutput(); !strings.Contains(string(output), "move this one with --listen") {
		t.Errorf("it printed %q", output)
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "server.properties")
	properties := "listeners=PLAINTEXT://127.0.0.1:0\nnum.partitions=2\nlog.retention.hours=2\nmin.insync.replicas=2\n"
	if err := os.WriteFile(file, []byte(properties), 0o644); err != nil {
		t.Fatal(err)
	}
	folder, client := serve(t, klamm(t, []string{"KAFKA_NUM_PARTITIONS=3", "KAFKA_LOG_RETENTION_HOURS=3"},
		"serve", file, "--override", "num.partitions=4"))
	if filepath.Base(folder) != "klamm-data" {
		t.Errorf("it stores in %s", folder)
	}
	described, err := client.DescribeBrokerConfigs(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	got := make(map[string]string)
	for _, c := range described[0].Configs {
		got[c.Key] = c.MaybeValue()
	}
	for key, want := range map[string]string{"num.partitions": "4", "log.retention.hours": "3", "min.insync.replicas": "2"} {
		if got[key] != want {
			t.Errorf("%s is %q, want %s", key, got[key], want)
		}
	}
}

func TestBadArgumentsGiveOneLineThatNamesThem(t *testing.T) {
	for args, cause := range map[string]string{
		"missing.properties":          "missing.properties",
		"--override num.partitions":   "key=value",
		"--override num.partitions=0": "num.partitions",
		"--topic orders:none":         "orders:none",
		"--topic a/b":                 "a/b",
		"--brokers 0":                 "--brokers",
		"--log-level loud":            "loud",
		"--listen nowhere":            "nowhere",
	} {
		t.Run(args, func(t *testing.T) {
			cmd := klamm(t, []string{"KAFKA_LISTENERS=PLAINTEXT://127.0.0.1:0"}, append([]string{"serve"}, strings.Fields(args)...)...)
			output, _ := cmd.CombinedOutput()
			if text := string(output); cmd.ProcessState.ExitCode() != 1 || strings.Count(text, "\n") != 1 || !strings.Contains(text, cause) {
				t.Errorf("exit code %d and output %q; want 1 and one line that names %q", cmd.ProcessState.ExitCode(), text, cause)
			}
			if made, _ := os.ReadDir(cmd.Dir); len(made) > 0 {
				t.Errorf("it made %v", made)
			}
		})
	}
}

func TestAnUnsetVariableDoesNotStartABrokerWithDefaults(t *testing.T) {
	for _, arg := range []string{"", "--data-dir=", "--listen=", "--seed="} {
		cmd := klamm(t, []string{"KAFKA_LISTENERS=PLAINTEXT://127.0.0.1:0"}, "serve", arg)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "is empty") {
			t.Errorf("%q: exit code %d and output %q", arg, cmd.ProcessState.ExitCode(), output)
		}
	}
}
