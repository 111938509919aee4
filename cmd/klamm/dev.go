package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

func devCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Control a broker for tests: faults, crashes, reset and waits",
		Long: `Control a broker that was started with "klamm serve --dev".

Each command is also a route, /api/dev/COMMAND, and --json prints its answer.
/api/dev/openapi.json describes them.

If the broker asks for a login, give --user, with the password in KLAMM_PASSWORD
or at the prompt, or put a bearer token in KLAMM_TOKEN.`,
		Example: `  klamm dev add-fault --lose-ack --topic orders --count 1
  klamm dev crash-broker 2
  klamm dev wait-no-lag billing
  klamm dev reset --yes`,
	}
	flags := cli.JSONFlag(cmd).PersistentFlags()
	flags.String("url", "", "the broker's HTTP `ADDRESS` (default $KLAMM_URL, or http://"+defaultHTTP+")")
	flags.String("user", "", "log in as the Kafka user `NAME`")
	flags.String("ca-file", "", "trust the certificates of a PEM `FILE` for https")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Faults in requests:", faultCommands()}, {"Brokers:", brokerCommands()}, {"Reset and snapshots:", stateCommands()},
		{"Now, and until:", nowCommands()},
	} {
		cmd.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, member := range group.commands {
			member.GroupID = group.title
			cmd.AddCommand(member)
		}
	}
	return cmd
}

// A devBody is the JSON object of a request.
type devBody map[string]any

// control makes a command that posts to the route of its name. body may ask first.
func control[Answer any](cmd *cobra.Command, body func(args []string) (devBody, error), show func(*cli.Page, []string, Answer)) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := body(args)
		if err != nil {
			return err
		}
		raw, err := callControl(cmd, request)
		if err != nil {
			return err
		}
		var answer Answer
		if err := json.Unmarshal(raw, &answer); err != nil {
			return fmt.Errorf("reading the broker's answer: %w", err)
		}
		return cli.Show(cmd, raw, func(p *cli.Page) { show(p, args, answer) })
	}
	return cmd
}

// listing makes a command that gets a list, and shows a row for each item.
func listing[Item any](name, short, none string, header []any, row func(Item) []any) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: "  klamm dev " + name + "\n  klamm dev " + name + " --json", Args: cobra.NoArgs}
	return control(cmd, func([]string) (devBody, error) { return nil, nil }, func(p *cli.Page, _ []string, items []Item) {
		if len(items) == 0 {
			p.Line("%s", none)
			return
		}
		p.Row(header...)
		for _, item := range items {
			p.Row(row(item)...)
		}
	})
}

// says shows a sentence, in which $1 and $2 stand for the arguments.
func says(sentence string) func(*cli.Page, []string, struct{}) {
	return func(p *cli.Page, args []string, _ struct{}) {
		args = append(args, "", "")
		p.Line("%s", strings.NewReplacer("$1", args[0], "$2", args[1]).Replace(sentence))
	}
}

// named gives each argument the name of its field.
func named(fields ...string) func([]string) (devBody, error) {
	return func(args []string) (devBody, error) {
		body := devBody{}
		for i, arg := range args {
			if arg == "" { // An unset variable must not stand for all topics.
				return nil, fmt.Errorf("the %s is empty", fields[i])
			}
			body[fields[i]] = arg
		}
		return body, nil
	}
}

// numbered is named for one argument that is a number.
func numbered(field string) func([]string) (devBody, error) {
	return func(args []string) (devBody, error) {
		n, err := strconv.ParseInt(args[0], 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the %s must be a number, not %q", field, args[0])
		}
		return devBody{field: n}, nil
	}
}

func brokerCommands() []*cobra.Command {
	onBroker := func(name, short, done string) *cobra.Command {
		cmd := &cobra.Command{Use: name + " ID", Short: short, Example: "  klamm dev " + name + " 1", Args: cobra.ExactArgs(1)}
		return control(cmd, numbered("broker"), says(done))
	}
	type broker struct {
		ID             int32
		Address, State string
	}
	return []*cobra.Command{
		listing("brokers", "List the brokers and their states", "There are no brokers.", []any{"ID", "ADDRESS", "STATE"},
			func(b broker) []any { return []any{b.ID, b.Address, b.State} }),
		onBroker("stop-broker", "Stop a broker cleanly", "Broker $1 has stopped."),
		onBroker("crash-broker", "End a broker without warning", "Broker $1 has crashed."),
		onBroker("restart-broker", "Start a broker again, on the same ports and data", "Broker $1 is running."),
		onBroker("cut-off-broker", "Cut a broker off from the others", "Broker $1 is cut off."),
		onBroker("heal-broker", "End a broker's cut-off", "Broker $1 is connected again."),
		moveLeaderCommand(),
	}
}

func moveLeaderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "move-leader TOPIC PARTITION", Short: "Make another broker a partition's leader", Args: cobra.ExactArgs(2),
		Example: "  klamm dev move-leader orders 0\n  klamm dev move-leader orders 0 --to 3",
	}
	to := cmd.Flags().Int32("to", 0, "the broker's `ID` (default another broker, an in-sync replica if there is one)")
	return control(cmd, func(args []string) (devBody, error) {
		body, err := numbered("partition")(args[1:])
		if err != nil {
			return nil, err
		}
		if body["topic"] = args[0]; cmd.Flags().Changed("to") {
			body["to"] = *to
		}
		return body, nil
	}, func(p *cli.Page, args []string, moved struct{ Leader int32 }) {
		p.Line("Broker %d leads partition %s of %s.", moved.Leader, args[1], args[0])
	})
}

func stateCommands() []*cobra.Command {
	destructive := func(use, short, example, action, done string) *cobra.Command {
		cmd := cli.YesFlag(&cobra.Command{Use: use, Short: short, Example: "  klamm dev " + example, Args: cobra.ExactArgs(strings.Count(use, " "))})
		return control(cmd, func(args []string) (devBody, error) {
			if err := cli.Confirm(cmd, "%s", strings.ReplaceAll(action, "$1", strings.Join(args, ""))); err != nil {
				return nil, err
			}
			return named("name")(args)
		}, says(done))
	}
	type snapshot struct {
		Name    string
		Created time.Time
		Bytes   int64
	}
	return []*cobra.Command{
		destructive("reset", "Return to the seeded state, with every broker running and no faults", "reset --yes",
			"discard all but the seed", "The cluster is in its seeded state."),
		control(&cobra.Command{
			Use: "snapshot NAME", Short: "Save topics, records, offsets, configs and ACLs under a name",
			Example: "  klamm dev snapshot loaded", Args: cobra.ExactArgs(1),
		}, named("name"), says("Saved the snapshot $1.")),
		destructive("restore NAME", "Return to a snapshot", "restore loaded --yes",
			"replace all data with the snapshot $1", "Restored the snapshot $1."),
		destructive("delete-snapshot NAME", "Delete a snapshot", "delete-snapshot loaded --yes",
			"delete the snapshot $1", "Deleted the snapshot $1."),
		listing("snapshots", "List the snapshots", "There are no snapshots.", []any{"NAME", "CREATED", "SIZE"},
			func(s snapshot) []any {
				return []any{s.Name, s.Created.Local().Format(time.DateTime), cli.Size(s.Bytes)}
			}),
	}
}

func nowCommands() []*cobra.Command {
	onTopics := func(name, short, done string) *cobra.Command {
		cmd := &cobra.Command{Use: name + " [TOPIC]", Short: short, Example: "  klamm dev " + name + " orders\n  klamm dev " + name, Args: cobra.MaximumNArgs(1)}
		return control(cmd, named("topic"), func(p *cli.Page, args []string, _ struct{}) {
			p.Line(done, cmp.Or(strings.Join(args, ""), "all topics"))
		})
	}
	return []*cobra.Command{
		control(&cobra.Command{
			Use: "rebalance GROUP", Short: "Make a group rebalance", Example: "  klamm dev rebalance billing", Args: cobra.ExactArgs(1),
		}, named("group"), says("Group $1 was told to rebalance.")),
		onTopics("compact", "Compact one topic, or all, now", "Compacted %s."),
		onTopics("apply-retention", "Delete now what is past its retention", "Applied retention to %s."),
		control(&cobra.Command{
			Use: "expire-member GROUP MEMBER", Short: "End a member's session now; name its member id, group.instance.id or client.id",
			Example: "  klamm dev expire-member billing worker-1", Args: cobra.ExactArgs(2),
		}, named("group", "member"), says("$2 is out of group $1.")),
		control(&cobra.Command{
			Use: "expire-transaction TRANSACTIONAL-ID", Short: "Let an open transaction time out now",
			Example: "  klamm dev expire-transaction payments-0", Args: cobra.ExactArgs(1),
		}, named("transactional_id"), says("The transaction of $1 is aborted.")),
		waitStableCommand(), waitNoLagCommand(),
	}
}

func timeoutFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("timeout", time.Minute, "fail after `DURATION`, which is at most 5m")
}

func waitStableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait-stable GROUP", Short: "Wait until a group is stable", Args: cobra.ExactArgs(1),
		Example: "  klamm dev wait-stable billing\n  klamm dev wait-stable billing --members 3 --timeout 10s",
	}
	members, timeout := cmd.Flags().Int("members", 0, "wait for exactly `N` members (default at least one)"), timeoutFlag(cmd)
	return control(cmd, func(args []string) (devBody, error) {
		return devBody{"group": args[0], "members": *members, "timeout": timeout.String()}, nil
	}, says("Group $1 is stable."))
}

func waitNoLagCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait-no-lag GROUP [TOPIC]...", Short: "Wait until a group has committed all that it can read", Args: cobra.MinimumNArgs(1),
		Example: "  klamm dev wait-no-lag billing\n  klamm dev wait-no-lag billing orders --timeout 10s",
	}
	timeout := timeoutFlag(cmd)
	return control(cmd, func(args []string) (devBody, error) {
		return devBody{"group": args[0], "topics": args[1:], "timeout": timeout.String()}, nil
	}, says("Group $1 has no lag."))
}
