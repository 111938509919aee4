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
	"github.com/spf13/pflag"

	"github.com/klamm-broker/klamm/internal/client"
)

const interruptedStatus = 130 // as a shell reports SIGINT

// Execute runs a command line, reports its error, and returns the exit status.
func Execute(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(flagError)
	// The common flags may come before the command's name, whose own they then are.
	ConnectionFlags(new(cobra.Command)).PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = true
		root.Flags().AddFlag(flag)
	})
	root.InitDefaultCompletionCmd()
	checkArguments(root)
	checkHelp(root)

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
