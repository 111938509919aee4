package cli_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

func startNodes(t *testing.T, nodes []broker.NodeConfig) (*broker.Cluster, shell) {
	cluster := broker.StartForTest(t, broker.Config{Kind: broker.Klamm, Nodes: nodes, Settings: map[string]string{
		"broker.heartbeat.interval.ms": "20000", // On a busy machine too, a change then waits for every broker, and none is fenced.
	}})
	return cluster, shell{t, []string{"-b", cluster.Addrs()[0]}}
}

// catchUp returns once every running broker knows what one of them has told, since a command may
// ask any. It makes a change, whose answer waits for them all.
func (s shell) catchUp() {
	s.Helper()
	s.run(fmt.Sprint("quota set --user nobody producer_byte_rate=", time.Now().UnixMilli()))
}

// awaitReplicas waits until each partition of "wide" is led by its first replica, and lies as accept wants.
func (s shell) awaitReplicas(accept func(replicas []int32) bool) {
	s.Helper()
	s.await("Every partition has its preferred leader", "cluster elect")
	type topic struct{ Partitions []struct{ Replicas []int32 } }
	expect.Eventually(s.T, patience, func(context.Context) error {
		partitions := decode[[]topic](s, "topic describe wide")[0].Partitions
		if slices.ContainsFunc(partitions, func(p struct{ Replicas []int32 }) bool { return len(p.Replicas) != 2 || !accept(p.Replicas) }) {
			return fmt.Errorf("the replicas are %v", partitions)
		}
		return nil
	})
	s.catchUp()
}

func TestDrainAndRebalanceKeepRecordsAndRacks(t *testing.T) {
	var nodes []broker.NodeConfig
	for _, rack := range []string{"a", "a", "b"} {
		nodes = append(nodes, broker.NodeConfig{Settings: map[string]string{"broker.rack": rack}})
	}
	cluster, s := startNodes(t, nodes)
	var lines []string
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf("%d:%0500d\n", i, i))
	}
	s.run("ping --wait --brokers 3")
	s.run("topic create wide -p 6 -r 2 -c min.insync.replicas=2")
	s.feed(strings.Join(lines, ""), "produce wide -K :")

	type plan struct{ Copies int }
	if p := decode[plan](s, "cluster drain 3 --yes"); p.Copies != 6 {
		t.Errorf("draining copied %d replicas", p.Copies)
	}
	s.awaitReplicas(func(replicas []int32) bool { return !slices.Contains(replicas, 3) })
	if p := decode[plan](s, "cluster rebalance --yes"); p.Copies != 6 {
		t.Errorf("rebalancing copied %d replicas", p.Copies)
	}
	s.awaitReplicas(func(replicas []int32) bool { return slices.Contains(replicas, 3) })
	s.await(`"rack":"a","up":true,"leaders":2,"replicas":3},{"id":3,`, "cluster health --json")

	// A broker that is down shows, and can be drained.
	must.OK(t, cluster.Node(2).Stop(t.Context()))
	s.await("Below min.insync.replicas", "cluster health")
	s.await("Broker 2 is down", "cluster health")
	s.catchUp()
	s.refuse("klamm cluster drain 2", "cluster rebalance --yes")
	s.run("cluster drain 2 --yes")
	s.await("The cluster is healthy", "cluster health")
	s.catchUp()

	read := slices.Sorted(strings.Lines(s.run("consume wide --to-end -K :")))
	if slices.Sort(lines); !slices.Equal(read, lines) {
		t.Errorf("%d records came back, of %d", len(read), len(lines))
	}
}

func TestAStalledMoveIsCancelledAndALostLeaderReplaced(t *testing.T) {
	cluster, s := startNodes(t, make([]broker.NodeConfig, 3))
	admin, err := kadm.NewOptClient(cluster.ClientOptions()...)
	must.OK(t, err)
	defer admin.Close()
	assign := func(topic string, replicas ...int32) {
		t.Helper()
		answers, err := admin.AlterPartitionAssignments(t.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
		must.OK(t, errors.Join(err, answers.Error()))
	}
	s.run("topic create pair single -p 1 -r 1 -c min.insync.replicas=1")
	assign("pair", 3, 2)
	assign("single", 1)
	s.await("No replica is moving", "cluster moves")
	must.OK(t, cluster.Node(2).Stop(t.Context()))
	s.await(`"isr":[3]`, "topic describe pair --json")

	assign("single", 2)
	s.await(`"adding":[2],"removing":[1]`, "cluster moves --json")
	s.refuse("klamm cluster moves", "cluster drain 2 --yes")
	s.run("cluster moves --cancel --yes")
	s.await(`"replicas":[1]`, "topic describe single --json")

	must.OK(t, cluster.Node(3).Stop(t.Context()))
	must.OK(t, cluster.Node(2).Start(t.Context()))
	s.await("Without a leader: pair/0.", "cluster health")
	s.catchUp()
	s.refuse("pair/0 has no leader", "consume pair")
	s.refuse("--yes", "cluster elect pair --unclean")
	s.await("Elected a leader for 1 partition", "cluster elect pair --unclean --yes")
	s.await(`"leader":2`, "topic describe pair --json")
}
