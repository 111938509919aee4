package server_test

import (
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAutomaticCreationPrefersTheBrokersOwnCountsToTheControllers(t *testing.T) {
	t.Parallel()
	controller := start(t, options(t, 1, map[string]string{
		"process.roles": "controller", "controller.listener.names": "CONTROLLER", "listeners": "CONTROLLER://127.0.0.1:0",
		"num.partitions": "2",
	}))
	voter := "1@" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(controller.String())
	for _, c := range []struct {
		id                   string
		settings             map[string]string
		partitions, replicas int
	}{
		{"2", map[string]string{}, 2, 1},
		{"3", map[string]string{"num.partitions": "3", "default.replication.factor": "2"}, 3, 2},
	} {
		c.settings["node.id"], c.settings["process.roles"] = c.id, "broker"
		c.settings["controller.listener.names"], c.settings["controller.quorum.voters"] = "CONTROLLER", voter
		broker := start(t, options(t, 1, c.settings))
		req := kmsg.NewPtrMetadataRequest()
		req.AllowAutoTopicCreation, req.Topics = true, []kmsg.MetadataRequestTopic{{Topic: &c.id}}
		got := must(req.RequestWith(bounded(t), connect(t, broker.Addrs()).SeedBrokers()[0]))(t).Topics[0]
		if len(got.Partitions) != c.partitions || len(got.Partitions[0].Replicas) != c.replicas {
			t.Errorf("broker %s created %+v", c.id, got)
		}
	}
}
