package main

import (
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

type faultStatus struct {
	ID, Count, Hits               int
	API, Topic, Error, Delay, For string
	ClientID                      string `json:"client_id"`
	LoseAck                       bool   `json:"lose_ack"`
	Drop, Active                  bool
}

func (f faultStatus) row() []any {
	var effects, limits []string
	for _, part := range []struct {
		given bool
		list  *[]string
		text  string
	}{
		{f.Delay != "", &effects, "delay " + f.Delay}, {f.Error != "", &effects, f.Error}, {f.Drop, &effects, "drop"}, {f.LoseAck, &effects, "lose ack"},
		{f.Count > 0, &limits, cli.Count(f.Count, "hit")}, {f.For != "", &limits, f.For},
	} {
		if part.given {
			*part.list = append(*part.list, part.text)
		}
	}
	state := "ended"
	if f.Active {
		state = "active"
	}
	return []any{f.ID, f.API, f.Topic, f.ClientID, strings.Join(effects, ", then "), strings.Join(limits, " or "), f.Hits, state}
}

func faultCommands() []*cobra.Command {
	return []*cobra.Command{
		addFaultCommand(),
		listing("faults", "List the fault rules and their hits", "There are no fault rules.",
			[]any{"ID", "API", "TOPIC", "CLIENT", "EFFECT", "LIMIT", "HITS", "STATE"}, faultStatus.row),
		waitFaultCommand(),
		control(&cobra.Command{
			Use: "remove-fault ID", Short: "Remove a fault rule", Example: "  klamm dev remove-fault 1", Args: cobra.ExactArgs(1),
		}, numbered("id"), says("Removed fault $1.")),
		control(&cobra.Command{
			Use: "clear-faults", Short: "Remove all fault rules", Example: "  klamm dev clear-faults", Args: cobra.NoArgs,
		}, named(), says("Removed all faults.")),
	}
}

func addFaultCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add-fault", Short: "Make the requests that match a rule fail", Args: cobra.NoArgs,
		Long: `Make the requests that match a rule fail.

A request must match each of --api, --topic and --client-id that is given. Choose
one of --error, --drop and --lose-ack; --delay may come first, or alone. Without
--count or --for, the rule lasts until it is removed.`,
		Example: `  klamm dev add-fault --lose-ack --topic orders --count 1
  klamm dev add-fault --api Produce --error NOT_ENOUGH_REPLICAS --for 5s
  klamm dev add-fault --api Fetch --client-id billing --delay 500ms`,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	body := devBody{
		"api":       flags.String("api", "", "hit only the API with this `NAME` or number"),
		"topic":     flags.String("topic", "", "hit only requests about `TOPIC`"),
		"client_id": flags.String("client-id", "", "hit only the client with this `ID`"),
		"error":     flags.String("error", "", "answer with the error of this `NAME` or number"),
		"drop":      flags.Bool("drop", false, "close the connection in place of serving"),
		"lose_ack":  flags.Bool("lose-ack", false, "serve, and close the connection in place of answering"),
		"delay":     flags.String("delay", "", "wait for `DURATION` first"),
		"count":     flags.Int("count", 0, "end the rule after `N` hits"),
		"for":       flags.String("for", "", "end the rule after `DURATION`"),
	}
	return control(cmd, func([]string) (devBody, error) {
		maps.DeleteFunc(body, func(field string, _ any) bool { return !flags.Changed(strings.ReplaceAll(field, "_", "-")) })
		return body, nil
	}, func(p *cli.Page, _ []string, f faultStatus) {
		p.Line("Added fault %d.", f.ID)
	})
}

func waitFaultCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait-fault ID", Short: "Wait until a fault rule has hit", Args: cobra.ExactArgs(1),
		Example: "  klamm dev wait-fault 1\n  klamm dev wait-fault 1 --hits 3 --timeout 10s",
	}
	hits, timeout := cmd.Flags().Int("hits", 0, "wait for `N` hits (default the rule's count, or 1)"), timeoutFlag(cmd)
	return control(cmd, func(args []string) (devBody, error) {
		body, err := numbered("id")(args)
		if err == nil {
			body["hits"], body["timeout"] = *hits, timeout.String()
		}
		return body, err
	}, func(p *cli.Page, _ []string, f faultStatus) {
		p.Line("Fault %d has hit %s.", f.ID, cli.Count(f.Hits, "request"))
	})
}
