package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

const (
	// A consumer looks at the cluster for what fetching does not tell, soon at first.
	firstReview, reviewInterval = 200 * time.Millisecond, 3 * time.Second
	// A partition that is added waits for the fetch in flight.
	fetchWait  = 500 * time.Millisecond
	commitTime = 10 * time.Second
)

type consuming struct {
	from                                     cli.Position
	fromBeginning, toEnd, committed, verbose bool
	max                                      int64
	partitions                               []int32
	group                                    string
	separator                                separator

	*cli.Session
	topics    []string
	located   kadm.TopicDetails // as they were at the start
	consumer  *kgo.Client
	isolation kgo.IsolationLevel
	spans     map[client.Partition]cli.Span // At is the next offset to read
	unread    map[client.Partition]bool     // under --to-end
	printed   int64
	troubled  bool
}

func consumeCommand() *cobra.Command {
	var c consuming
	cmd := &cobra.Command{
		Use: "consume TOPIC...", Short: "Print records",
		Long: `Print each record's value on a line, from the end on, until Ctrl-C. A terminal
gets control characters spelled out; a pipe gets the bytes. --json prints all of
each record, in the form that "klamm produce --json" reads.

` + cli.PositionHelp,
		Example: `  klamm consume orders --from-beginning --max 3
  klamm consume orders --from -10 --to-end --verbose
  klamm consume orders --from 15m --json | jq .key
  klamm consume orders --group billing`,
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(cli.TopicNames),
		RunE: cli.Connected(c.run),
	}
	flags := cmd.Flags()
	flags.BoolVar(&c.fromBeginning, "from-beginning", false, "start at the oldest record")
	flags.Var(&c.from, "from", "start at `POSITION` in each partition")
	flags.Int64VarP(&c.max, "max", "n", 0, "stop after `N` records")
	flags.BoolVarP(&c.toEnd, "to-end", "e", false, "stop where the topics end now; start at the oldest record unless told otherwise")
	flags.Int32SliceVarP(&c.partitions, "partition", "p", nil, "read only the partitions `N,...`")
	flags.StringVarP(&c.group, "group", "g", "", "join the group `NAME`, go on from its offsets, and commit what is printed")
	flags.BoolVar(&c.committed, "read-committed", false, "leave out aborted transactions, and wait for open ones")
	separatorFlag(cmd, &c.separator, "print the key, then `TEXT`, then the value")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "print each record's place, time, key and headers too")
	cmd.MarkFlagsMutuallyExclusive("from", "from-beginning")
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	cmd.MarkFlagsMutuallyExclusive("verbose", "key-separator")
	cli.CompleteFlag(cmd, "group", cli.Complete(cli.GroupNames))
	cli.CompleteFlag(cmd, "from", cli.Choices("start", "end"))
	return cmd
}

func (c *consuming) run(s *cli.Session, topics []string) error {
	c.Session, c.topics = s, slices.Compact(slices.Sorted(slices.Values(topics)))
	if err := c.checkFlags(); err != nil {
		return err
	}
	// A closed pipe is then an error, not the end of the process, so the group is left in order.
	closedPipe := make(chan os.Signal, 1)
	signal.Notify(closedPipe, syscall.SIGPIPE)
	defer signal.Stop(closedPipe)

	err := c.locate()
	if err != nil || c.done() { // With nothing to read, a group is spared a rebalance.
		return err
	}
	if c.consumer, err = kgo.NewClient(c.options()...); err != nil {
		return err
	}
	defer c.consumer.Close()
	if c.from.IsEnd() && !c.toEnd && c.group == "" && cli.IsTerminal(s.Cmd.OutOrStdout()) {
		cli.Note(s.Cmd, "Waiting for new records; --from-beginning shows the earlier ones. Ctrl-C ends.")
	}
	// Ctrl-C is how a consumer without an end is meant to stop.
	if err = c.poll(); errors.Is(err, syscall.EPIPE) || s.Ctx.Err() != nil && !c.toEnd && c.max == 0 {
		err = nil
	}
	commitErr := c.commit()
	if errors.Is(commitErr, kerr.UnknownTopicID) || errors.Is(commitErr, kerr.UnknownTopicOrPartition) {
		return cmp.Or(err, commitErr) // which says what became of the topic
	}
	return cmp.Or(commitErr, err)
}

func (c *consuming) checkFlags() error {
	flags := c.Cmd.Flags()
	if c.fromBeginning || c.toEnd && !flags.Changed("from") {
		if err := c.from.Set("start"); err != nil {
			return err
		}
	}
	if c.committed {
		c.isolation = kgo.ReadCommitted()
	}
	switch {
	case flags.Changed("max") && c.max < 1:
		return fmt.Errorf("--max %d is below 1", c.max)
	case c.group != "" && !c.from.IsStart() && !c.from.IsEnd():
		return client.Advise(errors.New("a group goes on from its offsets, or else from start or end"), "Move it with `klamm group reset`.")
	case cli.WantsJSON(c.Cmd) && (c.verbose || c.separator != nil):
		return errors.New("--json prints everything, so --verbose and --key-separator do not go with it")
	}
	return nil
}

func (c *consuming) options() []kgo.Opt {
	// Markers are kept so that the last offset of a transaction is seen.
	opts := append(c.Client.Opts(), kgo.FetchIsolationLevel(c.isolation), kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxWait(fetchWait))
	if c.group == "" {
		return append(opts, kgo.ConsumePartitions(offsetsOf(c.spans)))
	}
	start := kgo.NewOffset().AtEnd()
	if c.from.IsStart() {
		start = kgo.NewOffset().AtStart()
	}
	return append(opts, kgo.ConsumerGroup(c.group), kgo.ConsumeTopics(c.topics...), kgo.ConsumeStartOffset(start), kgo.AutoCommitMarks())
}

func offsetsOf(spans map[client.Partition]cli.Span) map[string]map[int32]kgo.Offset {
	offsets := map[string]map[int32]kgo.Offset{}
	for p, span := range spans {
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Number] = kgo.NewOffset().At(span.At)
	}
	return offsets
}

func (c *consuming) done() bool {
	return c.toEnd && len(c.unread) == 0 || c.max > 0 && c.printed >= c.max
}

func (c *consuming) poll() error {
	out := newPrinter(c.Cmd, c.separator, c.verbose)
	for wait := firstReview; !c.done(); wait = min(2*wait, reviewInterval) {
		ctx, cancel := context.WithTimeout(c.Ctx, wait)
		printed, err := c.printed, error(nil)
		for ctx.Err() == nil && err == nil && !c.done() {
			err = c.print(out, c.consumer.PollFetches(ctx))
		}
		cancel()
		if err = cmp.Or(err, c.Ctx.Err()); err == nil && !c.done() {
			err = c.review(printed == c.printed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// print marks records for the commit only once they have left the process.
func (c *consuming) print(out *printer, fetches kgo.Fetches) error {
	var finished []*kgo.Record
	for r := range fetches.RecordsAll() {
		if c.max > 0 && c.printed >= c.max {
			break
		}
		p := client.Partition{Topic: r.Topic, Number: r.Partition}
		if c.advance(p, r.Offset+1); c.toEnd && r.Offset >= c.spans[p].End {
			continue
		}
		if finished = append(finished, r); r.Attrs.IsControl() {
			continue
		}
		if err := out.print(r); err != nil {
			return err
		}
		c.printed++
	}
	if err := out.Flush(); err != nil {
		return err
	}
	c.consumer.MarkCommitRecords(finished...)
	for _, failure := range fetches.Errors() {
		if err := c.judge(failure); err != nil {
			return err
		}
	}
	return nil
}

// judge tells the user of the errors that the client gets over, and returns the others.
func (c *consuming) judge(failure kgo.FetchError) error {
	err := failure.Err
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	_, ofGroup := errors.AsType[*kgo.ErrGroupSession](err)
	_, refused := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
	case errors.Is(err, kerr.InconsistentGroupProtocol), errors.Is(err, kerr.GroupIDNotFound):
		return client.Advise(client.About("group", c.group, err), "That group is of another type, or its members use another assignor. Take another name.")
	case lost, kerr.IsRetriable(err), ofGroup && (!refused || errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration)):
		cli.Note(c.Cmd, "Warning: %v", err)
	case ofGroup:
		return client.About("group", c.group, err)
	default:
		return client.AboutTopic(failure.Topic, err)
	}
	return nil
}

func (c *consuming) commit() error {
	if c.group == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Ctx), commitTime)
	defer cancel()
	if err := c.consumer.CommitMarkedOffsets(ctx); err != nil {
		return fmt.Errorf("group %q will get the last records again, since their commit failed: %w", c.group, err)
	}
	return nil
}
