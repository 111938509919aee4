package console

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/doctor"
	"github.com/klamm-broker/klamm/server/internal/web"
)

func health(ctx context.Context, _ *http.Request, c *web.Caller) (client.Health, error) {
	return client.CheckHealth(ctx, c.Client(), mayDescribeCluster(c))
}

// mayDescribeCluster keeps a page that polls from filling the log, and the doctor's findings, with denials.
func mayDescribeCluster(c *web.Caller) bool {
	return c.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, "")
}

func examine(ctx context.Context, _ *http.Request, c *web.Caller) (doctor.Report, error) {
	return doctor.Examine(ctx, c.Client(), doctor.Options{InBroker: true}), nil
}

type transactionList struct {
	Transactions []client.Transaction     `json:"transactions"`
	Open         []client.OpenTransaction `json:"open"`
	Now          time.Time                `json:"now"` // since the browser's clock may differ
	Gap          string                   `json:"gap"`
}

func listTransactions(ctx context.Context, _ *http.Request, c *web.Caller) (transactionList, error) {
	transactions, err := client.Transactions(ctx, c.Client(), true)
	if err != nil && len(transactions) == 0 {
		return transactionList{}, err
	}
	open, openErr := client.OpenTransactions(ctx, c.Client())
	return transactionList{transactions, open, time.Now(), gap(cmp.Or(err, openErr))}, nil
}
