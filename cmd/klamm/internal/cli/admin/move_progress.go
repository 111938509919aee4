package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

const (
	barWidth = 24
	// logInterval is the time between lines of progress where there is no terminal.
	logInterval = 10 * time.Second
)

// follow shows progress on standard error until none of the plan's partitions is moving.
func (p plan) follow(s *cli.Session) error {
	out := s.Cmd.ErrOrStderr()
	onTerminal, logged := cli.IsTerminal(out), time.Now()
	if onTerminal {
		defer fmt.Fprintln(out)
	}
	for wait := 25 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		left, bytesLeft, err := p.remaining(s)
		if err != nil {
			return err
		}
		if bar := p.bar(left, bytesLeft); onTerminal {
			fmt.Fprintf(out, "\r%-78s", bar)
		} else if left == 0 || time.Since(logged) >= logInterval {
			fmt.Fprintln(out, bar)
			logged = time.Now()
		}
		if left == 0 {
			return nil
		}
		if err := cli.Pause(s.Ctx, wait); err != nil {
			return err
		}
	}
}

func (p plan) remaining(s *cli.Session) (partitions int, bytes int64, err error) {
	moving, err := client.Reassignments(s.Ctx, s.Client)
	var left []client.Partition
	for _, m := range p.Moves {
		if _, ok := moving[m.Partition]; ok {
			left = append(left, m.Partition)
		}
	}
	sizes := client.SizesOf(s.Ctx, s.Client, setOf(left))
	for _, m := range p.Moves {
		for _, id := range moving[m.Partition].AddingReplicas {
			bytes += max(0, m.Bytes-sizes[id][m.Partition])
		}
	}
	return len(left), min(bytes, p.Bytes), err
}

// bar counts each partition as a byte too, so that it is full only at the end.
func (p plan) bar(left int, bytesLeft int64) string {
	total := p.Bytes + int64(len(p.Moves))
	done := total - bytesLeft - int64(left)
	filled := int(done * barWidth / total)
	return fmt.Sprintf("[%s%s] %3d%%  %d/%d partitions  %s/%s", strings.Repeat("#", filled), strings.Repeat(".", barWidth-filled),
		done*100/total, len(p.Moves)-left, len(p.Moves), cli.Size(p.Bytes-bytesLeft), cli.Size(p.Bytes))
}
