package admin

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
)

func quotaCommand() *cobra.Command {
	cmd := cli.Family("quota", "List, set and delete the quotas of clients", quotaList(), quotaSet(), quotaDelete())
	cmd.Aliases = []string{"quotas"}
	return cmd
}

// entity gives a name for each kind of match, or nil for that kind's default.
type entity map[string]*string

func (e entity) String() string {
	var parts []string
	for _, kind := range slices.Backward(sortedKeys(e)) {
		if e[kind] == nil {
			parts = append(parts, "default "+kind)
		} else {
			parts = append(parts, fmt.Sprintf("%s %q", kind, *e[kind]))
		}
	}
	return strings.Join(parts, ", ")
}

type quota struct {
	Entity entity             `json:"entity"`
	Values map[string]float64 `json:"values"`
}

// onEntity gives cmd the flags that name an entity, and runs it on that.
func onEntity(cmd *cobra.Command, required bool, run func(*cli.Session, entity, []string) error) *cobra.Command {
	kinds, flags := []string{"user", "client-id", "ip"}, cmd.Flags()
	flags.String("user", "", "for the user `NAME`")
	flags.String("client-id", "", "for the client id `NAME`")
	flags.String("ip", "", "for connections from `ADDRESS`")
	defaults := flags.StringSlice("default", nil, "for each of `KIND` that has none of its own: user, client-id or ip")
	cli.CompleteFlag(cmd, "default", cli.Choices(kinds...))
	cli.AllowEmpty(cmd, "user", "client-id")
	if required {
		cmd.MarkFlagsOneRequired("user", "client-id", "ip", "default")
	}
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = cli.Connected(func(s *cli.Session, args []string) error {
		e := entity{}
		for _, kind := range kinds {
			if flag := cmd.Flag(kind); flag.Changed {
				e[kind] = new(flag.Value.String())
			}
		}
		for _, kind := range *defaults {
			if e[kind] != nil || !slices.Contains(kinds, kind) {
				return fmt.Errorf("--default %q must be user, client-id or ip, and not one that is given a name too", kind)
			}
			e[kind] = nil
		}
		return run(s, e, args)
	})
	return cmd
}

// findQuotas returns the quotas of just e if strict, and else of all that include it.
func findQuotas(s *cli.Session, e entity, strict bool) (quotas []quota, err error) {
	const matchName, matchDefault = 0, 1
	var filter []kadm.DescribeClientQuotaComponent
	for kind, name := range e {
		component := kadm.DescribeClientQuotaComponent{Type: kind, MatchName: name, MatchType: matchName}
		if name == nil {
			component.MatchType = matchDefault
		}
		filter = append(filter, component)
	}
	described, err := s.Admin.DescribeClientQuotas(s.Ctx, strict, filter)
	for _, d := range described {
		q := quota{entity{}, map[string]float64{}}
		for _, component := range d.Entity {
			q.Entity[component.Type] = component.Name
		}
		for _, v := range d.Values {
			q.Values[v.Key] = v.Value
		}
		quotas = append(quotas, q)
	}
	order.Sort(quotas, func(a, b quota) int { return cmp.Compare(a.Entity.String(), b.Entity.String()) })
	return quotas, err
}

func (q quota) pairs() (pairs []string) {
	for _, key := range sortedKeys(q.Values) {
		pairs = append(pairs, key+"="+strconv.FormatFloat(q.Values[key], 'f', -1, 64))
	}
	return pairs
}

func quotaList() *cobra.Command {
	return onEntity(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List quotas", Args: cobra.NoArgs,
		Example: "  klamm quota list\n  klamm quota list --user alice",
	}, false, func(s *cli.Session, e entity, _ []string) error {
		quotas, err := findQuotas(s, e, false)
		return showTable(s, quotas, err, "No quota matches.", []any{"FOR", "QUOTAS"}, func(q quota) []any { return []any{q.Entity, q.pairs()} })
	})
}

func quotaSet() *cobra.Command {
	return onEntity(&cobra.Command{
		Use: "set KEY=VALUE...", Short: "Set quotas", Args: cobra.MinimumNArgs(1),
		Long: `Set quotas, which hold on each broker. The keys are producer_byte_rate,
consumer_byte_rate, request_percentage and controller_mutation_rate, and for an
address connection_creation_rate.`,
		Example: `  klamm quota set --user alice producer_byte_rate=1048576
  klamm quota set --default client-id consumer_byte_rate=10e6`,
	}, true, func(s *cli.Session, e entity, args []string) error {
		pairs, err := cli.Pairs(args)
		if err != nil {
			return err
		}
		q := quota{e, map[string]float64{}}
		for key, text := range pairs {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
				return fmt.Errorf("%s: %q is not a number; write it without a unit", key, text)
			}
			q.Values[key] = value
		}
		return alterQuota(s, q, false)
	})
}

func quotaDelete() *cobra.Command {
	return cli.YesFlag(onEntity(&cobra.Command{
		Use: "delete [KEY]...", Aliases: []string{"rm", "unset"}, Short: "Delete the named quotas, or all, of a user, client id or address",
		Example: "  klamm quota delete --user alice\n  klamm quota delete --default client-id consumer_byte_rate --yes",
	}, true, func(s *cli.Session, e entity, keys []string) error {
		found, err := findQuotas(s, e, true)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return client.Advise(fmt.Errorf("%s has no quota", e), "See `klamm quota list`.")
		}
		q := found[0]
		if len(keys) > 0 {
			q.Values = map[string]float64{}
		}
		for _, key := range keys {
			value, isSet := found[0].Values[key]
			if !isSet {
				return fmt.Errorf("%s has no quota %q, only %s", e, key, cli.List(found[0].pairs()))
			}
			q.Values[key] = value
		}
		if err := cli.Confirm(s.Cmd, "delete %s for %s", cli.List(q.pairs()), e); err != nil {
			return err
		}
		return alterQuota(s, q, true)
	}))
}

func alterQuota(s *cli.Session, q quota, remove bool) error {
	var entry kadm.AlterClientQuotaEntry
	for kind, name := range q.Entity {
		entry.Entity = append(entry.Entity, kadm.ClientQuotaEntityComponent{Type: kind, Name: name})
	}
	for key, value := range q.Values {
		entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: key, Value: value, Remove: remove})
	}
	answers, err := s.Admin.AlterClientQuotas(s.Ctx, []kadm.AlterClientQuotaEntry{entry})
	for _, a := range answers {
		err = cmp.Or(err, client.Advise(client.Refusal(a.Err, a.ErrMessage), "`klamm quota set --help` lists the keys."))
	}
	if err != nil {
		return err
	}
	verb := "Set"
	if remove {
		verb = "Deleted"
	}
	return cli.Show(s.Cmd, q, func(p *cli.Page) { p.Line("%s %s for %s.", verb, cli.List(q.pairs()), q.Entity) })
}
