package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
)

const (
	// patience bounds every wait for something that must happen.
	patience       = time.Minute
	patienceMillis = int32(patience / time.Millisecond)
)

// client is a test with its cluster.
type client struct {
	*testing.T
	cluster *broker.Cluster
	// home is the broker that is asked when any would do.
	home int32
}

func newClient(t *testing.T, cluster *broker.Cluster) *client {
	nodes := cluster.Nodes()
	first := slices.IndexFunc(nodes, func(n *broker.Node) bool { return n.Roles != broker.ControllerOnly })
	return &client{T: t, cluster: cluster, home: nodes[first].ID}
}

func (c *client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func differs[T any](what string, got, want T) error {
	if !cmp.Equal(got, want, cmpopts.EquateEmpty()) {
		return fmt.Errorf("%s: got %+v, want %+v", what, got, want)
	}
	return nil
}

func wantEqual[T any](c *client, what string, got, want T) {
	c.Helper()
	c.must(differs(what, got, want))
}

func sorted(ids []int32) []int32 { return slices.Sorted(slices.Values(ids)) }

// wantCode takes nil for success.
func (c *client) wantCode(what string, code int16, want error) {
	c.Helper()
	if got := kerr.ErrorForCode(code); !errors.Is(got, want) {
		c.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// eventually fails the test with the last error of a condition that does not come true.
func (c *client) eventually(condition func() error) {
	c.Helper()
	expect.Eventually(c, patience, func(context.Context) error { return condition() })
}

// patient returns a context for one thing that must happen.
func (c *client) patient() context.Context { return expect.Within(c, patience) }

// request is a kmsg request whose answer has type R.
type request[R kmsg.Response] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (R, error)
}

// ask sends req to one broker, once and at the version set in it, and returns the answer.
func ask[R kmsg.Response](c *client, id int32, req request[R]) R {
	c.Helper()
	return send(c, id, req)()
}

// send sends req now, and returns a function that reads its answer.
func send[R kmsg.Response](c *client, id int32, req request[R]) func() R {
	c.Helper()
	conn, err := new(net.Dialer).DialContext(c.Context(), "tcp", c.cluster.Node(id).Addr())
	c.must(err)
	c.must(conn.SetDeadline(time.Now().Add(patience)))
	_, err = conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("cluster-test")).AppendRequest(nil, req, 1))
	c.must(err)
	return func() R {
		c.Helper()
		defer conn.Close()
		var header struct{ Size, CorrelationID int32 }
		if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
			c.Fatalf("node %d did not answer %s: %v", id, kmsg.NameForKey(req.Key()), err)
		}
		body := kbin.Reader{Src: make([]byte, header.Size-4)}
		_, err := io.ReadFull(conn, body.Src)
		c.must(err)
		resp := req.ResponseKind()
		if resp.IsFlexible() {
			kmsg.SkipTags(&body)
		}
		c.must(resp.ReadFrom(body.Src))
		return resp.(R)
	}
}

// connect returns a franz-go client that lasts as long as the test.
func (c *client) connect(options ...kgo.Opt) *kgo.Client {
	c.Helper()
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.cluster.Node(c.home).Addr()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.FetchMaxWait(200 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}, options)...)
	c.must(err)
	c.Cleanup(client.Close)
	return client
}

func (c *client) admin() *kadm.Client { return kadm.NewClient(c.connect()) }

func (c *client) addNode(roles broker.Roles, settings map[string]string) *broker.Node {
	c.Helper()
	node, err := c.cluster.AddNode(c.Context(), broker.NodeConfig{Roles: roles, Settings: settings})
	c.must(err)
	return node
}

// metadata describes the named topics, or all if none is named.
func (c *client) metadata(id int32, topics ...string) *kmsg.MetadataResponse {
	c.Helper()
	req := &kmsg.MetadataRequest{Version: 12}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return ask(c, id, req)
}

func liveBrokers(m *kmsg.MetadataResponse) (ids []int32) {
	for _, b := range m.Brokers {
		ids = append(ids, b.NodeID)
	}
	return sorted(ids)
}

// awaitHealth waits until each of the brokers lists just those, and sees every replica in sync.
func (c *client) awaitHealth(brokers ...int32) {
	c.Helper()
	c.eventually(func() error {
		var errs []error
		for _, id := range brokers {
			m := c.metadata(id)
			errs = append(errs, differs(fmt.Sprint("the brokers that node ", id, " lists"), liveBrokers(m), brokers))
			for _, topic := range m.Topics {
				for _, p := range topic.Partitions {
					errs = append(errs, kerr.ErrorForCode(p.ErrorCode),
						differs(fmt.Sprintf("the ISR of %s-%d", *topic.Topic, p.Partition), sorted(p.ISR), sorted(p.Replicas)))
				}
			}
		}
		return errors.Join(errs...)
	})
}
