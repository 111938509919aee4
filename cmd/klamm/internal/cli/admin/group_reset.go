package admin

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

type resetting struct {
	to         cli.Position
	shift      int32
	topics     []string
	partitions []int32
	dryRun     bool
}

func groupReset() *cobra.Command {
	var r resetting
	cmd := &cobra.Command{
		Use: "reset GROUP", Aliases: []string{"seek"}, Short: "Move a group's offsets",
		Long: `Move the offsets of a group that has no members. They stay within what each
partition holds. With --topic, the group need not exist yet.

` + cli.PositionHelp,
		Example: `  klamm group reset billing --to start --dry-run
  klamm group reset billing --to 2h --topic orders
  klamm group reset billing --shift 1 --topic orders --partition 2 --yes`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cli.Complete(cli.GroupNames),
		RunE: cli.Connected(r.run),
	}
	flags := cmd.Flags()
	flags.Var(&r.to, "to", "move to `POSITION`")
	flags.Int32Var(&r.shift, "shift", 0, "move `N` records on, or back if it is negative")
	flags.StringSliceVarP(&r.topics, "topic", "t", nil, "move in the topics `NAME,...` (default: those that the group has offsets in)")
	flags.Int32SliceVarP(&r.partitions, "partition", "p", nil, "move only in the partitions `N,...`")
	flags.BoolVar(&r.dryRun, "dry-run", false, "show the plan, and change nothing")
	cmd.MarkFlagsOneRequired("to", "shift")
	cmd.MarkFlagsMutuallyExclusive("to", "shift")
	cli.CompleteFlag(cmd, "topic", cli.Complete(cli.TopicNames))
	cli.CompleteFlag(cmd, "to", cli.Choices("start", "end"))
	return cli.YesFlag(cmd)
}

func (r *resetting) run(s *cli.Session, names []string) error {
	g := client.Group{GroupSummary: client.GroupSummary{Name: names[0]}}
	switch found, err := client.DescribeGroups(s.Ctx, s.Client, g.Name); {
	case err == nil:
		g = found[0]
	case errors.Is(err, kerr.GroupIDNotFound) && len(r.topics) > 0 && g.Name != "":
		cli.Note(s.Cmd, "Group %q does not exist yet.", g.Name)
	default:
		return err
	}
	if len(g.Members) > 0 && !r.dryRun {
		return client.About("group", g.Name, client.Refusal(kerr.NonEmptyGroup, "it has "+cli.Count(len(g.Members), "member")))
	}
	plan, err := r.plan(s, g)
	if err != nil {
		return err
	}
	return carryOut(s, plan, r.dryRun, "OFFSET", func() error {
		if err := cli.Confirm(s.Cmd, "move group %q in %s", g.Name, cli.Count(len(plan), "partition")); err != nil {
			return err
		}
		return client.About("group", g.Name, storeOffsets(s, g, plan))
	})
}

func (r *resetting) plan(s *cli.Session, g client.Group) (plan []offsetChange, err error) {
	names, current := r.topics, map[client.Partition]*int64{}
	for _, p := range g.Partitions {
		if current[p.Partition] = p.Offset; len(r.topics) == 0 {
			names = append(names, p.Topic)
		}
	}
	if len(names) == 0 {
		return nil, client.Advise(fmt.Errorf("group %q has no offsets", g.Name), "Name a topic with --topic.")
	}
	topics, err := s.Select(distinct(names), r.partitions)
	if err != nil {
		return nil, err
	}
	spans, err := s.Locate(r.to, topics)
	if err != nil {
		return nil, err
	}
	for _, p := range cli.Partitions(topics) {
		span := spans[p]
		if s.Cmd.Flags().Changed("shift") {
			if current[p] == nil {
				continue
			}
			span.At = *current[p] + int64(r.shift)
		}
		plan = append(plan, offsetChange{p, current[p], min(max(span.At, span.Start), span.End), span.End})
	}
	if len(plan) == 0 {
		return nil, client.Advise(fmt.Errorf("group %q has no offset there to shift", g.Name), "Set one with --to.")
	}
	return plan, nil
}

func storeOffsets(s *cli.Session, g client.Group, plan []offsetChange) error {
	var offsets kadm.Offsets
	for _, change := range plan {
		offsets.AddOffset(change.Topic, change.Number, change.To, -1)
	}
	if g.Type == client.ShareGroup {
		answers, err := s.Admin.AlterShareGroupOffsets(s.Ctx, g.Name, offsets)
		return cmp.Or(err, answers.Error())
	}
	s.AwaitCoordinators(s.Admin.FindGroupCoordinators, g.Name)
	answers, err := s.Admin.CommitOffsets(s.Ctx, g.Name, offsets)
	return cmp.Or(err, answers.Error())
}
