package server_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestAutomaticCreationPrefersTheBrokersOwnCountsToTheControllers(t *testing.T) {
	t.Parallel()
	broker := startController(t, map[string]string{"num.partitions": "2"})
	for _, c := range []struct {
		id                   int32
		settings             map[string]string
		partitions, replicas int
	}{
		{2, nil, 2, 1},
		{3, map[string]string{"num.partitions": "3", "default.replication.factor": "2"}, 3, 2},
	} {
		s := start(t, broker(c.id, c.settings))
		req := kmsg.NewPtrMetadataRequest()
		req.AllowAutoTopicCreation, req.Topics = true, []kmsg.MetadataRequestTopic{{Topic: new(fmt.Sprint(c.id))}}
		got := must.Get(req.RequestWith(bounded(t), connect(t, s.Addrs()).SeedBrokers()[0]))(t).Topics[0]
		if len(got.Partitions) != c.partitions || len(got.Partitions[0].Replicas) != c.replicas {
			t.Errorf("broker %d created %+v", c.id, got)
		}
	}
}
