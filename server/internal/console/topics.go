package console

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/client"
	"github.com/klamm-broker/klamm/internal/order"
	"github.com/klamm-broker/klamm/server/internal/web"
)

// measureTimeout keeps a broker that has just died from holding up a list.
const measureTimeout = 8 * time.Second

// topicRow has nil for a figure that is not known for every partition.
type topicRow struct {
	Name            string                  `json:"name"`
	Internal        bool                    `json:"internal"`
	Partitions      int                     `json:"partitions"`
	Replicas        int                     `json:"replicas"`
	UnderReplicated int                     `json:"under_replicated"`
	Offline         int                     `json:"offline"`
	Messages        *int64                  `json:"messages"`
	Bytes           *int64                  `json:"bytes"`
	Details         []client.PartitionState `json:"details,omitempty"`
}

// measure takes the sizes from askSizes, if the caller may see them.
func measure(ctx context.Context, c *web.Caller, topics kadm.TopicDetails, askSizes func(context.Context, *kgo.Client) client.Sizes) (m client.Measures) {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	var wg sync.WaitGroup
	wg.Go(func() { m.Starts, _ = client.Offsets(ctx, c.Client(), topics, client.Start) })
	wg.Go(func() { m.Ends, _ = client.Offsets(ctx, c.Client(), topics, client.End) })
	if mayDescribeCluster(c) {
		m.Sizes = askSizes(ctx, c.Client())
	}
	wg.Wait()
	return m
}

func rowOf(t kadm.TopicDetail, m client.Measures) topicRow {
	row := topicRow{Name: t.Topic, Internal: t.IsInternal, Partitions: len(t.Partitions), Messages: new(int64), Bytes: new(int64), Details: m.States(t)}
	for _, p := range row.Details {
		row.Replicas = max(row.Replicas, len(p.Replicas))
		if p.Leader < 0 {
			row.Offline++
		} else if len(p.ISR) < len(p.Replicas) {
			row.UnderReplicated++
		}
		var messages *int64
		if p.Start != nil && p.End != nil {
			messages = new(max(0, *p.End-*p.Start))
		}
		row.Messages, row.Bytes = plus(row.Messages, messages), plus(row.Bytes, p.Bytes)
	}
	return row
}

func plus(a, b *int64) *int64 {
	if a == nil || b == nil || *a > math.MaxInt64-*b {
		return nil
	}
	return new(*a + *b)
}

func listTopics(ctx context.Context, _ *http.Request, c *web.Caller) ([]topicRow, error) {
	topics, err := client.Topics(ctx, c.Client())
	if topics == nil {
		return nil, err
	}
	m := measure(ctx, c, topics, client.AllSizes)
	rows := make([]topicRow, len(topics))
	for i, t := range topics.Sorted() {
		rows[i] = rowOf(t, m)
		rows[i].Details = nil
	}
	return rows, nil
}

func describeTopic(ctx context.Context, r *http.Request, c *web.Caller) (topicRow, error) {
	name := r.URL.Query().Get("name")
	topics, err := client.Topics(ctx, c.Client(), name)
	if err != nil {
		return topicRow{}, err
	}
	m := measure(ctx, c, topics, func(ctx context.Context, cl *kgo.Client) client.Sizes {
		return client.SizesOf(ctx, cl, topics.TopicsSet())
	})
	return rowOf(topics[name], m), nil
}

func createTopic(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	var wanted struct {
		Name       string             `json:"name"`
		Partitions int32              `json:"partitions"` // 0 for the broker's default
		Replicas   int16              `json:"replicas"`   // likewise
		Configs    map[string]*string `json:"configs"`
	}
	if err := web.ReadJSON(r, &wanted); err != nil {
		return done{}, err
	}
	answer, err := c.Admin().CreateTopic(ctx, cmp.Or(wanted.Partitions, -1), cmp.Or(wanted.Replicas, -1), wanted.Configs, wanted.Name)
	return done{}, client.Refusal(err, answer.ErrMessage)
}

func deleteTopic(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	answer, err := c.Admin().DeleteTopic(ctx, r.URL.Query().Get("name"))
	return done{}, client.Refusal(err, answer.ErrMessage)
}

type configRow struct {
	Name   string  `json:"name"`
	Value  *string `json:"value"`
	Source string  `json:"source"`
}

func listConfigs(ctx context.Context, r *http.Request, c *web.Caller) ([]configRow, error) {
	described, err := c.Admin().DescribeTopicConfigs(ctx, r.URL.Query().Get("topic"))
	rows := []configRow{}
	for _, topic := range described {
		err = cmp.Or(err, client.AboutTopic(topic.Name, topic.Err))
		for _, config := range topic.Configs {
			row := configRow{config.Key, config.Value, "broker"}
			switch config.Source {
			case kmsg.ConfigSourceDynamicTopicConfig:
				row.Source = "topic"
			case kmsg.ConfigSourceDefaultConfig:
				row.Source = "default"
			}
			rows = append(rows, row)
		}
	}
	order.Sort(rows, func(a, b configRow) int { return cmp.Compare(a.Name, b.Name) })
	return rows, err
}

func setConfig(ctx context.Context, r *http.Request, c *web.Caller) (done, error) {
	var wanted struct {
		Topic string  `json:"topic"`
		Name  string  `json:"name"`
		Value *string `json:"value"` // null goes back to the broker's
	}
	if err := web.ReadJSON(r, &wanted); err != nil {
		return done{}, err
	}
	change := kadm.AlterConfig{Op: kadm.SetConfig, Name: wanted.Name, Value: wanted.Value}
	if wanted.Value == nil {
		change.Op = kadm.DeleteConfig
	}
	answers, err := c.Admin().AlterTopicConfigs(ctx, []kadm.AlterConfig{change}, wanted.Topic)
	for _, answer := range answers {
		err = cmp.Or(err, client.Refusal(answer.Err, answer.ErrMessage))
	}
	return done{}, err
}
