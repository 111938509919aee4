// Package admin has the commands that look at a cluster and change it. They are
// ordinary Kafka clients, so they work on Apache Kafka too.
package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

// Commands returns the package's commands, for the root to hold.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{
		topicCommand(), groupCommand(), configCommand(), aclCommand(), userCommand(),
		quotaCommand(), txnCommand(), clusterCommand(), pingCommand(),
	}
	for _, cmd := range commands {
		cli.ConnectionFlags(cmd)
	}
	return commands
}

// showSome shows what a command got done before it returns err, the failure of the rest.
func showSome[T any](s *cli.Session, items []T, err error, describe func(*cli.Page)) error {
	if len(items) == 0 && err != nil {
		return err
	}
	return errors.Join(cli.Show(s.Cmd, items, describe), err)
}

// showTable is showSome with a row for each item. If there is none, it says so outside a pipe.
func showTable[T any](s *cli.Session, items []T, err error, none string, heading []any, row func(T) []any) error {
	return showSome(s, items, err, func(p *cli.Page) {
		if len(items) == 0 {
			cli.Note(s.Cmd, "%s", none)
			return
		}
		p.Row(heading...)
		for _, item := range items {
			p.Row(row(item)...)
		}
	})
}

// showNames is showSome for a change that has only names to report.
func showNames(s *cli.Session, names []string, err error, describe func(*cli.Page)) error {
	type item struct {
		Name string `json:"name"`
	}
	items := make([]item, len(names))
	for i, name := range names {
		items[i].Name = name
	}
	return showSome(s, items, err, describe)
}

func showDeleted(s *cli.Session, kind string, names []string, err error) error {
	return showNames(s, names, err, func(p *cli.Page) {
		for _, name := range names {
			p.Line("Deleted %s %q.", kind, name)
		}
	})
}

// named gives `topic "a"` or `topics "a","b"`.
func named(kind string, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	if len(names) > 1 {
		kind += "s"
	}
	return fmt.Sprintf("%s %s", kind, cli.List(quoted))
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
