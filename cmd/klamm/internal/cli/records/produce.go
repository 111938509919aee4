// Package records has the commands that write and read a topic's records.
package records

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
)

// Commands returns the package's commands, for the root to hold.
func Commands() []*cobra.Command {
	return []*cobra.Command{cli.ConnectionFlags(produceCommand()), cli.ConnectionFlags(consumeCommand())}
}

const (
	// usualBatchBytes is Kafka's default max.message.bytes.
	usualBatchBytes = 1_048_588
	// The client's own bounds on a batch, within a request of 100 MiB.
	leastBatchBytes, mostBatchBytes = 512, 96 << 20
	bufferBytes                     = 32 << 20
)

type producing struct {
	format
	key, compression string
	headerPairs      []string
	partition        int32
}

func produceCommand() *cobra.Command {
	var p producing
	cmd := &cobra.Command{
		Use: "produce TOPIC", Short: "Write records from standard input",
		Long: `Write each line of standard input as a record. A key goes to the partition that
Java's client would choose.

With --json, each line is an object like those of "klamm consume --json":

  {"key":"k","value":"v","headers":[{"key":"h","value":"x"}]}

Only the value is needed. Binary data is {"base64":"..."}, and a tombstone's value
is null. A "timestamp" in milliseconds is kept.`,
		Example: `  klamm produce orders < lines.txt
  echo 'alice:hello' | klamm produce orders --key-separator : -H source=shell
  klamm produce images --whole --key logo < logo.png
  klamm consume orders --to-end --read-committed --json | klamm produce copy --json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("give one topic; the records come on standard input, as in `klamm produce TOPIC < FILE`")
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		ValidArgsFunction: cli.Complete(cli.TopicNames),
		RunE:              cli.Connected(p.run),
	}
	flags := cmd.Flags()
	flags.StringVarP(&p.key, "key", "k", "", "give each record the key `TEXT`")
	separatorFlag(cmd, &p.separator, "take what comes before the first `TEXT` in a line as its key")
	flags.StringArrayVarP(&p.headerPairs, "header", "H", nil, "add the header `key=value`; may be repeated")
	flags.Int32VarP(&p.partition, "partition", "p", 0, "write to the partition `N`")
	flags.BoolVar(&p.keepPartitions, "keep-partitions", false, "with --json, write each record to the partition that it names")
	flags.BoolVar(&p.whole, "whole", false, "write all of the input as one record, byte for byte")
	flags.StringVarP(&p.compression, "compression", "z", "none", "compress with `CODEC`: none, gzip, snappy, lz4 or zstd")
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	cmd.MarkFlagsMutuallyExclusive("whole", "key-separator")
	cmd.MarkFlagsMutuallyExclusive("partition", "keep-partitions")
	cli.AllowEmpty(cmd, "key")
	cli.CompleteFlag(cmd, "compression", cli.Choices("none", "gzip", "snappy", "lz4", "zstd"))
	return cmd
}

// separator is a flag's value in which \t is a tab, since a shell makes that hard to type.
type separator []byte

func separatorFlag(cmd *cobra.Command, s *separator, usage string) {
	cmd.Flags().VarP(s, "key-separator", "K", usage+`; \t is a tab`)
}

func (s *separator) Type() string   { return "TEXT" }
func (s *separator) String() string { return string(*s) }

func (s *separator) Set(text string) error {
	if *s = separator(strings.ReplaceAll(text, `\t`, "\t")); text == "" {
		return errors.New("it is empty")
	}
	return nil
}

func (p *producing) run(s *cli.Session, args []string) error {
	topic := args[0]
	if err := p.prepare(s, topic); err != nil {
		return err
	}
	cl, err := p.connect(s, topic)
	if err != nil {
		return err
	}
	defer cl.Close()
	typed := cli.IsTerminal(s.Cmd.InOrStdin())
	if typed {
		cli.Note(s.Cmd, "Type the records, one on each line. Ctrl-D ends.")
	}
	written, err := deliver(s.Ctx, cl, p.records(s.Cmd.InOrStdin()))
	if err == nil && !typed {
		err = s.Ctx.Err()
	}
	result := struct {
		Topic   string `json:"topic"`
		Records int    `json:"records"`
	}{topic, written}
	showErr := cli.Show(s.Cmd, result, func(page *cli.Page) { page.Line("Wrote %s to topic %q.", cli.Count(written, "record"), topic) })
	if err != nil {
		return err
	}
	return showErr
}

// prepare checks the flags, and fits the format to the topic.
func (p *producing) prepare(s *cli.Session, topic string) error {
	flags := s.Cmd.Flags()
	switch p.json = cli.WantsJSON(s.Cmd); {
	case p.json && (p.whole || p.separator != nil || flags.Changed("key")):
		return errors.New("--json reads keys and values from its lines, so --whole, --key and --key-separator do not go with it")
	case p.keepPartitions && !p.json:
		return errors.New("--keep-partitions needs --json")
	}
	for _, pair := range p.headerPairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("--header %q is not key=value", pair)
		}
		p.headers = append(p.headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	if flags.Changed("key") {
		p.fixedKey = []byte(p.key)
	}
	var only []int32
	if flags.Changed("partition") {
		p.fixedPartition, only = &p.partition, []int32{p.partition}
	}
	topics, err := s.Select([]string{topic}, only)
	if err != nil {
		return err
	}
	p.partitions, p.batchBytes = len(topics[topic].Partitions), batchLimit(s, topic)
	return nil
}

// batchLimit assumes the default for a user who may not read the topic's settings.
func batchLimit(s *cli.Session, topic string) int {
	described, _ := s.Admin.DescribeTopicConfigs(s.Ctx, topic)
	for _, resource := range described {
		for _, setting := range resource.Configs {
			if limit, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "max.message.bytes" {
				return min(max(limit, leastBatchBytes), mostBatchBytes)
			}
		}
	}
	return usualBatchBytes
}

func (p *producing) connect(s *cli.Session, topic string) (*kgo.Client, error) {
	codec, known := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[strings.ToLower(p.compression)]
	if !known {
		return nil, fmt.Errorf("--compression %q is not none, gzip, snappy, lz4 or zstd", p.compression)
	}
	opts := append(s.Client.Opts(), kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(int32(p.batchBytes)), kgo.MaxBufferedBytes(bufferBytes+p.batchBytes))
	if p.keepPartitions || p.fixedPartition != nil {
		opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	return kgo.NewClient(opts...)
}
