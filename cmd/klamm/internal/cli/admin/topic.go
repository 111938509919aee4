package admin

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"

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
			slices.SortFunc(listed, func(a, b topicSummary) int { return cmp.Compare(a.Name, b.Name) })
			return showTable(s, listed, err, "There are no topics. `klamm topic create NAME` makes one.",
				[]any{"TOPIC", "PARTITIONS", "REPLICAS"}, func(t topicSummary) []any { return []any{t.Name, t.Partitions, t.Replicas} })
		}),
	}
	cmd.Flags().BoolVar(&internal, "internal", false, "list the broker's own topics too")
	return cmd
}

type topicDetail struct {
	Name       string            `json:"name"`
	ID         string            `json:"id"`
	Configs    map[string]string `json:"configs"` // nil if the user may not read them
	Partitions []partitionDetail `json:"partitions"`
}

type partitionDetail struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
	Start     *int64  `json:"start"`
	End       *int64  `json:"end"`
	Bytes     *int64  `json:"bytes"`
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
	starts, err := client.Offsets(s.Ctx, s.Client, topics, client.Start)
	var ends map[client.Partition]int64
	if err == nil {
		ends, err = client.Offsets(s.Ctx, s.Client, topics, client.End)
	}
	sizes := replicaSizes(s, topics.TopicsSet())
	for _, name := range topics.Names() {
		t := topics[name]
		detail := topicDetail{Name: name, ID: base64.RawURLEncoding.EncodeToString(t.ID[:])}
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
		for _, p := range t.Partitions.Sorted() {
			id := client.Partition{Topic: name, Number: p.Partition}
			detail.Partitions = append(detail.Partitions, partitionDetail{
				p.Partition, p.Leader, p.Replicas, append([]int32{}, p.ISR...),
				client.Known(starts, id), client.Known(ends, id), client.Known(sizes[p.Leader], id),
			})
		}
		details = append(details, detail)
	}
	return details, err
}

// replicaSizes gives bytes by broker. It leaves out what brokers do not tell this user.
func replicaSizes(s *cli.Session, partitions kadm.TopicsSet) map[int32]map[client.Partition]int64 {
	if len(partitions) == 0 {
		return nil
	}
	sizes := map[int32]map[client.Partition]int64{}
	brokers, _ := s.Admin.DescribeAllLogDirs(s.Ctx, partitions)
	for id, folders := range brokers {
		sizes[id] = map[client.Partition]int64{}
		folders.EachPartition(func(p kadm.DescribedLogDirPartition) {
			if !p.IsFuture {
				sizes[id][client.Partition{Topic: p.Topic, Number: p.Partition}] = p.Size
			}
		})
	}
	return sizes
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
			leader = cli.List([]int32{d.Leader})
		}
		if d.Bytes != nil {
			size = cli.Size(*d.Bytes)
		}
		p.Row(d.Partition, leader, d.Replicas, d.ISR, d.Start, d.End, size)
	}
}
