package records

import (
	"bufio"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/recordjson"
)

// printer writes records. A write's error comes again at Flush.
type printer struct {
	*bufio.Writer
	json, verbose, onTerminal bool
	separator                 separator
}

func newPrinter(cmd *cobra.Command, s separator, verbose bool) *printer {
	out := cmd.OutOrStdout()
	return &printer{bufio.NewWriterSize(out, 64<<10), cli.WantsJSON(cmd), verbose, cli.IsTerminal(out), s}
}

func (p *printer) print(r *kgo.Record) error {
	switch {
	case p.json:
		return cli.WriteJSON(p, recordjson.From(r))
	case p.verbose:
		_, err := p.WriteString(cli.DescribeRecord(r) + "\n")
		return err
	case p.separator != nil:
		p.field(r.Key)
		_, _ = p.Write(p.separator)
	}
	p.field(r.Value)
	return p.WriteByte('\n')
}

func (p *printer) field(data []byte) {
	switch {
	case !p.onTerminal:
		_, _ = p.Write(data)
	case data == nil:
		_, _ = p.WriteString("(null)")
	default:
		_, _ = p.WriteString(cli.Lines(string(data)))
	}
}
