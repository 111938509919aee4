package admin

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

type creation struct {
	partitions  int32
	replicas    int16
	settings    []string
	ifNotExists bool
}

type createdTopic struct {
	topicSummary
	Created bool `json:"created"`
}

func topicCreate() *cobra.Command {
	var c creation
	cmd := &cobra.Command{
		Use: "create TOPIC...", Short: "Create topics",
		Example: `  klamm topic create orders --partitions 3
  klamm topic create prices -r 3 -c cleanup.policy=compact --if-not-exists`,
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: cli.Connected(c.run),
	}
	cmd.Flags().Int32VarP(&c.partitions, "partitions", "p", 0, "make `N` partitions (default: the broker's)")
	cmd.Flags().Int16VarP(&c.replicas, "replication-factor", "r", 0, "keep `N` replicas of each (default: the broker's)")
	cmd.Flags().StringArrayVarP(&c.settings, "config", "c", nil, "set `key=value`; may be repeated")
	cmd.Flags().BoolVar(&c.ifNotExists, "if-not-exists", false, "leave a topic that exists as it is")
	return cmd
}

func (c *creation) run(s *cli.Session, names []string) error {
	pairs, err := cli.Pairs(c.settings)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	settings := map[string]*string{}
	for key, value := range pairs {
		settings[key] = &value
	}
	if !s.Cmd.Flags().Changed("partitions") {
		c.partitions = -1
	}
	if !s.Cmd.Flags().Changed("replication-factor") {
		c.replicas = -1
	}
	answers, err := s.Admin.CreateTopics(s.Ctx, c.partitions, c.replicas, settings, distinct(names)...)
	var done []createdTopic
	for _, name := range sortedKeys(answers) {
		a := answers[name]
		if a.Err == nil || c.ifNotExists && errors.Is(a.Err, kerr.TopicAlreadyExists) {
			summary := topicSummary{name, int(a.NumPartitions), int(a.ReplicationFactor)}
			done = append(done, createdTopic{awaitPartitions(s, summary), a.Err == nil})
		} else {
			err = errors.Join(err, client.AboutTopic(name, client.Refusal(a.Err, a.ErrMessage)))
		}
	}
	return showSome(s, done, err, func(p *cli.Page) {
		for _, t := range done {
			verb := map[bool]string{true: "Created topic %q", false: "Topic %q exists already,"}[t.Created]
			p.Line(verb+" with %s and %s.", t.Name, cli.Count(t.Partitions, "partition"), cli.Count(t.Replicas, "replica"))
		}
	})
}

// awaitPartitions returns the topic as it is once it has at least the expected partitions.
func awaitPartitions(s *cli.Session, expected topicSummary) topicSummary {
	s.Settle(func(ctx context.Context) bool {
		topics, err := client.Topics(ctx, s.Client, expected.Name)
		partitions := topics[expected.Name].Partitions
		if len(partitions) < max(1, expected.Partitions) {
			return errors.Is(err, kerr.TopicAuthorizationFailed)
		}
		expected.Partitions, expected.Replicas = len(partitions), len(partitions[0].Replicas)
		return true
	})
	return expected
}

func topicAddPartitions() *cobra.Command {
	var count, total int32
	cmd := &cobra.Command{
		Use: "add-partitions TOPIC", Short: "Give a topic more partitions",
		Long:    "Give a topic more partitions. Keys then go to other partitions than before, and\npartitions cannot be removed.",
		Example: "  klamm topic add-partitions orders --count 3\n  klamm topic add-partitions orders --total 12 --yes",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cli.Complete(cli.TopicNames),
		RunE: cli.Connected(func(s *cli.Session, names []string) error {
			topics, err := client.Topics(s.Ctx, s.Client, names...)
			if err != nil {
				return err
			}
			name, now := names[0], len(topics[names[0]].Partitions)
			wanted := now + int(count)
			if s.Cmd.Flags().Changed("total") {
				wanted = int(total)
			}
			if wanted <= now || wanted > math.MaxInt32 {
				return fmt.Errorf("topic %q cannot go from %d to %d partitions; they can only be added", name, now, wanted)
			}
			if err := cli.Confirm(s.Cmd, "grow topic %q from %d to %d partitions for good, which sends keys to other partitions", name, now, wanted); err != nil {
				return err
			}
			answers, err := s.Admin.UpdatePartitions(s.Ctx, wanted, name)
			if err := errors.Join(err, client.Refusal(answers[name].Err, answers[name].ErrMessage)); err != nil {
				return client.AboutTopic(name, err)
			}
			grown := awaitPartitions(s, topicSummary{Name: name, Partitions: wanted})
			return cli.Show(s.Cmd, grown, func(p *cli.Page) { p.Line("Topic %q now has %d partitions.", name, wanted) })
		}),
	}
	cmd.Flags().Int32VarP(&count, "count", "n", 0, "add `N` partitions")
	cmd.Flags().Int32Var(&total, "total", 0, "add partitions until there are `N`")
	cmd.MarkFlagsOneRequired("count", "total")
	cmd.MarkFlagsMutuallyExclusive("count", "total")
	return cli.YesFlag(cmd)
}

func topicDelete() *cobra.Command {
	var ifExists bool
	cmd := &cobra.Command{
		Use: "delete TOPIC...", Aliases: []string{"rm"}, Short: "Delete topics with all their records",
		Example: "  klamm topic delete orders\n  klamm topic delete a b --if-exists --yes",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(cli.TopicNames),
		RunE: cli.Connected(func(s *cli.Session, names []string) error {
			topics, err := client.Topics(s.Ctx, s.Client, distinct(names)...)
			if ifExists && topics != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
				err = nil
			}
			if err != nil || len(topics) == 0 {
				return showDeleted(s, "topic", nil, err)
			}
			if err := cli.Confirm(s.Cmd, "delete %s with all records", named("topic", topics.Names())); err != nil {
				return err
			}
			answers, err := s.Admin.DeleteTopics(s.Ctx, topics.Names()...)
			var deleted []string
			for _, name := range sortedKeys(answers) {
				if a := answers[name]; a.Err != nil {
					err = errors.Join(err, client.AboutTopic(name, client.Refusal(a.Err, a.ErrMessage)))
				} else {
					deleted = append(deleted, name)
				}
			}
			s.Settle(func(ctx context.Context) bool {
				left, _ := client.Topics(ctx, s.Client, deleted...)
				// A client may have made one anew.
				return !slices.ContainsFunc(deleted, func(name string) bool { return left.Has(name) && left[name].ID == topics[name].ID })
			})
			return showDeleted(s, "topic", deleted, err)
		}),
	}
	cmd.Flags().BoolVar(&ifExists, "if-exists", false, "pass over topics that do not exist")
	return cli.YesFlag(cmd)
}

type trimming struct {
	before     cli.Position
	partitions []int32
	dryRun     bool
}

// offsetChange is a row of a plan to trim a topic or to reset a group.
type offsetChange struct {
	client.Partition
	From *int64 `json:"from"`
	To   int64  `json:"to"`
	End  int64  `json:"end"`
}

func topicTrim() *cobra.Command {
	var t trimming
	cmd := &cobra.Command{
		Use: "trim TOPIC --before POSITION", Short: "Delete a topic's oldest records",
		Long: "Delete the records before a position in each partition.\n\n" + cli.PositionHelp,
		Example: `  klamm topic trim orders --before 7d
  klamm topic trim orders --before 1000 --partition 0 --dry-run
  klamm topic trim orders --before end --yes`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cli.Complete(cli.TopicNames),
		RunE: cli.Connected(t.run),
	}
	cmd.Flags().Var(&t.before, "before", "delete the records before `POSITION`")
	cmd.Flags().Int32SliceVarP(&t.partitions, "partition", "p", nil, "trim only the partitions `N,...`")
	cmd.Flags().BoolVar(&t.dryRun, "dry-run", false, "show the plan, and change nothing")
	cobra.CheckErr(cmd.MarkFlagRequired("before"))
	return cli.YesFlag(cmd)
}

func (t *trimming) run(s *cli.Session, names []string) error {
	topics, err := s.Select(names, t.partitions)
	if err != nil {
		return err
	}
	spans, err := s.Locate(t.before, topics)
	if err != nil {
		return err
	}
	var plan []offsetChange
	var offsets kadm.Offsets
	var count int64
	for _, p := range cli.Partitions(topics) {
		span := spans[p]
		if span.At > span.End {
			return client.Advise(fmt.Errorf("%s ends at offset %d, before %d", p, span.End, span.At), "Pick partitions with --partition, or delete all with --before end.")
		}
		plan = append(plan, offsetChange{p, &span.Start, max(span.Start, span.At), span.End})
		if span.At > span.Start {
			offsets.AddOffset(p.Topic, p.Number, span.At, -1)
			count += span.At - span.Start
		}
	}
	return carryOut(s, plan, t.dryRun, "START", func() error {
		if count == 0 {
			return nil
		}
		if err := cli.Confirm(s.Cmd, "delete up to %s of topic %q", cli.Count(count, "record"), names[0]); err != nil {
			return err
		}
		answers, err := s.Admin.DeleteRecords(s.Ctx, offsets)
		for _, a := range answers.Sorted() {
			err = errors.Join(err, client.About("partition", client.Partition{Topic: a.Topic, Number: a.Partition}.String(), a.Err))
		}
		if errors.Is(err, kerr.PolicyViolation) {
			return client.Advise(err, "Only a topic with delete in its cleanup.policy can be trimmed.")
		}
		return err
	})
}

// carryOut shows a plan of offsets and applies it. JSON comes last, so that it tells what was done.
func carryOut(s *cli.Session, plan []offsetChange, dryRun bool, what string, apply func() error) error {
	if !cli.WantsJSON(s.Cmd) {
		err := showTable(s, plan, nil, "", []any{"TOPIC", "PARTITION", what, "NEW-" + what, "END"},
			func(c offsetChange) []any { return []any{c.Topic, c.Number, c.From, c.To, c.End} })
		if err != nil {
			return err
		}
	}
	outcome := dryRunNote
	if !dryRun {
		if err := apply(); err != nil {
			return err
		}
		outcome = "Done."
	}
	return cli.Show(s.Cmd, plan, func(p *cli.Page) { p.Line("%s", outcome) })
}

const dryRunNote = "This was a dry run: nothing was changed."
