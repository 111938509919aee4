package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli/placement"
	"github.com/klamm-broker/klamm/internal/client"
)

const movingHelp = `

It shows the plan, asks, and follows the moves to their end. Ctrl-C leaves them
running; "klamm cluster moves" lists or cancels them.`

func clusterRebalance() *cobra.Command {
	return withPlan(&cobra.Command{
		Use: "rebalance [TOPIC]...", Short: "Spread replicas and leaders evenly over brokers and racks",
		Long: `Spread each partition over the racks, and even out the brokers' numbers of
replicas and leaders, with few moves. With topics, count and move only theirs.` + movingHelp,
		Example:           "  klamm cluster rebalance --dry-run\n  klamm cluster rebalance orders --yes",
		ValidArgsFunction: cli.Complete(cli.TopicNames),
	}, func(s *cli.Session, names []string) (plan, error) {
		l, err := readLayout(s, distinct(names))
		if err != nil {
			return plan{}, err
		}
		for _, b := range l.brokers {
			if !b.Up && b.Replicas > 0 {
				return plan{}, client.Advise(fmt.Errorf("broker %d is down", b.ID), "Start it, or move its replicas away with `klamm cluster drain %d`.", b.ID)
			}
		}
		return l.plan(placement.Rebalance(l.targets(), l.partitions))
	})
}

func clusterDrain() *cobra.Command {
	return withPlan(&cobra.Command{
		Use: "drain BROKER...", Short: "Move all replicas off brokers, so that they can be removed",
		Long: `Move all replicas off brokers, running or not, and no others. Each goes to the
emptiest broker that keeps its partition spread over the racks. A drained broker
still gets new partitions until it is stopped.` + movingHelp,
		Example: "  klamm cluster drain 3 --dry-run\n  klamm cluster drain 3 4 --yes",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(brokerNames),
	}, func(s *cli.Session, args []string) (plan, error) {
		l, err := readLayout(s, nil)
		if err != nil {
			return plan{}, err
		}
		var drained []int32
		for _, arg := range args {
			i := slices.IndexFunc(l.brokers, func(b client.Broker) bool { return strconv.Itoa(int(b.ID)) == arg })
			if i < 0 {
				return plan{}, client.Advise(fmt.Errorf("no broker has the id %q", arg), "`klamm cluster health` lists them.")
			}
			drained = append(drained, l.brokers[i].ID)
		}
		placed, err := placement.Drain(l.targets(), l.partitions, drained)
		if err != nil {
			return plan{}, client.Advise(err, "Start another broker first.")
		}
		return l.plan(placed)
	})
}

func brokerNames(ctx context.Context, cl *kgo.Client) (names []string) {
	brokers, _, _ := client.Brokers(ctx, cl, nil)
	for _, b := range brokers {
		names = append(names, strconv.Itoa(int(b.ID)))
	}
	return names
}

// layout is where replicas are now.
type layout struct {
	topics     kadm.TopicDetails
	brokers    []client.Broker
	partitions []placement.Partition
}

func readLayout(s *cli.Session, names []string) (l layout, err error) {
	moving, err := client.Reassignments(s.Ctx, s.Client)
	if err != nil {
		return l, err
	}
	if len(moving) > 0 {
		return l, client.Advise(fmt.Errorf("wait until the move of %s has ended", cli.Count(len(moving), "partition")), seeMoves)
	}
	if l.topics, err = client.Topics(s.Ctx, s.Client, names...); err != nil {
		return l, err
	}
	sizes := client.SizesOf(s.Ctx, s.Client, l.topics.TopicsSet())
	for _, name := range cli.Partitions(l.topics) {
		p := l.topics[name.Topic].Partitions[name.Number]
		l.partitions = append(l.partitions, placement.Partition{Partition: name, Replicas: p.Replicas, Bytes: sizes[p.Leader][name]})
	}
	l.brokers, _, err = client.Brokers(s.Ctx, s.Client, l.topics)
	return l, err
}

func (l layout) targets() (brokers []placement.Broker) {
	for _, b := range l.brokers {
		brokers = append(brokers, placement.Broker{ID: b.ID, Rack: b.Rack, Up: b.Up})
	}
	return brokers
}

type plan struct {
	Moves   []move       `json:"moves"`
	Brokers []brokerLoad `json:"brokers"`
	Copies  int          `json:"copies"` // new replicas
	Bytes   int64        `json:"bytes"`
}

type move struct {
	client.Partition
	From  []int32 `json:"from"`
	To    []int32 `json:"to"`
	Bytes int64   `json:"bytes"` // of one replica
}

func (m move) added() []int32 {
	return slices.DeleteFunc(slices.Clone(m.To), func(id int32) bool { return slices.Contains(m.From, id) })
}

type brokerLoad struct {
	client.Broker
	NewLeaders  int `json:"new_leaders"`
	NewReplicas int `json:"new_replicas"`
}

// plan compares the layout with the replicas that each of its partitions is to have.
func (l layout) plan(placed [][]int32) (plan, error) {
	p, leaders, replicas := plan{Moves: []move{}}, map[int32]int{}, map[int32]int{}
	for i, now := range l.partitions {
		leader := l.topics[now.Topic].Partitions[now.Number].Leader
		if m := (move{now.Partition, now.Replicas, placed[i], now.Bytes}); !slices.Equal(m.From, m.To) {
			if leader < 0 {
				return p, client.Advise(fmt.Errorf("%s has no leader to copy from", now.Partition), "Start one of the brokers %s first.", cli.List(now.Replicas))
			}
			leader = m.To[0]
			p.Moves, p.Copies, p.Bytes = append(p.Moves, m), p.Copies+len(m.added()), p.Bytes+m.Bytes*int64(len(m.added()))
		}
		leaders[leader]++
		for _, id := range placed[i] {
			replicas[id]++
		}
	}
	for _, b := range l.brokers {
		p.Brokers = append(p.Brokers, brokerLoad{b, leaders[b.ID], replicas[b.ID]})
	}
	return p, nil
}

func (p plan) describe(page *cli.Page) {
	page.Row("TOPIC", "PARTITION", "REPLICAS", "NEW-REPLICAS", "TO-COPY")
	for _, m := range p.Moves {
		size := ""
		if copies := len(m.added()); copies > 0 {
			size = cli.Size(m.Bytes * int64(copies))
		}
		page.Row(m.Topic, m.Number, m.From, m.To, size)
	}
	page.Line("")
	page.Row("BROKER", "RACK", "REPLICAS", "LEADERS")
	for _, b := range p.Brokers {
		page.Row(b.ID, b.Rack, fmt.Sprintf("%d -> %d", b.Replicas, b.NewReplicas), fmt.Sprintf("%d -> %d", b.Leaders, b.NewLeaders))
	}
	page.Line("")
}

// withPlan has cmd show and carry out a plan.
func withPlan(cmd *cobra.Command, makePlan func(*cli.Session, []string) (plan, error)) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	cmd.RunE = cli.Connected(func(s *cli.Session, args []string) error {
		p, err := makePlan(s, args)
		if err != nil {
			return err
		}
		if len(p.Moves) == 0 {
			return cli.Show(cmd, p, func(page *cli.Page) { page.Line("Nothing needs to move.") })
		}
		if !cli.WantsJSON(cmd) {
			if err := cli.Write(cmd.OutOrStdout(), p.describe); err != nil {
				return err
			}
		}
		work := fmt.Sprintf("%s, copying %s (%s)", cli.Count(len(p.Moves), "partition"), cli.Count(p.Copies, "replica"), cli.Size(p.Bytes))
		if *dryRun {
			return cli.Show(cmd, p, func(page *cli.Page) { page.Line("The plan changes %s. %s", work, dryRunNote) })
		}
		if err := cli.Confirm(cmd, "change %s", work); err != nil {
			return err
		}
		if err := p.execute(s); err != nil {
			return err
		}
		return cli.Show(cmd, p, func(page *cli.Page) { page.Line("Changed %s.", work) })
	})
	return cli.YesFlag(cmd)
}

func (p plan) execute(s *cli.Session) error {
	var request kadm.AlterPartitionAssignmentsReq
	var partitions []client.Partition
	for _, m := range p.Moves {
		request.Assign(m.Topic, m.Number, m.To)
		partitions = append(partitions, m.Partition)
	}
	if err := reassign(s, request); err != nil {
		return err
	}
	if err := p.follow(s); err != nil {
		cli.Note(s.Cmd, "The moves go on. %s Afterwards, run `klamm cluster elect`.", seeMoves)
		return err
	}
	// A move that someone cancelled has ended too.
	var astray error
	s.Settle(func(ctx context.Context) bool {
		astray = p.check(ctx, s.Client, setOf(partitions).Topics())
		return astray == nil
	})
	if astray != nil {
		return astray
	}
	_, err := elect(s, kadm.ElectPreferredReplica, partitions)
	return err
}

func (p plan) check(ctx context.Context, cl *kgo.Client, names []string) error {
	topics, err := client.Topics(ctx, cl, names...)
	for _, m := range p.Moves {
		if now := topics[m.Topic].Partitions[m.Number].Replicas; !slices.Equal(now, m.To) {
			return cmp.Or(err, client.Advise(fmt.Errorf("%s is on the brokers %s, not %s", m.Partition, cli.List(now), cli.List(m.To)),
				"Its move was cancelled or replaced. Run this command again."))
		}
	}
	return nil
}
