package admin

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

func groupCommand() *cobra.Command {
	cmd := cli.Family("group", "List groups, show their lag, reset their offsets and delete them",
		groupList(), groupDescribe(), groupReset(), groupDelete())
	cmd.Aliases = []string{"groups"}
	return cmd
}

func groupList() *cobra.Command {
	type listed struct {
		client.GroupSummary
		Members int    `json:"members"`
		Lag     *int64 `json:"lag"`
	}
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List groups of every type, with their lag", Args: cobra.NoArgs,
		Example: "  klamm group list",
		RunE: cli.Connected(func(s *cli.Session, _ []string) error {
			groups, err := client.DescribeGroups(s.Ctx, s.Client)
			rows := make([]listed, len(groups))
			for i, g := range groups {
				rows[i] = listed{g.GroupSummary, len(g.Members), g.Lag}
			}
			return showTable(s, rows, err, "There are no groups.", []any{"GROUP", "TYPE", "STATE", "MEMBERS", "LAG"},
				func(g listed) []any { return []any{g.Name, g.Type, g.State, g.Members, g.Lag} })
		}),
	}
}

func groupDescribe() *cobra.Command {
	return &cobra.Command{
		Use: "describe GROUP...", Aliases: []string{"lag"}, Short: "Show a group's members, and its lag in each partition",
		Example: "  klamm group describe billing\n  klamm group describe billing --json | jq '.[0].lag'",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(cli.GroupNames),
		RunE: cli.Connected(func(s *cli.Session, names []string) error {
			groups, err := client.DescribeGroups(s.Ctx, s.Client, distinct(names)...)
			return showSome(s, groups, err, func(p *cli.Page) {
				for i, g := range groups {
					if i > 0 {
						p.Line("")
					}
					describeGroup(p, g)
				}
			})
		}),
	}
}

// describeGroup numbers the members, since their ids are too long for each row.
func describeGroup(p *cli.Page, g client.Group) {
	p.Row("Group:", g.Name)
	p.Row("Type:", g.Type)
	p.Row("State:", g.State)
	p.Row("Assignor:", g.Assignor)
	p.Row("Coordinator:", g.Coordinator)
	p.Row("Lag:", g.Lag)
	numbers := map[string]int32{}
	for i, m := range g.Members {
		if i == 0 {
			p.Line("")
			p.Row("MEMBER", "CLIENT", "HOST", "PARTITIONS", "INSTANCE", "ID")
		}
		instance := ""
		if m.InstanceID != nil {
			instance = *m.InstanceID
		}
		numbers[m.ID] = int32(i + 1)
		p.Row(i+1, m.ClientID, m.Host, len(m.Partitions), instance, m.ID)
	}
	for i, lag := range g.Partitions {
		if i == 0 {
			p.Line("")
			p.Row("TOPIC", "PARTITION", "OFFSET", "END", "LAG", "MEMBER")
		}
		var members []int32
		for _, id := range lag.Members {
			members = append(members, numbers[id])
		}
		slices.Sort(members)
		p.Row(lag.Topic, lag.Number, lag.Offset, lag.End, lag.Lag, members)
	}
}

func groupDelete() *cobra.Command {
	return cli.YesFlag(&cobra.Command{
		Use: "delete GROUP...", Aliases: []string{"rm"}, Short: "Delete groups that have no members, with their offsets",
		Example: "  klamm group delete billing",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(cli.GroupNames),
		RunE: cli.Connected(func(s *cli.Session, names []string) error {
			names = distinct(names)
			if _, err := client.FindGroups(s.Ctx, s.Client, names...); err != nil {
				return err
			}
			if err := cli.Confirm(s.Cmd, "delete %s with all offsets", named("group", names)); err != nil {
				return err
			}
			answers, err := s.Admin.DeleteGroups(s.Ctx, names...)
			var deleted []string
			for _, a := range answers.Sorted() {
				if err = errors.Join(err, client.About("group", a.Group, client.Refusal(a.Err, a.ErrMessage))); a.Err == nil {
					deleted = append(deleted, a.Group)
				}
			}
			return showDeleted(s, "group", deleted, err)
		}),
	})
}
