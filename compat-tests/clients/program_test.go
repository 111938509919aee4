package clients

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

// A program is a client in a process of its own, given by a command line for each of its modes.
//
// The producer reads lines of KEY, tab, VALUE, and exits with 0 once all are acknowledged.
// The consumer prints lines of PARTITION, OFFSET, KEY and VALUE with tabs between.
// On SIGTERM it prints any that it has buffered, leaves its group and exits with 0.
// The modes administer and transact hold a dialogue, in the commands of programAdmin and programTransactor.
type program struct {
	launcher
	producer func(to topic, codec codec) []string
	consumer func(from topic, group string) []string
}

// A launcher starts a command line, which goes on with MODE TOPIC [SETTING=VALUE]...
type launcher []string

func (l launcher) line(mode string, of topic, settings ...string) []string {
	return slices.Concat(l, []string{mode, of.name, of.bootstrap()}, settings)
}

func (p program) named(name string, codecs codec) namedClient {
	return namedClient{
		name: name, producer: p, consumer: p, protocol: classicProtocol, codecs: codecs,
		openAdmin: func(t *testing.T, of topic) admin { return programAdmin{converse(t, p.line("administer", of))} },
		openTransactor: func(t *testing.T, to topic, id string) transactor {
			return programTransactor{converse(t, p.line("transact", to, "transactional.id="+id))}
		},
	}
}

// javaLike is a program that takes the settings of Java's client.
func javaLike(l launcher, protocol groupProtocol, producerSettings ...string) program {
	return program{
		launcher: l,
		producer: func(to topic, codec codec) []string {
			return append(l.line("produce", to, producerSettings...),
				"compression.type="+codec.String(), fmt.Sprint("max.request.size=", maxMessageBytes))
		},
		consumer: func(from topic, group string) []string {
			return append(l.line("consume", from, protocol.memberSettings()...),
				"group.id="+group, from.isolation(), fmt.Sprint("fetch.max.wait.ms=", fetchWait.Milliseconds()))
		},
	}
}

func python(t *testing.T, script string) launcher {
	python, err := broker.Python(t.Context())
	must.OK(t, err)
	// -E keeps out PYTHONUNBUFFERED, under which a signal cuts a long write short.
	return launcher{python, "-B", "-E", "testdata/" + script}
}

func node(t *testing.T, script string) launcher {
	modules, err := broker.NodeModules(t.Context())
	must.OK(t, err)
	return launcher{"env", "NODE_PATH=" + modules, "node", "testdata/" + script}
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
	if err := broker.RunChild(cmd); err != nil {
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
