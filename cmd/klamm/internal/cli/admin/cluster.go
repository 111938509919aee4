package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
)

func clusterCommand() *cobra.Command {
	return cli.Family("cluster", "Check a cluster's health, elect leaders, and move replicas between brokers",
		clusterHealth(), clusterElect(), clusterRebalance(), clusterDrain(), clusterMoves())
}

func clusterHealth() *cobra.Command {
	return &cobra.Command{
		Use: "health", Aliases: []string{"info", "status", "describe"}, Short: "Show the brokers and any trouble; exit with 1 if there is some", Args: cobra.NoArgs,
		Example: "  klamm cluster health\n  klamm cluster health --json | jq .under_replicated",
		RunE: cli.Connected(func(s *cli.Session, _ []string) error {
			h, err := client.CheckHealth(s.Ctx, s.Client, true)
			if err == nil {
				err = cli.Show(s.Cmd, h, func(p *cli.Page) { describeHealth(p, h) })
			}
			if err == nil && !h.Healthy {
				return client.Advise(errors.New("the cluster is not healthy"), "Start the brokers that are down, or move their replicas away with `klamm cluster drain`.")
			}
			return err
		}),
	}
}

func describeHealth(p *cli.Page, h client.Health) {
	controller := "unknown"
	if h.Controller != nil {
		controller = fmt.Sprint(*h.Controller)
	}
	p.Row("Cluster:", h.ClusterID)
	p.Row("Controller:", controller)
	p.Row("Topics:", h.Topics)
	p.Row("Partitions:", h.Partitions)
	if len(h.Moving) > 0 {
		p.Row("Moving:", len(h.Moving))
	}
	p.Line("")
	p.Row("BROKER", "STATE", "ADDRESS", "RACK", "LEADERS", "REPLICAS")
	for _, b := range h.Brokers {
		p.Row(b.ID, map[bool]string{true: "up", false: "down"}[b.Up], b.Address, b.Rack, b.Leaders, b.Replicas)
	}
	p.Line("")
	for _, problem := range h.Problems {
		p.Line("%s", problem)
	}
	if h.Healthy {
		p.Line("The cluster is healthy.")
	}
}

func clusterElect() *cobra.Command {
	var unclean bool
	var partitions []int32
	cmd := &cobra.Command{
		Use: "elect [TOPIC]...", Short: "Give partitions back to their preferred leaders",
		Long: `Make each partition's first replica its leader, if that is in sync. With
--unclean, give partitions that have no leader to any running replica, which
loses the records that it lacks.`,
		Example:           "  klamm cluster elect\n  klamm cluster elect orders --partition 2 --unclean",
		ValidArgsFunction: cli.Complete(cli.TopicNames),
		RunE: cli.Connected(func(s *cli.Session, names []string) error {
			topics, err := s.Select(distinct(names), partitions)
			if err != nil {
				return err
			}
			wanted := slices.DeleteFunc(cli.Partitions(topics), func(name client.Partition) bool {
				p := topics[name.Topic].Partitions[name.Number]
				return unclean && p.Leader >= 0 || !unclean && slices.Index(p.Replicas, p.Leader) == 0
			})
			how, none := kadm.ElectPreferredReplica, "Every partition has its preferred leader."
			if unclean {
				how, none = kadm.ElectLiveReplica, "Every partition has a leader."
			}
			if unclean && len(wanted) > 0 {
				if err := cli.Confirm(s.Cmd, "give %s to replicas that may lack records", cli.Count(len(wanted), "partition")); err != nil {
					return err
				}
			}
			elected, err := elect(s, how, wanted)
			return showSome(s, elected, err, func(p *cli.Page) {
				if len(elected) == 0 {
					p.Line("%s", none)
				} else {
					p.Line("Elected a leader for %s.", cli.Count(len(elected), "partition"))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&unclean, "unclean", false, "elect replicas that are out of sync, where there is no leader")
	cmd.Flags().Int32SliceVarP(&partitions, "partition", "p", nil, "elect only for the partitions `N,...`")
	return cli.YesFlag(cmd)
}

func elect(s *cli.Session, how kadm.ElectLeadersHow, partitions []client.Partition) (elected []client.Partition, err error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	answers, err := s.Admin.ElectLeaders(s.Ctx, how, setOf(partitions))
	if err != nil {
		return nil, err
	}
	failed := 0
	for _, p := range partitions {
		switch a, answered := answers[p.Topic][p.Number]; {
		case !answered || errors.Is(a.Err, kerr.ElectionNotNeeded):
		case a.Err == nil:
			elected = append(elected, p)
		default:
			if failed++; failed == 1 {
				err = fmt.Errorf("%s: %w", p, client.Refusal(a.Err, a.ErrMessage))
			}
		}
	}
	if failed > 0 {
		err = client.Advise(fmt.Errorf("no election for %s, such as %w", cli.Count(failed, "partition"), err),
			"That replica is down or out of sync: see `klamm cluster health`, and then run `klamm cluster elect`.")
	}
	return elected, err
}

func setOf(partitions []client.Partition) (set kadm.TopicsSet) {
	for _, p := range partitions {
		set.Add(p.Topic, p.Number)
	}
	return set
}

func clusterMoves() *cobra.Command {
	type running struct {
		client.Partition
		Replicas []int32 `json:"replicas"`
		Adding   []int32 `json:"adding"`
		Removing []int32 `json:"removing"`
	}
	var cancel bool
	cmd := &cobra.Command{
		Use: "moves", Short: "List or cancel the moves of replicas that are under way", Args: cobra.NoArgs,
		Example: "  klamm cluster moves\n  klamm cluster moves --cancel",
		RunE: cli.Connected(func(s *cli.Session, _ []string) error {
			moving, err := client.Reassignments(s.Ctx, s.Client)
			var rows []running
			var undo kadm.AlterPartitionAssignmentsReq
			for _, p := range order.Sorted(maps.Keys(moving), client.Partition.Compare) {
				m := moving[p]
				rows = append(rows, running{p, m.Replicas, append([]int32{}, m.AddingReplicas...), append([]int32{}, m.RemovingReplicas...)})
				undo.CancelAssign(p.Topic, p.Number)
			}
			if err != nil || !cancel || len(rows) == 0 {
				return showTable(s, rows, err, "No replica is moving.", []any{"TOPIC", "PARTITION", "REPLICAS", "ADDING", "REMOVING"},
					func(r running) []any { return []any{r.Topic, r.Number, r.Replicas, r.Adding, r.Removing} })
			}
			if err := cli.Confirm(s.Cmd, "cancel %s", cli.Count(len(rows), "move")); err != nil {
				return err
			}
			if err := reassign(s, undo); err != nil {
				return err
			}
			return cli.Show(s.Cmd, rows, func(p *cli.Page) { p.Line("Cancelled %s.", cli.Count(len(rows), "move")) })
		}),
	}
	cmd.Flags().BoolVar(&cancel, "cancel", false, "put those partitions back as they were")
	return cli.YesFlag(cmd)
}

func reassign(s *cli.Session, request kadm.AlterPartitionAssignmentsReq) error {
	answers, err := s.Admin.AlterPartitionAssignments(s.Ctx, request)
	for _, a := range answers.Sorted() {
		if a.Err != nil && !errors.Is(a.Err, kerr.NoReassignmentInProgress) {
			return client.Advise(fmt.Errorf("%s/%d: %w", a.Topic, a.Partition, client.Refusal(a.Err, a.ErrMessage)), seeMoves)
		}
	}
	return err
}

const seeMoves = "`klamm cluster moves` lists the moves that are under way, and --cancel ends them."
