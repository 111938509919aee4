package console

import (
	"cmp"
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/server/internal/web"
)

type quotaRow struct {
	Entity map[string]*string `json:"entity"` // names by type; null is the type's default
	Key    string             `json:"key"`
	Value  *float64           `json:"value"` // null removes the quota
}

func listQuotas(ctx context.Context, _ *http.Request, c *web.Caller) ([]quotaRow, error) {
	described, err := c.Admin().DescribeClientQuotas(ctx, false, nil)
	order.Sort(described, func(a, b kadm.DescribedClientQuota) int { return cmp.Compare(a.Entity.String(), b.Entity.String()) })
	rows := []quotaRow{}
	for _, quota := range described {
		entity := map[string]*string{}
		for _, part := range quota.Entity {
			entity[part.Type] = part.Name
		}
		order.Sort(quota.Values, func(a, b kadm.ClientQuotaValue) int { return cmp.Compare(a.Key, b.Key) })
		for _, limit := range quota.Values {
			rows = append(rows, quotaRow{entity, limit.Key, &limit.Value})
		}
	}
	return rows, err
}

func setQuota(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	var wanted quotaRow
	if err := web.ReadJSON(r, &wanted); err != nil {
		return done{}, err
	}
	entry := kadm.AlterClientQuotaEntry{Ops: []kadm.AlterClientQuotaOp{{Key: wanted.Key, Value: *cmp.Or(wanted.Value, new(0.0)), Remove: wanted.Value == nil}}}
	for kind, name := range wanted.Entity {
		entry.Entity = append(entry.Entity, kadm.ClientQuotaEntityComponent{Type: kind, Name: name})
	}
	answers, err := c.Admin().AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{entry})
	for _, answer := range answers {
		err = cmp.Or(err, client.Refusal(answer.Err, answer.ErrMessage))
	}
	return done{}, err
}
