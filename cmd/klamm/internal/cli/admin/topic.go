package admin

import (
	"cmp"
	"encoding/base64"
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

func topicCommand() *cobra.Command {
	cmd := cli.Family("topic", "Create, list, describe, grow, trim and delete topics",
		topicCreate(), topicList(), topicDescribe(), topicAddPartitions(), topicTrim(), topicDelete())
	cmd.Aliases = []string{"topics"}
	return cmd
}

type topicSummary struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

func topicList() *cobra.Command {
	var internal bool
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List topics", Args: cobra.NoArgs,
		Example: "  klamm topic list\n  klamm topic list --json | jq -r '.[].name'",
		RunE: cli.Connected(func(s *cli.Session, _ []string) error {
			topics, err := client.Topics(s.Ctx, s.Client)
			var listed []topicSummary
			for _, t := range topics.Sorted() {
				if internal || !t.IsInternal {
					listed = append(listed, topicSummary{t.Topic, len(t.Partitions), len(t.Partitions[0].Replicas)})
				}
			}
			return showTable(s, listed, err, "There are no topics. `klamm topic create NAME` makes one.",
				[]any{"TOPIC", "PARTITIONS", "REPLICAS"}, func(t topicSummary) []any { return []any{t.Name, t.Partitions, t.Replicas} })
		}),
	}
	cmd.Flags().BoolVar(&internal, "internal", false, "list the broker's own topics too")
	return cmd
}

type topicDetail struct {
	Name       string                  `json:"name"`
	ID         string                  `json:"id"`
	Configs    map[string]string       `json:"configs"` // nil if the user may not read them
	Partitions []client.PartitionState `json:"partitions"`
}

func topicDescribe() *cobra.Command {
	return &cobra.Command{
		Use: "describe TOPIC...", Short: "Show a topic's settings, and each partition's replicas, offsets and size",
		Example: "  klamm topic describe orders",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(cli.TopicNames),
		RunE: cli.Connected(func(s *cli.Session, names []string) error {
			topics, topicsErr := client.Topics(s.Ctx, s.Client, distinct(names)...)
			details, err := describeTopics(s, topics)
			return showSome(s, details, errors.Join(topicsErr, err), func(p *cli.Page) {
				for i, t := range details {
					if i > 0 {
						p.Line("")
					}
					t.describe(p)
				}
			})
		}),
	}
}

func describeTopics(s *cli.Session, topics kadm.TopicDetails) (details []topicDetail, err error) {
	m := client.Measures{Sizes: client.SizesOf(s.Ctx, s.Client, topics.TopicsSet())}
	if m.Starts, err = client.Offsets(s.Ctx, s.Client, topics, client.Start); err == nil {
		m.Ends, err = client.Offsets(s.Ctx, s.Client, topics, client.End)
	}
	for _, name := range topics.Names() {
		t := topics[name]
		detail := topicDetail{Name: name, ID: base64.RawURLEncoding.EncodeToString(t.ID[:]), Partitions: m.States(t)}
		settings, settingsErr := readSettings(s.Ctx, s.Client, resource{kmsg.ConfigResourceTypeTopic, name}, nil)
		if settingsErr == nil {
			detail.Configs = map[string]string{}
		} else if !errors.Is(settingsErr, kerr.TopicAuthorizationFailed) {
			err = cmp.Or(err, settingsErr)
		}
		for _, setting := range settings {
			if setting.Source == "topic" {
				detail.Configs[setting.Name] = setting.text()
			}
		}
		details = append(details, detail)
	}
	return details, err
}

func (t topicDetail) describe(p *cli.Page) {
	p.Row("Topic:", t.Name)
	p.Row("ID:", t.ID)
	label := "Settings:"
	for _, name := range sortedKeys(t.Configs) {
		p.Row(label, name+"="+t.Configs[name])
		label = " "
	}
	p.Line("")
	p.Row("PARTITION", "LEADER", "REPLICAS", "IN-SYNC", "START", "END", "SIZE")
	for _, d := range t.Partitions {
		leader, size := "none", ""
		if d.Leader >= 0 {
			leader = strconv.Itoa(int(d.Leader))
		}
		if d.Bytes != nil {
			size = cli.Size(*d.Bytes)
		}
		p.Row(d.Partition, leader, d.Replicas, d.ISR, d.Start, d.End, size)
	}
}
