package console

import (
	"context"
	"net/http"
	"slices"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/server/internal/web"
)

type groupRow struct {
	client.GroupSummary
	Members int      `json:"members"`
	Topics  []string `json:"topics"`
	Lag     *int64   `json:"lag"` // nil if no partition's is known
}

type groupList struct {
	Groups []groupRow `json:"groups"`
	Gap    string     `json:"gap"`
}

func listGroups(ctx context.Context, _ *http.Request, c *web.Caller) (groupList, error) {
	groups, err := client.DescribeGroups(ctx, c.Client())
	if err != nil && len(groups) == 0 {
		return groupList{}, err
	}
	rows := make([]groupRow, len(groups))
	for i, g := range groups {
		row := groupRow{GroupSummary: g.GroupSummary, Members: len(g.Members), Topics: []string{}, Lag: g.Lag}
		for _, p := range g.Partitions {
			row.Topics = append(row.Topics, p.Topic)
		}
		row.Topics = slices.Compact(row.Topics)
		rows[i] = row
	}
	return groupList{rows, gap(err)}, nil
}

type groupDetails struct {
	client.Group
	Gap string `json:"gap"`
}

func describeGroup(ctx context.Context, r *http.Request, c *web.Caller) (groupDetails, error) {
	groups, err := client.DescribeGroups(ctx, c.Client(), r.URL.Query().Get("name"))
	if len(groups) == 0 || forbidden(err) {
		return groupDetails{}, err
	}
	return groupDetails{groups[0], gap(err)}, nil
}

func deleteGroup(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	answer, err := c.Admin().DeleteGroup(ctx, r.URL.Query().Get("name"))
	return done{}, client.Refusal(err, answer.ErrMessage)
}
