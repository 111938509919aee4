package offline

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/wire"
)

// maxListed bounds each of a verdict's lists.
const maxListed = 1000

type verdict struct {
	Segments int      `json:"segments"`
	Batches  int64    `json:"batches"`
	Records  int64    `json:"records"`
	Bytes    int64    `json:"bytes"`
	Damaged  int      `json:"damaged"`
	Damage   []damage `json:"damage"`
	Gaps     []gap    `json:"gaps"`
}

// gap is a run of offsets that no batch has. Compaction leaves them, and so do a
// lost file and damage to a batch's base offset, which no checksum covers.
type gap struct {
	Folder string `json:"folder"`
	First  int64  `json:"first"`
	Last   int64  `json:"last"`
}

func verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "verify PATH...", Short: "Check batches and indexes, and say where they are damaged",
		Long:    "Check each batch's framing, checksum, records and offsets, and the indexes.\nExit with 1 if there is damage.\n\n" + pathHelp,
		Example: "  klamm log verify klamm-data\n  klamm log verify /var/lib/kafka/orders-0 --json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			segments, err := findSegments(paths)
			if err != nil {
				return err
			}
			v := verdict{Segments: len(segments), Damage: []damage{}, Gaps: []gap{}}
			for i, s := range segments {
				before := v.Damaged
				end, err := v.check(cmd.Context(), s)
				if err != nil {
					return err
				}
				if i+1 < len(segments) && v.Damaged == before {
					v.join(s, end, segments[i+1])
				}
			}
			if err := cli.Show(cmd, v, v.describe); err != nil || v.Damaged == 0 {
				return err
			}
			return damaged(v.Damaged)
		},
	}
}

func (v *verdict) report(d damage) {
	if v.Damaged++; len(v.Damage) < maxListed {
		v.Damage = append(v.Damage, d)
	}
}

func (v *verdict) mention(g gap) {
	if len(v.Gaps) < maxListed {
		v.Gaps = append(v.Gaps, g)
	}
}

func (v *verdict) check(ctx context.Context, s segment) (end int64, err error) {
	indexes, err := readIndexes(s)
	if err != nil {
		return 0, err
	}
	before, next := v.Damaged, s.base
	var firstGap *gap // A compacted segment has too many to list.
	end, err = s.scan(ctx, v.report, func(position int64, b wire.Batch) error {
		if firstGap == nil && next >= 0 && b.BaseOffset() > next {
			firstGap = &gap{filepath.Dir(s.path), next, b.BaseOffset() - 1}
		}
		next = b.LastOffset() + 1
		v.Batches, v.Bytes = v.Batches+1, v.Bytes+int64(len(b))
		if err := checkRecords(b); err != nil {
			v.report(damage{s.path, position, fmt.Sprintf("the batch at offset %d matches its checksum, but %v", b.BaseOffset(), err)})
		} else if !b.IsControl() {
			v.Records += int64(b.RecordCount())
		}
		indexes.pass(position, b)
		return nil
	})
	if err == nil && v.Damaged == before { // An index cannot be judged by a damaged log.
		indexes.finish(end, v.report)
		if firstGap != nil {
			v.mention(*firstGap)
		}
	}
	return end, err
}

func checkRecords(b wire.Batch) error {
	next := b.BaseOffset()
	for r, err := range b.Stamps() {
		if err != nil {
			return fmt.Errorf("its records cannot be read: %w", err)
		}
		if r.Offset < next || r.Offset > b.LastOffset() {
			return fmt.Errorf("a record has the offset %d, out of order", r.Offset)
		}
		next = r.Offset + 1
	}
	return nil
}

// join checks that a segment which ends at end meets the next.
func (v *verdict) join(s segment, end int64, next segment) {
	folder := filepath.Dir(s.path)
	switch {
	case folder != filepath.Dir(next.path) || s.base < 0 || next.base <= s.base:
	case end > next.base:
		v.report(damage{next.path, 0, fmt.Sprintf("it starts at offset %d, and the segment before it reaches %d", next.base, end-1)})
	case end < next.base:
		v.mention(gap{folder, end, next.base - 1})
	}
}

func (v *verdict) describe(p *cli.Page) {
	for _, d := range v.Damage {
		p.Line("%s", d)
	}
	if more := v.Damaged - len(v.Damage); more > 0 {
		p.Line("... and %d more.", more)
	}
	for _, g := range v.Gaps {
		p.Line("%s: no segment has the offsets %d to %d. Unless the topic is compacted, they are lost.", g.Folder, g.First, g.Last)
	}
	outcome := "No damage."
	if v.Damaged > 0 {
		outcome = "Some are damaged."
	} else if len(v.Gaps) > 0 {
		outcome = "All are sound, but offsets are missing."
	}
	p.Line("Read %s: %s, %s, %s. %s", cli.Count(v.Segments, "segment"), cli.Count(v.Batches, "batch"), cli.Count(v.Records, "record"), cli.Size(v.Bytes), outcome)
}
