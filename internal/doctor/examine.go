package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The defaults of Options.
const (
	DefaultSince          = 5 * time.Minute
	DefaultTransactionAge = 30 * time.Second
	DefaultTimeout        = 5 * time.Second
)

// maxOfAKind keeps a report readable.
const maxOfAKind = 20

// Options tune an examination. Zero values stand for the defaults.
type Options struct {
	// Since is how long ago a client may last have met an error.
	Since time.Duration
	// TransactionAge is how long a transaction may be open before it is a finding.
	TransactionAge time.Duration
	// Timeout bounds each request.
	Timeout time.Duration
	// InBroker says that the client's dialer leads into a broker's process, past the addresses
	// that other clients use. The advertised ones are then tried apart.
	InBroker bool
	// ConnectionFlags go into each suggested command.
	ConnectionFlags []string
}

// exam is one run of the checks. Only Examine's goroutine adds to the report.
type exam struct {
	Options
	template *kgo.Client
	opened   []*endpoint
	report   Report
}

// Examine looks at the cluster that cl is set up for, on connections of its own. A failure
// to connect is a finding too. It asks for nothing that the user's ACLs would deny.
func Examine(ctx context.Context, cl *kgo.Client, o Options) Report {
	o.Since, o.Timeout = cmp.Or(o.Since, DefaultSince), cmp.Or(o.Timeout, DefaultTimeout)
	o.TransactionAge = cmp.Or(o.TransactionAge, DefaultTransactionAge)
	x := &exam{Options: o, template: cl, report: Report{Findings: []Finding{}, Skipped: []string{}}}
	defer x.close()
	if seeds := x.bootstrap(ctx); len(seeds) > 0 {
		x.checkCluster(ctx, seeds)
	} else {
		x.skip("All other checks: they need a connection.")
	}
	x.tidy()
	return x.report
}

func (x *exam) checkCluster(ctx context.Context, seeds []*endpoint) {
	req := kmsg.NewPtrMetadataRequest()
	req.IncludeTopicAuthorizedOperations = true
	cluster, err := req.RequestWith(ctx, seeds[0])
	if err != nil {
		x.add(x.explainFailure(ctx, seeds[0], err))
		return
	}
	brokers, whole := x.checkAdvertised(ctx, cluster, seeds)
	x.checkPartitions(ctx, seeds[0], cluster)
	x.checkTransactions(ctx, brokers, cluster, whole)
	x.checkClients(brokers)
}

func (x *exam) add(f Finding) {
	f.Subject, f.Problem, f.Advice = printable(f.Subject), printable(f.Problem), printable(f.Advice)
	x.report.Findings = append(x.report.Findings, f)
}

func (x *exam) skip(format string, args ...any) {
	if note := printable(fmt.Sprintf(format, args...)); !slices.Contains(x.report.Skipped, note) {
		x.report.Skipped = append(x.report.Skipped, note)
	}
}

// tidy puts causes before their effects, and bounds each kind.
func (x *exam) tidy() {
	all := x.report.Findings
	x.report.Findings = []Finding{}
	for _, kind := range []Kind{
		NoConnection, AdvertisedAddress, TLS, Login, MissingACL, OfflinePartition, UnderMinISR, OpenTransaction, Rebalancing, ClientError,
	} {
		found := slices.DeleteFunc(slices.Clone(all), func(f Finding) bool { return f.Kind != kind })
		if len(found) > maxOfAKind {
			x.skip("%d more findings of the kind %s are left out.", len(found)-maxOfAKind, kind)
			found = found[:maxOfAKind]
		}
		x.report.Findings = append(x.report.Findings, found...)
	}
}

// allows reads an "authorized operations" field, which an old broker leaves negative.
func allows(operations int32, op kmsg.ACLOperation) bool {
	return operations < 0 || operations&(1<<op) != 0
}
