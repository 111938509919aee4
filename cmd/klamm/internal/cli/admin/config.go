package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
)

func configCommand() *cobra.Command {
	cmd := cli.Family("config", "Read and change the settings of topics, groups and brokers", configGet(), configSet(), configUnset())
	cmd.Aliases = []string{"configs"}
	return cmd
}

// resource is what has settings. The broker with no name stands for all brokers.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

func (r resource) about(err error) error {
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		return client.AboutTopic(r.name, err)
	case kmsg.ConfigResourceTypeGroupConfig:
		return client.About("group", r.name, err)
	}
	return err
}

// onResource gives cmd the flags that name a resource, and runs it on that.
func onResource(cmd *cobra.Command, run func(*cli.Session, resource, []string) error) *cobra.Command {
	flags := cmd.Flags()
	topic := flags.StringP("topic", "t", "", "of the topic `NAME`")
	group := flags.StringP("group", "g", "", "of the group `NAME`")
	broker := flags.Int32("broker", 0, "of the broker `ID`")
	flags.Bool("cluster", false, "of all brokers")
	cmd.MarkFlagsOneRequired("topic", "group", "broker", "cluster")
	cmd.MarkFlagsMutuallyExclusive("topic", "group", "broker", "cluster")
	cli.CompleteFlag(cmd, "topic", cli.Complete(cli.TopicNames))
	cli.CompleteFlag(cmd, "group", cli.Complete(cli.GroupNames))
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = cli.Connected(func(s *cli.Session, args []string) error {
		r := resource{kind: kmsg.ConfigResourceTypeBroker}
		switch {
		case flags.Changed("topic"):
			r = resource{kmsg.ConfigResourceTypeTopic, *topic}
		case flags.Changed("group"):
			r = resource{kmsg.ConfigResourceTypeGroupConfig, *group}
		case flags.Changed("broker"):
			live, err := s.Admin.ListBrokers(s.Ctx)
			if err == nil && !slices.Contains(live.NodeIDs(), *broker) {
				err = fmt.Errorf("no broker %d is running; those that are: %s", *broker, cli.List(live.NodeIDs()))
			}
			if err != nil {
				return err
			}
			r.name = strconv.Itoa(int(*broker))
		}
		return run(s, r, args)
	})
	return cmd
}

type setting struct {
	Name      string  `json:"name"`
	Value     *string `json:"value"`
	Source    string  `json:"source"`
	Sensitive bool    `json:"sensitive"`
}

func (s setting) text() string {
	if s.Sensitive {
		return "(hidden)"
	}
	return *cmp.Or(s.Value, new(""))
}

var sourceNames = map[kmsg.ConfigSource]string{
	kmsg.ConfigSourceDynamicTopicConfig:         "topic",
	kmsg.ConfigSourceGroupConfig:                "group",
	kmsg.ConfigSourceDynamicBrokerConfig:        "broker",
	kmsg.ConfigSourceDynamicDefaultBrokerConfig: "cluster",
	kmsg.ConfigSourceStaticBrokerConfig:         "static",
}

const defaultSource = "default"

// readSettings returns the named settings, or all, in order of name.
func readSettings(ctx context.Context, cl *kgo.Client, r resource, names []string) (settings []setting, err error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name, ConfigNames: names}}
	answer, err := request.RequestWith(ctx, cl)
	if err != nil {
		return nil, err
	}
	for _, described := range answer.Resources {
		err = r.about(client.RefusalOf(described.ErrorCode, described.ErrorMessage))
		for _, c := range described.Configs {
			settings = append(settings, setting{c.Name, c.Value, cmp.Or(sourceNames[c.Source], defaultSource), c.IsSensitive})
		}
	}
	order.Sort(settings, func(a, b setting) int { return cmp.Compare(a.Name, b.Name) })
	return settings, err
}

func checkListed(settings []setting, key string) error {
	if slices.ContainsFunc(settings, func(c setting) bool { return c.Name == key }) {
		return nil
	}
	return client.Refusal(kerr.InvalidConfig, fmt.Sprintf("there is no setting %q here", key))
}

func showSettings(s *cli.Session, settings []setting, err error, none string) error {
	return showTable(s, settings, err, none, []any{"NAME", "SOURCE", "VALUE"},
		func(c setting) []any { return []any{c.Name, c.Source, c.text()} })
}

func configGet() *cobra.Command {
	var all bool
	cmd := onResource(&cobra.Command{
		Use: "get [KEY]...", Aliases: []string{"list", "describe"}, Short: "Show settings, and where each comes from",
		Long: "Show the named settings, or those that are not at their default.",
		Example: `  klamm config get --topic orders
  klamm config get --topic orders retention.ms
  klamm config get --broker 1 --all`,
	}, func(s *cli.Session, r resource, keys []string) error {
		settings, err := readSettings(s.Ctx, s.Client, r, nil)
		if err != nil {
			return err
		}
		for _, key := range keys {
			err = errors.Join(err, checkListed(settings, key))
		}
		settings = slices.DeleteFunc(settings, func(c setting) bool {
			if len(keys) > 0 {
				return !slices.Contains(keys, c.Name)
			}
			return !all && c.Source == defaultSource
		})
		if r == (resource{kind: kmsg.ConfigResourceTypeBroker}) {
			const hint = "--cluster has only what was set for all brokers; --broker ID has the rest."
			return showSettings(s, settings, client.Advise(err, hint), "Nothing is set. "+hint)
		}
		return showSettings(s, settings, err, "All settings are at their defaults; --all shows them.")
	})
	cmd.Flags().BoolVarP(&all, "all", "a", false, "show the defaults too")
	return cmd
}

func configSet() *cobra.Command {
	return onResource(&cobra.Command{
		Use: "set KEY=VALUE...", Short: "Change settings, all or none", Args: cobra.MinimumNArgs(1),
		Example: `  klamm config set --topic orders retention.ms=86400000
  klamm config set --cluster log.retention.ms=604800000`,
	}, func(s *cli.Session, r resource, args []string) error {
		pairs, err := cli.Pairs(args)
		if err != nil {
			return err
		}
		var changes []kmsg.IncrementalAlterConfigsRequestResourceConfig
		for _, key := range sortedKeys(pairs) {
			changes = append(changes, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: kmsg.IncrementalAlterConfigOpSet, Value: new(pairs[key])})
		}
		return changeSettings(s, r, "Set", changes)
	})
}

func configUnset() *cobra.Command {
	return onResource(&cobra.Command{
		Use: "unset KEY...", Aliases: []string{"delete"}, Short: "Put settings back to their defaults", Args: cobra.MinimumNArgs(1),
		Example: "  klamm config unset --topic orders retention.ms",
	}, func(s *cli.Session, r resource, keys []string) error {
		var changes []kmsg.IncrementalAlterConfigsRequestResourceConfig
		for _, key := range distinct(keys) {
			changes = append(changes, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: kmsg.IncrementalAlterConfigOpDelete})
		}
		return changeSettings(s, r, "Unset", changes)
	})
}

// checkNames catches the mistyped keys that brokers accept in silence: any to
// unset, and any of a broker. The latter only get a warning, since they may be a
// plugin's. A user who may not read the settings gets no check.
func checkNames(s *cli.Session, r resource, changes []kmsg.IncrementalAlterConfigsRequestResourceConfig) (err error) {
	ofBroker := r.kind == kmsg.ConfigResourceTypeBroker
	if ofBroker && r.name == "" { // The cluster lists only what is set.
		if live, _ := s.Admin.ListBrokers(s.Ctx); len(live) > 0 {
			r.name = strconv.Itoa(int(live[0].NodeID))
		}
	}
	settings, _ := readSettings(s.Ctx, s.Client, r, nil)
	for _, change := range changes {
		switch unlisted := checkListed(settings, change.Name); {
		case unlisted == nil || len(settings) == 0:
		case !ofBroker && change.Op == kmsg.IncrementalAlterConfigOpDelete:
			err = errors.Join(err, r.about(unlisted))
		case ofBroker && !strings.HasPrefix(change.Name, "listener.name.") && !strings.HasSuffix(change.Name, ".throttled.rate"):
			cli.Note(s.Cmd, "Warning: brokers list no setting %q, so this may have no effect. See `klamm config get --broker %s --all`.", change.Name, r.name)
		}
	}
	return err
}

// changeSettings reports names only, since a value may be a password.
func changeSettings(s *cli.Session, r resource, verb string, changes []kmsg.IncrementalAlterConfigsRequestResourceConfig) error {
	if err := checkNames(s, r, changes); err != nil {
		return err
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name, Configs: changes}}
	answer, err := request.RequestWith(s.Ctx, s.Client)
	if err != nil {
		return err
	}
	for _, altered := range answer.Resources {
		if altered.ErrorCode != 0 {
			return r.about(client.RefusalOf(altered.ErrorCode, altered.ErrorMessage))
		}
	}
	var names []string
	for _, change := range changes {
		names = append(names, change.Name)
	}
	return showNames(s, names, nil, func(p *cli.Page) { p.Line("%s %s.", verb, cli.List(names)) })
}
