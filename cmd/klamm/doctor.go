package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/internal/incident"
)

func doctorCommand() *cobra.Command {
	var o doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why clients are stuck, and what to do",
		Long: `Say why clients are stuck, and what to do.

It checks its own connection, the advertised addresses, partitions and
transactions, and reads the errors that other clients have recently met. Run it
where the stuck client runs. It changes nothing, and exits with 0 only if it
finds nothing.`,
		Example: `  klamm doctor
  klamm doctor -b kafka:9092 --command-config admin.properties
  klamm doctor --since 30s --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd, o) },
	}
	flags := cmd.Flags()
	flags.DurationVar(&o.Since, "since", doctor.DefaultSince, "show clients' errors that last occurred within `DURATION`")
	flags.DurationVar(&o.TransactionAge, "transaction-age", doctor.DefaultTransactionAge, "report transactions that are open for `DURATION` or more")
	flags.DurationVar(&o.Timeout, "timeout", doctor.DefaultTimeout, "wait up to `DURATION` for each answer")
	return cli.ConnectionFlags(cmd)
}

func runDoctor(cmd *cobra.Command, o doctor.Options) error {
	switch {
	case min(o.Since, o.TransactionAge, o.Timeout) <= 0:
		return errors.New("--since, --transaction-age and --timeout must be above 0")
	case o.Since > incident.MaxAge:
		return fmt.Errorf("--since %v is beyond the %v for which brokers remember errors", o.Since, incident.MaxAge)
	}
	cl, err := cli.NewClient(cmd)
	if err != nil {
		return err
	}
	defer cl.Close()
	for _, name := range []string{"bootstrap-server", "command-config"} {
		if flag := cmd.Flag(name); flag.Changed {
			o.ConnectionFlags = append(o.ConnectionFlags, "--"+name, flag.Value.String())
		}
	}
	report := doctor.Examine(cmd.Context(), cl, o)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if err := cli.Show(cmd, report, func(p *cli.Page) { writeReport(p, report) }); err != nil || len(report.Findings) == 0 {
		return err
	}
	return fmt.Errorf("found %s", cli.Count(len(report.Findings), "problem"))
}

func writeReport(p *cli.Page, report doctor.Report) {
	if len(report.Findings) == 0 {
		p.Line("No problems found.")
	}
	for _, f := range report.Findings {
		p.Line("%s: %s", f.Kind, f.Subject)
		writeWrapped(p, f.Problem)
		writeWrapped(p, f.Advice)
		if f.Command != "" {
			p.Line("    %s", f.Command)
		}
		p.Line("")
	}
	if len(report.Skipped) > 0 {
		p.Line("Not checked:")
	}
	for _, note := range report.Skipped {
		writeWrapped(p, note)
	}
}

func writeWrapped(p *cli.Page, text string) {
	const width = 96
	var line []string
	length := 0
	for word := range strings.SplitSeq(text, " ") {
		if length > 0 && length+len(word) > width {
			p.Line("  %s", strings.Join(line, " "))
			line, length = nil, 0
		}
		line, length = append(line, word), length+len(word)+1
	}
	p.Line("  %s", strings.Join(line, " "))
}
