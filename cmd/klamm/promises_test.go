package main

import (
	"flag"
	"fmt"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-broker/klamm/internal/promises"
)

var update = flag.Bool("update", false, "add new commands and flags to the promised ones")

func TestPromisedCommands(t *testing.T) {
	root := rootCommand(nil)
	root.InitDefaultCompletionCmd()
	promises.Check(t, "../../internal/promises/testdata/commands.txt", spellings(root, root.Name()), *update)
}

// spellings lists a command, its flags, and the commands below it with their aliases.
func spellings(cmd *cobra.Command, path string) []string {
	names := []string{path}
	add := func(f *pflag.Flag) {
		names = append(names, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
		if f.Shorthand != "" {
			names = append(names, fmt.Sprintf("%s -%s is --%s", path, f.Shorthand, f.Name))
		}
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	for _, below := range cmd.Commands() {
		names = append(names, spellings(below, path+" "+below.Name())...)
		for _, alias := range below.Aliases {
			names = append(names, fmt.Sprintf("%s %s is %s", path, alias, below.Name()))
		}
	}
	return names
}
