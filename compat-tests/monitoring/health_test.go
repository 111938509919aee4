package monitoring

import (
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestANodeIsReadyOnlyWithAQuorum(t *testing.T) {
	t.Parallel()
	nodes, addrs := withHTTP(t, broker.ControllerOnly, broker.ControllerOnly, broker.BrokerOnly)
	cluster, err := broker.New(t.Context(), broker.Config{Kind: broker.Klamm, Nodes: nodes})
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, cluster.Close()) })
	must.OK(t, cluster.Node(1).Launch())
	must.OK(t, cluster.Node(3).Launch())
	lonely := []string{addrs[0], addrs[2]}
	for _, addr := range lonely {
		awaitPage(t, addr, "/healthz", 200, "ok")
		awaitPage(t, addr, "/readyz", 503, "quorum")
		awaitPage(t, addr, "/metrics", 200, "klamm_ready{")
	}

	must.OK(t, cluster.Node(2).Launch())
	for _, addr := range addrs {
		awaitPage(t, addr, "/readyz", 200, "ok")
		awaitPage(t, addr, "/metrics", 200, "klamm_disk_free_bytes{")
	}
	awaitPage(t, addrs[0], "/api/traffic", 403, "only a controller")

	must.OK(t, cluster.Node(2).Kill())
	for _, addr := range lonely {
		awaitPage(t, addr, "/readyz", 503, "no active controller")
		awaitPage(t, addr, "/healthz", 200, "ok")
	}
}
