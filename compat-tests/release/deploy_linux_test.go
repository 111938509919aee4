package release

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// isolated gives the test a loopback network of its own, where the files' ports are free.
func isolated(t *testing.T) (binary string, inside bool) {
	if !broker.InOwnNamespaces(t, unix.CLONE_NEWNS|unix.CLONE_NEWNET) {
		return "", false
	}
	socket := must.Get(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))(t)
	defer unix.Close(socket)
	loopback := must.Get(unix.NewIfreq("lo"))(t)
	loopback.SetUint16(unix.IFF_UP)
	must.OK(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	return must.Get(broker.KlammBinary(t.Context()))(t), true
}

// nameHosts gives each name an address of its own.
func nameHosts(t *testing.T, names ...string) {
	hosts := "127.0.0.1 localhost\n"
	for i, name := range names {
		hosts += fmt.Sprintf("127.0.1.%d %s\n", i+1, name)
	}
	file := filepath.Join(t.TempDir(), "hosts")
	must.OK(t, os.WriteFile(file, []byte(hosts), 0o600))
	must.OK(t, unix.Mount(file, "/etc/hosts", "", unix.MS_BIND, ""))
}

// lineOf returns the rest of the line of a file that starts with a pattern.
func lineOf(t *testing.T, file, start string) string {
	found := regexp.MustCompile(`(?m)^` + start + `(.*)$`).FindSubmatch(must.Get(os.ReadFile(inCheckout(t, file)))(t))
	if found == nil {
		t.Fatalf("%s has no line %s", file, start)
	}
	return string(found[1])
}

func imageCommand(t *testing.T, start string) (words []string) {
	must.OK(t, json.Unmarshal([]byte(lineOf(t, "Dockerfile", start)), &words))
	return words
}

// launchAsImage runs the binary with the image's variables and command.
func launchAsImage(t *testing.T, binary string, variables map[string]string, args ...string) {
	environ := strings.Fields(lineOf(t, "Dockerfile", "ENV "))
	for name, value := range variables {
		environ = append(environ, name+"="+value)
	}
	launch(t, binary, environ, append(imageCommand(t, "CMD "), args...)...)
}

func expectReady(t *testing.T, addr string) {
	t.Helper()
	direct := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	expect.Eventually(t, patience, func(context.Context) error {
		resp := must.Get(direct.Get("http://" + addr + "/readyz"))(t)
		must.OK(t, resp.Body.Close())
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", addr, resp.Status)
		}
		return nil
	})
}

// expectSentTo checks which addresses the brokers give to a client of addr.
func expectSentTo(t *testing.T, binary, addr string, want ...string) {
	t.Helper()
	client := must.Get(kadm.NewOptClient(kgo.SeedBrokers(addr), kgo.MetadataMinAge(10*time.Millisecond)))(t)
	defer client.Close()
	expect.Eventually(t, patience, func(context.Context) error {
		var got []string
		for _, b := range must.Get(client.ListBrokers(t.Context()))(t) {
			got = append(got, net.JoinHostPort(b.Host, fmt.Sprint(b.Port)))
		}
		if slices.Sort(got); slices.Equal(got, want) {
			return nil
		}
		err := fmt.Errorf("a client of %s is sent to %q, not %q", addr, got, want)
		if len(got) >= len(want) { // Only a broker that has yet to join is waited for.
			t.Fatal(err)
		}
		return err
	})
	run(t, t.TempDir(), nil, binary, "doctor", "-b", addr, "--timeout", patience.String())
}

type service struct {
	Ports       []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
}

// composeUp starts each service, and tries its health check and its two published ports.
func composeUp(t *testing.T, binary, file string) {
	var compose struct{ Services map[string]service }
	must.OK(t, yaml.Unmarshal(must.Get(os.ReadFile(inCheckout(t, file)))(t), &compose))
	nameHosts(t, slices.Sorted(maps.Keys(compose.Services))...)
	for _, s := range compose.Services {
		launchAsImage(t, binary, s.Environment)
	}
	for name, s := range compose.Services {
		var ports []string
		for _, published := range s.Ports {
			parts := strings.Split(published, ":")
			if parts[1] != parts[2] {
				t.Fatalf("%s publishes %s under another number", name, published)
			}
			ports = append(ports, parts[2])
		}
		awaitBroker(t, binary, "127.0.0.1:"+ports[0])
		expectReady(t, name+":"+ports[1])
		health := imageCommand(t, "HEALTHCHECK .* CMD ")
		if s.Healthcheck.Test != nil {
			health = s.Healthcheck.Test[1:]
		}
		run(t, t.TempDir(), nil, binary, health[1:]...)
	}
}

func TestComposeFileOfOneNode(t *testing.T) {
	if binary, inside := isolated(t); inside {
		composeUp(t, binary, "docs/deploy/compose.yaml")
		expectSentTo(t, binary, "127.0.1.1:9092", "127.0.0.1:9092") // as a published port arrives
		expectSentTo(t, binary, "klamm:19092", "127.0.1.1:19092")
		expectRoundTrip(t, "127.0.0.1:9092", "klamm:19092")
	}
}

func TestComposeFileOfThreeNodes(t *testing.T) {
	if binary, inside := isolated(t); inside {
		composeUp(t, binary, "docs/deploy/compose-cluster.yaml")
		expectSentTo(t, binary, "127.0.0.1:9093", "127.0.0.1:9092", "127.0.0.1:9093", "127.0.0.1:9094")
		expectSentTo(t, binary, "klamm-3:19094", "klamm-1:19092", "klamm-2:19093", "klamm-3:19094")
		expectRoundTrip(t, "127.0.0.1:9092", "klamm-2:19093")
	}
}

func TestImageRunsThreeBrokers(t *testing.T) {
	if binary, inside := isolated(t); inside {
		launchAsImage(t, binary, nil, "--brokers", "3")
		awaitBroker(t, binary, "127.0.0.1:9092")
		expectSentTo(t, binary, "127.0.0.1:9092", "127.0.0.1:9092", "127.0.0.1:9093", "127.0.0.1:9094")
		expectSentTo(t, binary, "127.0.1.1:19092", "127.0.1.1:19092", "127.0.1.1:19093", "127.0.1.1:19094")
	}
}

func TestImageGivesWayToAUsersListeners(t *testing.T) {
	if binary, inside := isolated(t); inside {
		nameHosts(t, "kafka")
		launchAsImage(t, binary, map[string]string{"KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://kafka:29092"})
		awaitBroker(t, binary, "kafka:29092")
		expectSentTo(t, binary, "kafka:29092", "kafka:29092")
	}
}

func TestSystemdUnitIsSoundAndItsCommandServes(t *testing.T) {
	binary, inside := isolated(t)
	if !inside {
		return
	}
	const unit = "docs/deploy/klamm.service"
	command := strings.Fields(lineOf(t, unit, "ExecStart="))
	installed := filepath.Join(t.TempDir(), filepath.Base(unit))
	text := strings.Replace(string(must.Get(os.ReadFile(inCheckout(t, unit)))(t)), command[0], binary, 1)
	must.OK(t, os.WriteFile(installed, []byte(text), 0o600))
	// It only warns of a misspelt key.
	if warnings := must.Get(exec.CommandContext(t.Context(), "systemd-analyze", "verify", installed).CombinedOutput())(t); strings.Contains(string(warnings), filepath.Base(unit)) {
		t.Errorf("%s", warnings)
	}
	empty := filepath.Join(t.TempDir(), "server.properties")
	must.OK(t, os.WriteFile(empty, nil, 0o600))
	launch(t, binary, nil, append(command[1:len(command)-1], empty)...)
	awaitBroker(t, binary, "127.0.0.1:9092")
	expectRoundTrip(t, "127.0.0.1:9092", "127.0.0.1:9092")
}
