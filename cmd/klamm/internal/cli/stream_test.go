package cli_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/server/servertest"
)

// fixture is a broker with the topic "t".
type fixture struct {
	*testing.T
	addr string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	running, err := startBroker(t.TempDir(), 1, map[string]string{"create.topics": "t"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = running.Close() })
	return fixture{t, running.Addrs()[0]}
}

// expect runs a command line, and checks its status and that its output has want.
func (f fixture) expect(status int, want string, stdin io.Reader, line string) {
	f.Helper()
	var out strings.Builder
	if got := execute(f.Context(), f.addr, stdin, &out, &out, strings.Fields(line)...); got != status || !strings.Contains(out.String(), want) {
		f.Fatalf("%s: status %d and %.300q, want %d and %.300q", line, got, out.String(), status, want)
	}
}

func TestALongLineIsWrittenWholeOrRefusedByNumber(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("x", 2<<20)
	f.expect(1, "Wrote 1 record to topic \"t\".\nklamm: stopped at line 2: MESSAGE_TOO_LARGE", strings.NewReader("a\n"+long+"\nb\n"), "produce t")
	f.expect(1, "stopped at line 1: MESSAGE_TOO_LARGE", strings.NewReader(strings.Repeat(long, 5)), "produce t")
	f.expect(1, "MESSAGE_TOO_LARGE", strings.NewReader(long), "produce t --whole")
	f.expect(0, "", nil, "config set --topic t max.message.bytes=3000000")
	f.expect(0, "Wrote 1 record", strings.NewReader(long), "produce t")
	f.expect(0, "a\n"+long+"\n", nil, "consume t --to-end")
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestAClosedPipeEndsAConsumerWithNothingCommitted(t *testing.T) {
	f := newFixture(t)
	f.expect(0, "", strings.NewReader("a\n"), "produce t")
	var stderr strings.Builder
	if status := execute(t.Context(), f.addr, nil, closedPipe{}, &stderr, "consume", "t", "-g", "g", "--from-beginning"); status != 0 || stderr.Len() > 0 {
		t.Fatalf("status %d: %s", status, &stderr)
	}
	f.expect(0, "a\n", nil, "consume t -g g --to-end")
}

// start runs a command line until stop, which is Ctrl-C and returns the status.
func (f fixture) start(stdin io.Reader, line string) (lines *bufio.Scanner, stop func() int) {
	ctx, interrupt := context.WithCancel(f.Context())
	output, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- execute(ctx, f.addr, stdin, stdout, stdout, strings.Fields(line)...)
	}()
	return bufio.NewScanner(output), func() int {
		interrupt()
		_, _ = io.Copy(io.Discard, output)
		return <-status
	}
}

func TestInterruptedCommandsKeepTheirWork(t *testing.T) {
	f := newFixture(t)
	input, typing := io.Pipe()
	defer typing.Close()
	_, stopProducer := f.start(input, "produce t")
	lines, stopConsumer := f.start(nil, "consume t -g g --from-beginning")
	_, _ = io.WriteString(typing, "a\n")
	if lines.Scan(); lines.Text() != "a" {
		t.Fatalf("got %q", lines.Text())
	}
	if producer, consumer := stopProducer(), stopConsumer(); producer != 130 || consumer != 0 {
		t.Errorf("the producer ended with %d and the consumer with %d", producer, consumer)
	}
	f.expect(0, `"members":[],"partitions":[{"topic":"t","partition":0,"offset":1,"end":1,"lag":0`, nil, "group describe g --json")
}

func TestAConsumerFollowsNewPartitions(t *testing.T) {
	f := newFixture(t)
	f.expect(0, "", strings.NewReader("old\n"), "produce t")
	lines, stop := f.start(nil, "consume t --from-beginning")
	defer stop()
	lines.Scan()
	f.expect(0, "", nil, "topic add-partitions t --count 1 --yes")
	f.expect(0, "", strings.NewReader("new\n"), "produce t -p 1")
	if lines.Scan(); lines.Text() != "new" {
		t.Errorf("got %q", lines.Text())
	}
}

func TestAConsumerSaysThatItsTopicWasMadeAnew(t *testing.T) {
	f := newFixture(t)
	replace := writerFunc(func(printed []byte) (int, error) { // The consumer waits meanwhile, so it never misses the topic.
		f.expect(0, "", nil, "topic delete t --yes")
		f.expect(0, "", nil, "topic create t")
		return len(printed), nil
	})
	for _, line := range []string{"consume t --from-beginning", "consume t --from-beginning -g g"} {
		f.expect(0, "", strings.NewReader("old\n"), "produce t")
		var stderr strings.Builder
		if status := execute(t.Context(), f.addr, nil, replace, &stderr, strings.Fields(line)...); status != 1 || !strings.Contains(stderr.String(), "created anew") {
			t.Errorf("%s: status %d: %s", line, status, &stderr)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func TestALostAnswerIsNotTakenForAMissingLogin(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t, servertest.Topic("t", 1))
	c.AddFault(servertest.Fault{API: "CreatePartitions", LoseAck: true, Count: 1})
	fixture{t, c.Addrs()[0]}.expect(1, "the connection closed before the broker answered\nA change may have been made", nil, "topic add-partitions t --count 1 --yes")
}

func TestEveryCommandHasExamplesWhoseFlagsExist(t *testing.T) {
	var check func(*cobra.Command)
	check = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if check(cmd); !strings.Contains(cmd.Example, cmd.CommandPath()) {
				t.Errorf("%s has no example", cmd.CommandPath())
			}
			for _, call := range strings.Split(cmd.Example, "klamm ")[1:] {
				words := strings.Fields(call[:strings.IndexAny(call+"\n", "\n|<")])
				found, rest, err := newRoot().Find(words)
				if err == nil {
					err = errors.Join(found.ParseFlags(rest), found.ValidateArgs(found.Flags().Args()), found.ValidateRequiredFlags(), found.ValidateFlagGroups())
				}
				if err != nil || !found.Runnable() {
					t.Errorf("%q: %v", words, err)
				}
			}
		}
	}
	check(newRoot())
}

func TestTextSpellsOutWhatATerminalWouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 \ufffd": "plain é 日本 \ufffd",
		"\x1b]0;x\a\r\n\t":  `\x1b]0;x\a\r\n\t`,
		"\x7f\u009b\x9b":    `\x7f\u009b\x9b`,
		"a\u202eb\u2028":    `a\u202eb\u2028`,
	} {
		if got := cli.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}
