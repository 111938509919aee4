package offline

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/recordjson"
	"github.com/klamm-broker/klamm/wire"
)

var errEnough = errors.New("--max is reached")

type dumping struct {
	batches   bool
	from, max int64

	cmd          *cobra.Command
	out          *bufio.Writer
	decompressor kgo.Decompressor
	printed      int64
	damaged      int
}

func dumpCommand() *cobra.Command {
	var d dumping
	cmd := &cobra.Command{
		Use: "dump PATH...", Short: "Print the records or the batches in log files",
		Long: `Print the records in log files, those of aborted transactions too. Damage is
reported and passed over. --json gives the form that "klamm produce --json" reads.

` + pathHelp,
		Example: `  klamm log dump klamm-data/orders-0
  klamm log dump klamm-data/orders-0/00000000000000000000.log --batches
  klamm log dump klamm-data/orders-0 --json | klamm produce rescued --json`,
		Args: cobra.MinimumNArgs(1),
		RunE: d.run,
	}
	cmd.Flags().BoolVar(&d.batches, "batches", false, "print batches' headers instead of records")
	cmd.Flags().Int64Var(&d.from, "from", 0, "start at `OFFSET` in each partition")
	cmd.Flags().Int64VarP(&d.max, "max", "n", 0, "stop after `N` records or batches")
	return cmd
}

func (d *dumping) run(cmd *cobra.Command, paths []string) error {
	if cmd.Flags().Changed("max") && d.max < 1 {
		return fmt.Errorf("--max %d is below 1", d.max)
	}
	if d.from < 0 {
		return fmt.Errorf("--from %d is not an offset; only `klamm consume` counts back from the end", d.from)
	}
	segments, err := findSegments(paths)
	d.cmd, d.out, d.decompressor = cmd, bufio.NewWriter(cmd.OutOrStdout()), kgo.DefaultDecompressor()
	for i := 0; i < len(segments) && err == nil; i++ {
		s := segments[i]
		if next := segments[min(i+1, len(segments)-1)]; next.base > s.base && next.base <= d.from && filepath.Dir(next.path) == filepath.Dir(s.path) {
			continue
		}
		_, err = s.scan(cmd.Context(), d.report, func(position int64, b wire.Batch) error { return d.visit(s, position, b) })
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	if err := errors.Join(err, d.out.Flush()); err != nil || d.damaged == 0 {
		return err
	}
	return damaged(d.damaged)
}

func (d *dumping) report(found damage) {
	d.damaged++
	_ = d.out.Flush() // to keep the order on a terminal; an error comes again
	cli.Note(d.cmd, "%s", cli.Text(found.String()))
}

// emit prints an item as JSON or as a line, and counts it.
func emit[T any](d *dumping, item T, line func() string) (err error) {
	if cli.WantsJSON(d.cmd) {
		err = cli.WriteJSON(d.out, item)
	} else {
		_, err = fmt.Fprintln(d.out, line())
	}
	if d.printed++; err == nil && d.printed == d.max {
		return errEnough
	}
	return err
}

func (d *dumping) visit(s segment, position int64, b wire.Batch) error {
	switch header := headerOf(s, position, b); {
	case b.LastOffset() < d.from || b.IsControl() && !d.batches && cli.WantsJSON(d.cmd):
		return nil
	case d.batches:
		return emit(d, header, header.String)
	case b.IsControl():
		_, err := fmt.Fprintf(d.out, "%s@%d %s marker=%s producer=%d\n", cli.Text(s.partition.String()), b.BaseOffset(), header.time(), header.Marker, b.ProducerID())
		return err
	}
	opts := kgo.ProcessFetchPartitionOpts{Topic: s.partition.Topic, Offset: d.from, DisableCRCValidation: true}
	read, _ := kgo.ProcessFetchPartition(opts, &kmsg.FetchResponseTopicPartition{Partition: s.partition.Number, RecordBatches: b}, d.decompressor, nil)
	if err := cmp.Or(read.Err, checkRecords(b)); err != nil {
		d.report(damage{s.path, position, fmt.Sprintf("in the batch at offset %d: %v", b.BaseOffset(), err)})
	}
	for _, r := range read.Records {
		if err := emit(d, recordjson.From(r), func() string { return cli.DescribeRecord(r) }); err != nil {
			return err
		}
	}
	return nil
}

type batchHeader struct {
	File          string `json:"file"`
	Position      int64  `json:"position"`
	Bytes         int    `json:"bytes"`
	FirstOffset   int64  `json:"first_offset"`
	LastOffset    int64  `json:"last_offset"`
	Records       int32  `json:"records"`
	MaxTimestamp  int64  `json:"max_timestamp"`
	Compression   string `json:"compression"`
	LeaderEpoch   int32  `json:"leader_epoch"`
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	Sequence      int32  `json:"sequence"`
	Transactional bool   `json:"transactional"`
	Marker        string `json:"marker,omitempty"` // commit, abort or other
}

func headerOf(s segment, position int64, b wire.Batch) batchHeader {
	h := batchHeader{
		s.path, position, len(b), b.BaseOffset(), b.LastOffset(), b.RecordCount(), b.MaxTimestamp(), b.Codec().String(),
		b.LeaderEpoch(), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), b.IsTransactional(), "",
	}
	if !b.IsControl() {
		return h
	}
	switch marker, err := b.Marker(); {
	case err != nil:
		h.Marker = "other"
	case marker.Commit:
		h.Marker = "commit"
	default:
		h.Marker = "abort"
	}
	return h
}

func (h batchHeader) time() string {
	return time.UnixMilli(h.MaxTimestamp).UTC().Format(cli.TimeLayout)
}

func (h batchHeader) String() string {
	line := fmt.Sprintf("%s byte=%d size=%d offsets=%d-%d records=%d time=%s compression=%s leader-epoch=%d",
		cli.Text(h.File), h.Position, h.Bytes, h.FirstOffset, h.LastOffset, h.Records, h.time(), h.Compression, h.LeaderEpoch)
	if h.ProducerID >= 0 {
		line += fmt.Sprintf(" producer=%d epoch=%d sequence=%d", h.ProducerID, h.ProducerEpoch, h.Sequence)
	}
	if h.Marker != "" {
		return line + " marker=" + h.Marker
	}
	if h.Transactional {
		return line + " transactional"
	}
	return line
}
