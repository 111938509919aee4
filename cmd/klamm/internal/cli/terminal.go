package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/klamm-broker/klamm/internal/client"
)

const yesFlag = "yes"

// IsTerminal reports whether a command's input or output is a terminal.
func IsTerminal[S any](stream S) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// YesFlag gives cmd --yes, for Confirm. It returns cmd.
func YesFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP(yesFlag, "y", false, "do not ask first")
	return cmd
}

// Confirm asks before an action, such as `delete topic "a"`, unless --yes was
// given. It fails if the answer is not yes, or if there is no terminal to ask on.
func Confirm(cmd *cobra.Command, format string, args ...any) error {
	if yes, _ := cmd.Flags().GetBool(yesFlag); yes {
		return nil
	}
	action := Text(fmt.Sprintf(format, args...))
	if !IsTerminal(cmd.InOrStdin()) {
		return client.Advise(fmt.Errorf("this would %s, and there is no terminal to ask on", action), "Add --yes to go ahead.")
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Really %s? [y/N] ", action)
	answer, err := Await(cmd, func() (string, error) { return bufio.NewReader(cmd.InOrStdin()).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// AskSecret reads a line, unseen, from standard input, which must be a terminal.
func AskSecret(cmd *cobra.Command, prompt string) (string, error) {
	input, _ := cmd.InOrStdin().(*os.File)
	descriptor := int(input.Fd())
	before, err := term.GetState(descriptor)
	if err != nil {
		return "", err
	}
	fmt.Fprint(cmd.ErrOrStderr(), Text(prompt))
	secret, err := Await(cmd, func() (string, error) {
		secret, err := term.ReadPassword(descriptor)
		return string(secret), err
	})
	fmt.Fprintln(cmd.ErrOrStderr())
	return secret, errors.Join(err, term.Restore(descriptor, before)) // After Ctrl-C the echo is still off.
}

// Await lets Ctrl-C end a read, which nothing can cancel.
func Await(cmd *cobra.Command, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-cmd.Context().Done():
		return "", cmd.Context().Err()
	}
}
