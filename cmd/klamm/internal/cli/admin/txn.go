package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

// abortTime is how long an abort may take to write its markers.
const abortTime = 30 * time.Second

func txnCommand() *cobra.Command {
	cmd := cli.Family("txn", "List and describe transactions, and abort one that is stuck", txnList(), txnDescribe(), txnAbort())
	cmd.Aliases = []string{"transaction", "transactions"}
	return cmd
}

func transactionNames(ctx context.Context, cl *kgo.Client) []string {
	listed, _ := kadm.NewClient(cl).ListTransactions(ctx, nil, nil)
	return listed.TransactionalIDs()
}

func age(since *time.Time) string {
	if since == nil {
		return ""
	}
	return max(0, time.Since(*since)).Round(time.Second).String()
}

func txnList() *cobra.Command {
	var all, byPartition bool
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List open transactions", Args: cobra.NoArgs,
		Long: `List the open transactions that coordinators know. With --by-partition, ask the
partitions instead: that shows where read_committed consumers are held back, and
finds hanging transactions, which no coordinator knows and no timeout ends.`,
		Example: "  klamm txn list\n  klamm txn list --by-partition",
		RunE: cli.Connected(func(s *cli.Session, _ []string) error {
			if byPartition {
				return listByPartition(s)
			}
			listed, err := client.Transactions(s.Ctx, s.Client, all)
			return showTable(s, listed, err, "No coordinator has an open transaction. --by-partition looks for hanging ones.",
				[]any{"ID", "STATE", "OPEN-FOR", "PRODUCER", "PARTITIONS"},
				func(t client.Transaction) []any {
					return []any{t.ID, t.State, age(t.Started), t.ProducerID, len(t.Partitions)}
				})
		}),
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list the transactional ids with nothing open too")
	cmd.Flags().BoolVar(&byPartition, "by-partition", false, "list what is open in each partition")
	cmd.MarkFlagsMutuallyExclusive("all", "by-partition")
	return cmd
}

func listByPartition(s *cli.Session) error {
	open, err := client.OpenTransactions(s.Ctx, s.Client)
	return showTable(s, open, err, "No partition has an open transaction.",
		[]any{"TOPIC", "PARTITION", "OFFSET", "PRODUCER", "IDLE-FOR", "ID"}, func(o client.OpenTransaction) []any {
			if o.Hanging {
				o.ID = "(hanging)"
			}
			return []any{o.Topic, o.Number, o.FirstOffset, o.ProducerID, age(&o.LastWrite), o.ID}
		})
}

func txnDescribe() *cobra.Command {
	return &cobra.Command{
		Use: "describe ID...", Short: "Show the state and the partitions of a transactional id",
		Example: "  klamm txn describe payments-1",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(transactionNames),
		RunE: cli.Connected(func(s *cli.Session, ids []string) error {
			s.AwaitCoordinators(s.Admin.FindTxnCoordinators, ids...)
			described, err := client.DescribeTransactions(s.Ctx, s.Client, distinct(ids)...)
			return showSome(s, described, err, func(p *cli.Page) {
				for i, t := range described {
					if i > 0 {
						p.Line("")
					}
					p.Row("ID:", t.ID)
					p.Row("State:", t.State)
					p.Row("Open for:", age(t.Started))
					p.Row("Timeout:", time.Duration(t.TimeoutMillis)*time.Millisecond)
					p.Row("Producer:", fmt.Sprintf("%d, epoch %d", t.ProducerID, t.ProducerEpoch))
					p.Row("Coordinator:", t.Coordinator)
					p.Row("Partitions:", cli.List(t.Partitions))
				}
			})
		}),
	}
}

func txnAbort() *cobra.Command {
	var partition client.Partition
	var offset int64
	cmd := &cobra.Command{
		Use: "abort [ID]", Short: "Abort a transaction that is stuck",
		Long: `Abort the open transaction of a transactional id, and fence its producer.

A hanging transaction has no id. Name it by its partition and offset, as
"klamm txn list --by-partition" shows them. That aborts it in that partition only.
A transaction whose id you may not describe looks hanging too.`,
		Example: "  klamm txn abort payments-1\n  klamm txn abort --topic orders --partition 0 --offset 1207",
		Args: func(cmd *cobra.Command, ids []string) error {
			if byOffset := cmd.Flags().Changed("topic"); byOffset && len(ids) > 0 || !byOffset && len(ids) != 1 {
				return errors.New("give one transactional id, or else --topic, --partition and --offset")
			}
			return nil
		},
		ValidArgsFunction: cli.Complete(transactionNames),
		RunE: cli.Connected(func(s *cli.Session, ids []string) error {
			if len(ids) == 1 {
				return abortByID(s, ids[0])
			}
			return abortHanging(s, partition, offset)
		}),
	}
	cmd.Flags().StringVarP(&partition.Topic, "topic", "t", "", "the topic `NAME` of a hanging transaction")
	cmd.Flags().Int32VarP(&partition.Number, "partition", "p", 0, "its partition `N`")
	cmd.Flags().Int64Var(&offset, "offset", 0, "its first `OFFSET`")
	cmd.MarkFlagsRequiredTogether("topic", "partition", "offset")
	cli.CompleteFlag(cmd, "topic", cli.Complete(cli.TopicNames))
	return cli.YesFlag(cmd)
}

// abortByID starts a new producer with the id, which makes the coordinator abort.
func abortByID(s *cli.Session, id string) error {
	s.AwaitCoordinators(s.Admin.FindTxnCoordinators, id)
	described, err := client.DescribeTransactions(s.Ctx, s.Client, id)
	if err != nil || len(described) == 0 {
		return cmp.Or[error](err, kerr.TransactionalIDNotFound)
	}
	t := described[0]
	if t.State != "Ongoing" {
		if err = fmt.Errorf("transactional id %q has nothing to abort: its state is %s", id, t.State); t.IsOpen() {
			return client.Advise(err, "It is decided, and ends once all its partitions have leaders: see `klamm cluster health`.")
		}
		return err
	}
	if err := cli.Confirm(s.Cmd, "abort the transaction of %q in %s, and fence its producer", id, cli.Count(len(t.Partitions), "partition")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.Ctx, abortTime)
	defer cancel()
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, t.TimeoutMillis
	for {
		answer, err := request.RequestWith(ctx, s.Client)
		if err == nil {
			err = kerr.ErrorForCode(answer.ErrorCode)
		}
		if err == nil {
			return cli.Show(s.Cmd, t, func(p *cli.Page) { p.Line("Fenced the producer of %q, which aborted what it had open.", id) })
		}
		if errors.Is(err, kerr.ConcurrentTransactions) {
			err = cli.Pause(ctx, 50*time.Millisecond)
		}
		if err != nil {
			return client.About("transactional id", id, err)
		}
	}
}

func abortHanging(s *cli.Session, p client.Partition, offset int64) error {
	open, err := client.OpenTransactions(s.Ctx, s.Client, p.Topic)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(open, func(o client.OpenTransaction) bool { return o.Partition == p && o.FirstOffset == offset })
	if i < 0 {
		return client.Advise(fmt.Errorf("no open transaction starts at offset %d of %s", offset, p), "See `klamm txn list --by-partition`.")
	}
	o := open[i]
	if !o.Hanging {
		return client.Advise(fmt.Errorf("that transaction is not hanging: it belongs to %q", o.ID), "Abort it in all its partitions with `klamm txn abort ID`.")
	}
	if err := cli.Confirm(s.Cmd, "abort the transaction of producer %d at offset %d of %s", o.ProducerID, offset, p); err != nil {
		return err
	}
	marker := kadm.TxnMarkers{ProducerID: o.ProducerID, ProducerEpoch: o.ProducerEpoch, CoordinatorEpoch: max(0, o.CoordinatorEpoch)}
	marker.Topics.Add(p.Topic, p.Number)
	answers, err := s.Admin.WriteTxnMarkers(s.Ctx, marker)
	answers.EachPartition(func(a kadm.TxnMarkersPartitionResponse) { err = cmp.Or(err, a.Err) })
	if err != nil {
		return err
	}
	return cli.Show(s.Cmd, o, func(page *cli.Page) { page.Line("Aborted the transaction at offset %d of %s.", offset, p) })
}
