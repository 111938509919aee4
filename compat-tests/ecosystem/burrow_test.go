package ecosystem

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
)

// Burrow takes offsets from the records of __consumer_offsets, which it decodes itself. Debian's 1.2.1 is
// older than Kafka 4 in two ways: it needs a relay for ListOffsets, and it decodes only old records.
func TestBurrowReportsLag(t *testing.T) {
	c := startCluster(t, broker.Config{
		Kind: testedKind(t),
		Advertise: func(_ int32, l broker.Listener, bound string) (string, error) {
			if l != broker.Client {
				return bound, nil
			}
			return startRelay(t, bound), nil
		},
	})
	c.createTopic("orders", orderPartitions, nil)
	c.produce(orders("first", 10)...)
	commitWithExpiry(c, "billing", positions{0: 10, 1: 10, 2: 10})
	commitWithExpiry(c, "audit", positions{0: 1, 1: 4, 2: 10})

	b := startBurrow(c)
	b.await("billing", positions{0: 0, 1: 0, 2: 0})
	b.await("audit", positions{0: 9, 1: 6, 2: 0})
	c.produce(orders("second", 5)...)
	commitWithExpiry(c, "audit", positions{0: 8})
	b.await("billing", positions{0: 5, 1: 5, 2: 5})
	b.await("audit", positions{0: 7, 1: 11, 2: 5})
}

// commitWithExpiry commits as an old client does, which the broker stores as a record of version 1.
func commitWithExpiry(c *cluster, group string, at positions) {
	c.t.Helper()
	topic := kmsg.OffsetCommitRequestTopic{Topic: "orders"}
	for partition, offset := range at {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset})
	}
	req := kmsg.OffsetCommitRequest{
		Group: group, Generation: -1, RetentionTimeMillis: time.Hour.Milliseconds(), Topics: []kmsg.OffsetCommitRequestTopic{topic},
	}
	client := c.newClient(kgo.MaxVersions(kversion.V2_0_0()))
	expect.Eventually(c.t, patience, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
	})
}

type burrow struct {
	t    *testing.T
	addr string
}

func startBurrow(c *cluster) burrow {
	b := burrow{c.t, broker.FreeAddr(c.t)}
	settings := save(c.t, "burrow.toml", fmt.Sprintf(`
		general.pidfile = "burrow.pid"
		zookeeper.servers = [%q]
		httpserver.default.address = %q
		client-profile.only.kafka-version = "2.1.0"
		storage.default = { class-name = "inmemory", min-distance = 0 }
		evaluator.default = { class-name = "caching", expire-cache = 1 }
		cluster.local = { class-name = "kafka", servers = [%[3]q], client-profile = "only", topic-refresh = 1, offset-refresh = 1 }
		consumer.local = { class-name = "kafka", servers = [%[3]q], client-profile = "only", cluster = "local" }
	`, startZooKeeper(c.t), b.addr, c.bootstrap()))
	startProgram(c.t, "Burrow", "Burrow", "--config-dir", filepath.Dir(settings))
	return b
}

// startZooKeeper returns the address of a new ZooKeeper. Burrow does not start without one.
func startZooKeeper(t *testing.T) string {
	addr := broker.FreeAddr(t)
	host, port, _ := strings.Cut(addr, ":")
	settings := save(t, "zoo.cfg", fmt.Sprintf(`
		clientPortAddress=%s
		clientPort=%s
		dataDir=%s
		admin.enableServer=false
	`, host, port, t.TempDir()))
	startProgram(t, "ZooKeeper", java(t, connectJars(t), "org.apache.zookeeper.server.ZooKeeperServerMain", settings)...)
	// It listens before it serves, and only then has a mode.
	expect.Eventually(t, patience, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		defer conn.Close()
		if _, err := conn.Write([]byte("srvr")); err != nil {
			return err
		}
		status, err := io.ReadAll(conn)
		if err == nil && !strings.Contains(string(status), "Mode: standalone") {
			return fmt.Errorf("ZooKeeper says %q", status)
		}
		return err
	})
	return addr
}

type groupLag struct {
	Status struct {
		Partitions []struct {
			Partition int32
			Lag       int64 `json:"current_lag"`
		}
	}
}

// await waits until Burrow reports the lag of each partition.
func (b burrow) await(group string, want positions) {
	b.t.Helper()
	expect.Eventually(b.t, patience, func(ctx context.Context) error {
		report, err := callJSON[groupLag](ctx, http.MethodGet, "http://"+b.addr+"/v3/kafka/local/consumer/"+group+"/lag", nil)
		got := positions{}
		for _, p := range report.Status.Partitions {
			got[p.Partition] = p.Lag
		}
		if err == nil && !cmp.Equal(got, want) {
			return fmt.Errorf("the lag of %s is %v, want %v", group, got, want)
		}
		return err
	})
}
