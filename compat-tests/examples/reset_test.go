package examples

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/servertest"
)

func TestJavaClientsStayConnectedThroughRestores(t *testing.T) {
	t.Parallel()
	jars, err := broker.Classpath(t.Context())
	must.OK(t, err)
	stayConnected(t, "java", append(broker.QuickJVM(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars, "testdata/Connected.java")...)
}

func TestLibrdkafkaClientsStayConnectedThroughRestores(t *testing.T) {
	t.Parallel()
	python, err := broker.Python(t.Context())
	must.OK(t, err)
	stayConnected(t, python, "testdata/connected.py")
}

// connected is a program with two producers, a consumer of each group protocol, and one without a group.
type connected struct {
	t        *testing.T
	commands io.Writer
	answers  *bufio.Scanner
}

func startConnected(t *testing.T, program string, args ...string) connected {
	cmd := exec.CommandContext(expect.Within(t, patience), program, args...)
	cmd.Stderr = t.Output()
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	must.OK(t, errors.Join(inErr, outErr, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's end has killed it.
	return connected{t, in, bufio.NewScanner(out)}
}

func (c connected) ask(command, word, want string) {
	c.t.Helper()
	fmt.Fprintln(c.commands, command, word)
	if c.answers.Scan(); c.answers.Text() != want {
		c.t.Fatalf("%s %s gives %q, not %q", command, word, c.answers.Text(), want)
	}
}

// each runs a command on each of the words.
func (c connected) each(command, words string) {
	c.t.Helper()
	for word := range strings.FieldsSeq(words) {
		c.ask(command, word, "ok")
	}
}

func (c connected) expect(readers, values string) {
	c.t.Helper()
	for reader := range strings.FieldsSeq(readers) {
		for value := range strings.FieldsSeq(values) {
			c.ask("read", reader, value)
		}
	}
}

func stayConnected(t *testing.T, program string, args ...string) {
	const members, everyone = "classic consumer", "direct classic consumer"
	cluster := servertest.Start(t, servertest.Seed("topics: [{name: t, records: [value: s1, value: s2]}]"), servertest.Settings(map[string]string{
		"group.consumer.heartbeat.interval.ms": "100", "group.consumer.min.heartbeat.interval.ms": "100",
		// On a busy machine the comfort could remove a member, who would then read records twice.
		"dev.leave.on.disconnect": "false",
	}))
	c := startConnected(t, program, append(args, cluster.Addrs()[0])...)
	c.each("join", members)
	c.each("transact", "a1")
	c.each("send", "a2")
	c.expect(everyone, "s1 s2 a1 a2")
	c.each("commit", members)
	cluster.Snapshot("a")
	c.each("send", "a3")
	c.expect(everyone, "a3")

	cluster.Reset()
	c.each("transact", "b1")
	c.each("send", "b2 b3 b4 b5 b6") // past the consumers' positions
	c.each("join", members)
	c.expect(members, "s1 s2")
	c.expect(everyone, "b1 b2 b3 b4 b5 b6")

	cluster.Restore("a") // whose log has earlier sequences of both producers
	c.each("transact", "a4")
	c.each("send", "a5")
	c.each("join", members)
	c.expect("direct", "a1 a2")
	c.expect(everyone, "a4 a5")
}
