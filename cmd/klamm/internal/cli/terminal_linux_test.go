package cli_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns the side that a person types on and reads, and a program's side.
func openTerminal(t *testing.T) (person, program *os.File) {
	t.Helper()
	person, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetInt(int(person.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(person.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { person.Close(); program.Close() })
	return person, program
}

func TestATerminalIsAskedFirst(t *testing.T) {
	f := newFixture(t)
	person, program := openTerminal(t)
	fmt.Fprint(person, "\nYes\none\ntwo\nsame\nsame\n")
	f.expect(1, `Really delete topic "t" with all records? [y/N] klamm: nothing was changed`, program, "topic delete t")
	f.expect(0, `Deleted topic "t"`, program, "topic delete t")
	f.expect(1, "the passwords differ", program, "user create alice")
	f.expect(0, `Created user "alice"`, program, "user create alice")
}

func TestATerminalGetsEscapeSequencesAsText(t *testing.T) {
	f := newFixture(t)
	f.expect(0, "", strings.NewReader(`{"value":"\u001b[2J\r\u009b"}`), "produce t --json")
	person, program := openTerminal(t)
	execute(t.Context(), f.addr, nil, program, program, "consume", "t", "--to-end", "-K", "=")
	if line, _ := bufio.NewReader(person).ReadString('\n'); line != `(null)=\x1b[2J\r\u009b`+"\r\n" {
		t.Errorf("got %q", line)
	}
}
