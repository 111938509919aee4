package clients

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/must"
)

// A dialogue is with a program that reads commands, each a line of words, and answers each with
// a line of words. "refused CODE" is an error from the broker. Any other failure ends the program.
type dialogue struct {
	commands *os.File
	answers  *bufio.Scanner
	ended    chan error
}

// converse runs a program until the test ends, when it must exit with 0 on finding no more input.
func converse(t *testing.T, line []string) *dialogue {
	stdin, commands, err := os.Pipe()
	must.OK(t, err)
	answers, stdout, err := os.Pipe()
	must.OK(t, err)
	d := &dialogue{commands, bufio.NewScanner(answers), make(chan error, 1)}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*patience)
	go func() {
		defer close(d.ended)
		d.ended <- errors.Join(run(ctx, line, stdin, stdout), stdin.Close(), stdout.Close())
	}()
	t.Cleanup(func() {
		defer cancel()
		must.OK(t, errors.Join(commands.Close(), <-d.ended, answers.Close()))
	})
	return d
}

func (d *dialogue) ask(format string, args ...any) ([]string, error) {
	command := fmt.Sprintf(format, args...)
	if _, err := fmt.Fprintln(d.commands, command); err != nil || !d.answers.Scan() {
		return nil, errors.Join(fmt.Errorf("no answer to %q", command), <-d.ended)
	}
	if digits, refused := strings.CutPrefix(d.answers.Text(), "refused "); refused {
		code, err := strconv.ParseInt(digits, 10, 16)
		return nil, errors.Join(fmt.Errorf("%q was refused with %s: %w", command, digits, kerr.ErrorForCode(int16(code))), err)
	}
	return strings.Fields(d.answers.Text()), nil
}

func (d *dialogue) tell(format string, args ...any) error {
	_, err := d.ask(format, args...)
	return err
}

type programAdmin struct{ *dialogue }

func (a programAdmin) brokers() ([]string, error)    { return a.ask("brokers") }
func (a programAdmin) partitions() ([]string, error) { return a.ask("partitions") }
func (a programAdmin) grow(total int32) error        { return a.tell("grow %d", total) }
func (a programAdmin) trim(offset int64) error       { return a.tell("trim %d", offset) }
func (a programAdmin) delete() error                 { return a.tell("delete") }

func (a programAdmin) create(partitions int32, replicas int16, key, value string) error {
	return a.tell("create %d %d %s %s", partitions, replicas, key, value)
}

func (a programAdmin) set(key, value string) error      { return a.tell("set %s %s", key, value) }
func (a programAdmin) get(key string) ([]string, error) { return a.ask("get %s", key) }

func (a programAdmin) groups() ([]string, error)              { return a.ask("groups") }
func (a programAdmin) members(group string) ([]string, error) { return a.ask("members %s", group) }
func (a programAdmin) offsets(group string) ([]string, error) { return a.ask("offsets %s", group) }
func (a programAdmin) deleteGroup(group string) error         { return a.tell("delete-group %s", group) }

type programTransactor struct{ *dialogue }

func (p programTransactor) write(values []string, read position) error {
	return p.tell("write %s %s %d %s", read.group, read.topic, read.offset, strings.Join(values, " "))
}

func (p programTransactor) commit() error { return p.tell("commit") }
func (p programTransactor) abort() error  { return p.tell("abort") }
