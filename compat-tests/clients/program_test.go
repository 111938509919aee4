package clients

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// A program is a client in a process of its own, given by its command lines.
//
// The producer reads lines of KEY, tab, VALUE, and exits with 0 once all are acknowledged.
// The consumer prints lines of PARTITION, OFFSET, KEY and VALUE with tabs between.
// On SIGTERM it prints any that it has buffered, leaves its group and exits with 0.
type program struct {
	producer func(to topic, codec codec) []string
	consumer func(from topic, group string) []string
}

func (p program) produce(ctx context.Context, to topic, codec codec, messages iter.Seq[message]) error {
	var input bytes.Buffer
	for m := range messages {
		input.WriteString(m.key + "\t" + m.value + "\n")
	}
	return run(ctx, p.producer(to, codec), &input, nil)
}

func (p program) consume(ctx context.Context, from topic, group string, deliver func(record)) error {
	output, printed := io.Pipe()
	parsed := make(chan error, 1)
	go func() {
		err := parseRecords(output, deliver)
		output.CloseWithError(err)
		parsed <- err
	}()
	err := run(ctx, p.consumer(from, group), nil, printed)
	// A command that exits with 0 on being cancelled reports the context's error.
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(err, printed.Close(), <-parsed)
}

func run(ctx context.Context, line []string, stdin io.Reader, stdout io.Writer) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = patience
	exited, err := broker.StartChild(cmd)
	if err == nil {
		err = <-exited
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return nil
}

func parseRecords(output io.Reader, deliver func(record)) error {
	// A Scanner would drop a carriage return from the end of a value.
	for lines := bufio.NewReaderSize(output, 64<<10); ; {
		line, err := lines.ReadString('\n')
		if line == "" && errors.Is(err, io.EOF) {
			return nil
		}
		fields := strings.SplitN(line, "\t", 4)
		if err != nil || len(fields) != 4 {
			return errors.Join(fmt.Errorf("the consumer printed %.200q", line), err)
		}
		partition, partitionErr := strconv.ParseInt(fields[0], 10, 32)
		offset, offsetErr := strconv.ParseInt(fields[1], 10, 64)
		if err := errors.Join(partitionErr, offsetErr); err != nil {
			return err
		}
		deliver(record{int32(partition), offset, message{fields[2], strings.TrimSuffix(fields[3], "\n")}})
	}
}

func kcat(t *testing.T) program {
	path, err := exec.LookPath("kcat")
	must(t, err)
	base := func(to topic) []string {
		return []string{path, "-F", os.DevNull, "-b", strings.Join(to.brokers, ","), "-m", fmt.Sprint(patience.Seconds())}
	}
	return program{
		producer: func(to topic, codec codec) []string {
			return append(base(to), "-P", "-t", to.name, "-K", `\t`,
				"-X", "enable.idempotence=true", "-X", "compression.codec="+codec.String(),
				"-X", fmt.Sprint("message.max.bytes=", maxMessageBytes))
		},
		consumer: func(from topic, group string) []string {
			// Without -E, kcat exits when its only broker goes away.
			return append(base(from), "-G", group, "-E", "-f", `%p\t%o\t%k\t%s\n`,
				"-X", "auto.offset.reset=earliest",
				"-X", "queued.min.messages=1000000", // librdkafka pauses for a second whenever this queue fills.
				"-X", fmt.Sprint("heartbeat.interval.ms=", heartbeatInterval.Milliseconds()),
				"-X", fmt.Sprint("session.timeout.ms=", sessionTimeout.Milliseconds()),
				"-X", fmt.Sprint("auto.commit.interval.ms=", commitInterval.Milliseconds()),
				"-X", fmt.Sprint("fetch.wait.max.ms=", fetchWait.Milliseconds()),
				from.name)
		},
	}
}

func java(t *testing.T) program {
	jars, err := broker.Classpath(t.Context())
	must(t, err)
	classes := t.TempDir()
	must(t, run(t.Context(), []string{"javac", "-proc:none", "-cp", jars, "-d", classes, "testdata/Client.java"}, nil, nil))
	base := func(mode string, to topic) []string {
		return slices.Concat([]string{"java"}, broker.QuickJVM(), []string{
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classes + string(os.PathListSeparator) + jars,
			"Client", mode, to.name, "bootstrap.servers=" + strings.Join(to.brokers, ","),
		})
	}
	return program{
		producer: func(to topic, codec codec) []string {
			return append(base("produce", to), "compression.type="+codec.String(),
				fmt.Sprint("max.request.size=", maxMessageBytes))
		},
		consumer: func(from topic, group string) []string {
			return append(base("consume", from), "group.id="+group, "auto.offset.reset=earliest",
				fmt.Sprint("heartbeat.interval.ms=", heartbeatInterval.Milliseconds()),
				fmt.Sprint("session.timeout.ms=", sessionTimeout.Milliseconds()),
				fmt.Sprint("auto.commit.interval.ms=", commitInterval.Milliseconds()),
				fmt.Sprint("fetch.max.wait.ms=", fetchWait.Milliseconds()))
		},
	}
}
