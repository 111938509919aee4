package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-broker/klamm/internal/client"
)

// checkArguments makes a mistyped subcommand an error, where cobra would show
// the help and succeed, and has other mistakes in a command line show the usage.
func checkArguments(cmd *cobra.Command) {
	if check := cmd.Args; cmd.HasSubCommands() && !cmd.Runnable() {
		cmd.Args, cmd.RunE = unknownSubcommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	} else {
		cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
			if check != nil {
				err = check(cmd, args)
			}
			return usageError(cmd, reword(cmp.Or(err, checkGiven(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()), args))
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.DefValue == "[]" && flag.Value.Type() == "int32Slice" { // which the help would show
			flag.DefValue = ""
		}
	})
	for _, sub := range cmd.Commands() {
		checkArguments(sub)
	}
}

const mayBeEmpty = "may-be-empty"

// AllowEmpty marks the flags for which "" is a value like any other.
func AllowEmpty(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.Flags().SetAnnotation(name, mayBeEmpty, []string{}))
	}
}

// checkGiven keeps a script's variables from widening a command. An empty value is
// refused, since it would stand for the default or for all. A switch that is
// set to false counts as absent, so it cannot be the one flag that a command needs.
func checkGiven(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		_, allowed := flag.Annotations[mayBeEmpty]
		list, isList := flag.Value.(pflag.SliceValue)
		switch text := flag.Value.String(); {
		case flag.Value.Type() == "bool":
			flag.Changed = text != flag.DefValue
		case !allowed && (text == "" || isList && len(list.GetSlice()) == 0):
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// checkHelp makes help on a mistyped command an error, where cobra would show its parent's.
func checkHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // It has just been added.
	help.Args = func(_ *cobra.Command, args []string) error {
		if cmd, rest, _ := root.Find(args); cmd.HasSubCommands() {
			return unknownSubcommand(cmd, rest)
		}
		return nil
	}
}

// reword puts cobra's findings, which it gives only as text, in a user's terms.
func reword(err error, args []string) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	_, group, _ := strings.Cut(text, "[")
	group, _, _ = strings.Cut(group, "]")
	flags := "--" + strings.ReplaceAll(group, " ", ", --")
	switch {
	case strings.HasPrefix(text, "at least one of the flags"):
		return fmt.Errorf("give one of %s", flags)
	case strings.Contains(text, "none of the others can be"):
		return fmt.Errorf("give only one of %s", flags)
	case strings.Contains(text, "they must all be set"):
		return fmt.Errorf("give all of %s", flags)
	case strings.HasPrefix(text, "required flag(s) "):
		return fmt.Errorf("give %s", strings.NewReplacer(`required flag(s) "`, "--", `", "`, " and --", `" not set`, "").Replace(text))
	case strings.HasPrefix(text, "unknown command"):
		return fmt.Errorf("%q is not expected here", args[0])
	case strings.Contains(text, "arg(s)") && len(args) == 0:
		return errors.New("an argument is missing")
	}
	return err
}

// flagError blames a mistyped subcommand, rather than the flags that were meant for it.
func flagError(cmd *cobra.Command, err error) error {
	if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
		return unknownSubcommand(cmd, words)
	}
	return usageError(cmd, err)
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
	example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
	if example != "" {
		example = "\nSuch as: " + example
	}
	return client.Advise(err, "Usage:   %s%s\n`%s --help` has more.", cmd.UseLine(), example, cmd.CommandPath())
}
