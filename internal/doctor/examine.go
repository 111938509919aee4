package doctor

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Options tune an examination. The zero value has the defaults.
type Options struct {
	// TransactionAge is how long a transaction may be open before it is a finding.
	TransactionAge time.Duration
}

// Examine looks at the cluster that cl is set up for. A failure to connect is a finding too.
func Examine(ctx context.Context, cl *kgo.Client, _ Options) Report {
	report := Report{Findings: []Finding{}, Skipped: []string{}}
	if _, err := cl.SeedBrokers()[0].Request(ctx, kmsg.NewPtrApiVersionsRequest()); err != nil {
		report.Findings = append(report.Findings, Finding{Kind: NoConnection, Subject: "the bootstrap address", Problem: err.Error(), Advice: "Check that a broker runs there."})
	}
	return report
}
