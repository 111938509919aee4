// Package cli holds what the commands share: their common flags, connecting,
// asking, and output that is safe on a terminal. The commands themselves are in
// the packages below it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/internal/client"
)

const interruptedStatus = 130 // as a shell reports SIGINT

// Execute runs a command line, reports its error, and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(usageError)
	// This lets --json come before the command's name, as flags with a value can.
	root.Flags().Bool(jsonFlag, false, "")
	root.Flags().Lookup(jsonFlag).Hidden = true
	root.InitDefaultCompletionCmd()
	checkArguments(root)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return interruptedStatus
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "klamm:", Lines(client.Explain(err).Error()))
	return 1
}

// checkArguments makes a mistyped subcommand an error, where cobra would show
// the help and succeed, and has errors about arguments show the usage.
func checkArguments(cmd *cobra.Command) {
	check := cmd.Args
	switch {
	case cmd.HasSubCommands() && !cmd.Runnable():
		cmd.Args, cmd.RunE = unknownSubcommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		// Else the flags of the subcommand that was meant would be blamed.
		cmd.FParseErrWhitelist.UnknownFlags = true
	case check != nil:
		cmd.Args = func(cmd *cobra.Command, args []string) error { return usageError(cmd, check(cmd, args)) }
	}
	for _, sub := range cmd.Commands() {
		checkArguments(sub)
	}
}

func unknownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	err := fmt.Errorf("unknown command %q for `%s`", args[0], cmd.CommandPath())
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return client.Advise(err, "Did you mean %s?", strings.Join(near, " or "))
	}
	return client.Advise(err, "`%s --help` lists the commands.", cmd.CommandPath())
}

func usageError(cmd *cobra.Command, err error) error {
	return client.Advise(err, "Usage: %s\n`%s --help` has the flags and examples.", cmd.UseLine(), cmd.CommandPath())
}

// Family returns a command that only holds others. Its examples are the first of each.
func Family(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	var examples []string
	for _, member := range members {
		first, _, _ := strings.Cut(member.Example, "\n")
		examples = append(examples, first)
	}
	cmd.Example = strings.Join(examples, "\n")
	cmd.AddCommand(members...)
	return cmd
}

// Pairs reads arguments of the form key=value, and refuses a key given twice.
func Pairs(arguments []string) (map[string]string, error) {
	pairs := make(map[string]string, len(arguments))
	for _, argument := range arguments {
		key, value, ok := strings.Cut(argument, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return nil, fmt.Errorf("%q is not key=value", argument)
		}
		if former, repeated := pairs[key]; repeated && former != value {
			return nil, fmt.Errorf("%q is given twice, with different values", key)
		}
		pairs[key] = value
	}
	return pairs, nil
}
