package crash

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

// topics is a workload that tries to create each topic once, so that no retry makes up for a lost one.
type topics struct {
	node  *broker.Node
	admin *kadm.Client
	pace  <-chan time.Time
	tried int
	acked map[string]createdTopic
}

type createdTopic struct {
	id         kadm.TopicID
	partitions int
	retention  string
}

func newTopics(t *testing.T, node *broker.Node) *topics {
	admin := kadm.NewClient(newClient(t, node, kgo.RequestRetries(0)))
	return &topics{node: node, admin: admin, pace: time.Tick(10 * time.Millisecond), acked: map[string]createdTopic{}}
}

func (*topics) String() string { return "topics" }

func (w *topics) step(ctx context.Context) (bool, error) {
	<-w.pace
	w.tried++
	name := fmt.Sprint("topic-", w.tried)
	topic := createdTopic{partitions: 1 + w.tried%3, retention: fmt.Sprint(1_000_000_000 + w.tried)}
	created, err := w.admin.CreateTopic(ctx, int32(topic.partitions), 1, map[string]*string{"retention.ms": &topic.retention}, name)
	if err != nil {
		return false, lasting(err)
	}
	topic.id = created.ID
	w.acked[name] = topic
	return true, nil
}

// lasting returns err if it is a refusal that a client would not retry, and nil for what a kill may cause.
func lasting(err error) error {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		return err
	}
	return nil
}

func (w *topics) check(t *testing.T) {
	admin := kadm.NewClient(newClient(t, w.node))
	listed, err := admin.ListTopics(patiently(t))
	must.OK(t, err)
	configs, err := admin.DescribeTopicConfigs(patiently(t), slices.Collect(maps.Keys(w.acked))...)
	must.OK(t, err)
	retention := map[string]string{}
	for _, topic := range configs {
		for _, config := range topic.Configs {
			if config.Key == "retention.ms" {
				retention[topic.Name] = config.MaybeValue()
			}
		}
	}
	for name, want := range w.acked {
		if got := (createdTopic{listed[name].ID, len(listed[name].Partitions), retention[name]}); got != want {
			t.Fatalf("%s was created as %+v, and is now %+v", name, want, got)
		}
	}
	for name, topic := range listed {
		for _, p := range topic.Partitions {
			if p.Err != nil || p.Leader != w.node.ID {
				t.Fatalf("%s-%d has the leader %d and the error %v", name, p.Partition, p.Leader, p.Err)
			}
		}
	}
	t.Logf("%d topics", len(w.acked))
}
