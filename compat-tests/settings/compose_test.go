package settings

import (
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestComposeBlocksStartAsTheyAre(t *testing.T) {
	const clusterID = "c2FtcGxlLWNsdXN0ZXItMQ"
	for name, c := range map[string]struct {
		clusterID string // "" if the block gives none
		topics    map[string]int
		// A block with no listeners would bind every interface, so a flag keeps it on loopback.
		flag string
	}{
		"apache-one":             {topics: map[string]int{"greetings": 3}},
		"apache-three":           {clusterID: clusterID},
		"apache-isolated":        {},
		"confluent-one":          {clusterID: clusterID},
		"confluent-three":        {clusterID: clusterID},
		"confluent-zookeeper":    {flag: "--override=listeners=PLAINTEXT://127.0.0.1:${peer1},PLAINTEXT_HOST://127.0.0.1:${client1}"},
		"bitnami-one":            {},
		"bitnami-three":          {clusterID: "abcdefghijklmnopqrstuv"},
		"wurstmeister-host-name": {topics: map[string]int{"orders": 3, "users": 1}, flag: "--listen=127.0.0.1:${client1}"},
		"wurstmeister-listeners": {topics: map[string]int{"orders": 3, "users": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.startCompose(sample(t, name+".env"), c.flag)
			cluster, err := s.serves().Metadata(s.ctx)
			must.OK(t, err)
			if c.clusterID != "" && cluster.Cluster != c.clusterID {
				t.Errorf("the cluster's id is %q, want %q", cluster.Cluster, c.clusterID)
			}
			for topic, want := range c.topics {
				if got := len(cluster.Topics[topic].Partitions); got != want {
					t.Errorf("%s has %d partitions, want %d", topic, got, want)
				}
			}
		})
	}
}

// Such brokers know of each other only through ZooKeeper. Started anyway, they would be three clusters.
func TestZooKeeperClusterIsToldWhatToSet(t *testing.T) {
	s := newSite(t)
	s.startCompose(sample(t, "wurstmeister-three.env"))
	for _, n := range s.nodes {
		select {
		case <-n.ended:
		case <-time.After(patience):
			t.Fatal("a node keeps running")
		}
		if output := n.output(t); n.err == nil || !strings.Contains(output, "controller.quorum.voters") {
			t.Errorf("a node ended with %v and printed %q, want a failure that names controller.quorum.voters", n.err, output)
		}
	}
}
