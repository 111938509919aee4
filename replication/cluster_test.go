package replication_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/controller"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/replication"
)

const (
	clusterID = "replication-test-clust"
	maxLag    = 10 * time.Second
)

type settings = map[string]string

// cluster joins Managers with real logs to the real controller, inside a synctest
// bubble. Sessions never expire; a test fences a broker itself.
type cluster struct {
	t       *testing.T
	node    *config.Node
	brokers map[int32]*broker
	network *network

	mu         sync.Mutex
	image      *metadata.Image
	controller *controller.Controller
	requests   []kmsg.Request          // that Managers sent
	intercept  func(kmsg.Request) bool // true keeps a Manager's request from the controller
}

func withCluster(t *testing.T, brokers int32, overrides settings, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		values := settings{
			"replica.lag.time.max.ms":      strconv.Itoa(int(maxLag.Milliseconds())),
			"broker.session.timeout.ms":    "2000000000",
			"auto.leader.rebalance.enable": "false",
		}
		maps.Copy(values, overrides)
		node, _, err := config.NewNode(values)
		must.OK(t, err)
		c := &cluster{
			t: t, node: node, brokers: map[int32]*broker{}, network: newNetwork(t),
			image: metadata.Empty(), controller: controller.New(rand.Reader, time.Now()),
		}
		c.commit(controller.Bootstrap(clusterID))
		for id := int32(1); id <= brokers; id++ {
			c.brokers[id] = &broker{cluster: c, id: id, fs: disktest.New(), cleanEpoch: -1, wake: make(chan struct{}, 1)}
		}
		defer c.close()
		for id := int32(1); id <= brokers; id++ {
			c.brokers[id].start()
		}
		test(t, c)
	})
}

func (c *cluster) close() {
	for _, b := range c.brokers {
		if b.running {
			b.halt()
			if open := b.fs.Stats().OpenFiles; open > 0 {
				c.t.Errorf("broker %d left %d files open", b.id, open)
			}
		}
	}
}

// settle lets everything happen that takes no more than a few retries.
func settle() { pass(20 * time.Millisecond) }

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// commit needs c.mu once brokers run.
func (c *cluster) commit(records []metadata.Record) {
	for len(records) > 0 {
		image, err := c.image.Apply(c.image.Index()+1, records)
		if err != nil {
			c.t.Errorf("the controller's records do not apply: %v", err)
			return
		}
		c.image = image
		records, _ = c.controller.Tick(c.input())
	}
	for _, b := range c.brokers {
		b.notify()
	}
}

func (c *cluster) input() controller.Input {
	return controller.Input{Image: c.image, Settings: c.node.Broker(c.image.ClusterConfigs(), nil), Now: time.Now()}
}

func (c *cluster) current() *metadata.Image {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.image
}

func (c *cluster) handle(req kmsg.Request) kmsg.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	decision := c.controller.Handle(c.input(), req)
	c.commit(decision.Records)
	return decision.Response
}

func (c *cluster) do(req kmsg.Request) kmsg.Response {
	req.SetVersion(req.MaxVersion())
	defer settle()
	return c.handle(req)
}

func (c *cluster) fromManager(_ context.Context, req kmsg.Request) (kmsg.Response, error) {
	c.mu.Lock()
	c.requests = append(c.requests, req)
	intercept := c.intercept
	c.mu.Unlock()
	if intercept != nil && intercept(req) {
		return nil, kerr.RequestTimedOut
	}
	return c.handle(req), nil
}

func (c *cluster) setIntercept(intercept func(kmsg.Request) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.intercept = intercept
}

// holdProposals keeps AlterPartition from the controller until the result is called.
func (c *cluster) holdProposals() (release func()) {
	c.setIntercept(func(req kmsg.Request) bool { return req.Key() == kmsg.AlterPartition.Int16() })
	return func() { c.setIntercept(nil) }
}

func (c *cluster) proposals() (all []*kmsg.AlterPartitionRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, req := range c.requests {
		if proposal, ok := req.(*kmsg.AlterPartitionRequest); ok {
			all = append(all, proposal)
		}
	}
	return all
}

func (c *cluster) fence(id int32) {
	defer settle()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commit(c.controller.BrokerGone(c.input(), id, c.image.Broker(id).Epoch))
}

func (c *cluster) unfence(id int32) {
	image := c.current()
	for range 2 { // The first after a fence for death proves nothing.
		c.do(&kmsg.BrokerHeartbeatRequest{BrokerID: id, BrokerEpoch: image.Broker(id).Epoch, CurrentMetadataOffset: int64(image.Index())})
	}
	if c.current().Broker(id).Fenced {
		c.t.Fatalf("broker %d stays fenced", id)
	}
}

func (c *cluster) configure(resource kmsg.ConfigResourceType, name string, values settings) {
	c.t.Helper()
	r := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: resource, ResourceName: name}
	for key, value := range values {
		r.Configs = append(r.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	resp := c.do(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{r}})
	must.OK(c.t, kerr.ErrorForCode(resp.(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode))
}

// broker is a machine, which may be stopped and started again.
type broker struct {
	*cluster
	id         int32
	fs         *disktest.FS
	folder     byte
	moreDirs   []string
	failedDirs map[string]error
	cleanEpoch int64
	wake       chan struct{}

	running bool
	epoch   int64
	store   *log.Store
	manager *replication.Manager
	end     context.CancelFunc
	tasks   sync.WaitGroup
	behind  bool // under cluster.mu: it gets no images
}

const dataDir = "/data"

func (b *broker) start() {
	b.t.Helper()
	var incarnation [16]byte
	_, _ = rand.Read(incarnation[:]) // it never fails
	registration := &kmsg.BrokerRegistrationRequest{
		BrokerID: b.id, ClusterID: clusterID, IncarnationID: incarnation, Rack: new(fmt.Sprint("rack-", b.id)),
		Listeners: []kmsg.BrokerRegistrationRequestListener{{Name: "INTERNAL", Host: "broker", Port: uint16(b.id)}},
		LogDirs:   [][16]byte{{1, byte(b.id), b.folder}}, PreviousBrokerEpoch: b.cleanEpoch,
	}
	resp := b.do(registration).(*kmsg.BrokerRegistrationResponse)
	must.OK(b.t, kerr.ErrorForCode(resp.ErrorCode))
	b.epoch, b.cleanEpoch, b.running = resp.BrokerEpoch, -1, true

	logger, static := slog.New(slog.DiscardHandler), b.node.Broker(nil, nil)
	dirs := append([]string{dataDir}, b.moreDirs...)
	for _, dir := range dirs {
		must.OK(b.t, b.fs.MkdirAll(dir))
	}
	must.OK(b.t, b.fs.SyncDir("/"))
	var err error
	b.store, err = log.OpenStore(log.StoreOptions{
		FS: b.fs, Dirs: dirs, Failed: b.failedDirs, Settings: func() *config.Broker { return static }, Logger: logger,
		OnFailure: func(ids []log.ID) { b.manager.LogsFailed(ids) },
	})
	must.OK(b.t, err)
	b.manager = replication.New(replication.Options{
		NodeID: b.id, InterBrokerListener: "INTERNAL", Store: b.store, Logger: logger,
		Dial: b.network.dialer(b.id), Controller: b.fromManager,
	})
	ctx, end := context.WithCancel(context.Background())
	b.end = end
	b.tasks.Go(func() { b.reconcile(ctx) })
	b.network.listen(b.id, b.manager)
	b.notify()
	b.unfence(b.id)
}

func (b *broker) notify() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *broker) reconcile(ctx context.Context) {
	var (
		last    *metadata.Image
		current *config.Broker
	)
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.wake:
		}
		b.mu.Lock()
		image, behind := b.image, b.behind
		b.mu.Unlock()
		if behind || image == last {
			continue
		}
		if last == nil || image.ConfigsChanged(last) {
			current = b.node.Broker(image.ClusterConfigs(), image.BrokerConfigs(b.id))
		}
		b.manager.Apply(image, current, b.epoch)
		last = image
	}
}

// holdImages keeps metadata from the broker until the result is called.
func (b *broker) holdImages() (release func()) {
	set := func(behind bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.behind = behind
		b.notify()
	}
	set(true)
	return func() {
		set(false)
		synctest.Wait()
	}
}

func (b *broker) halt() {
	b.running = false
	b.end()
	b.tasks.Wait()
	b.network.unlisten(b.id)
	b.manager.Close()
	_ = b.store.Close() // a test may have broken the disk
}

// stop is a clean stop. Like the ones below, it gets the broker fenced.
func (b *broker) stop() {
	b.halt()
	b.cleanEpoch = b.epoch
	b.fence(b.id)
}

func (b *broker) stopWith(disk *disktest.FS) {
	b.halt()
	b.fs = disk
	b.fence(b.id)
}

func (b *broker) kill()     { b.stopWith(b.fs.Kill()) }
func (b *broker) cutPower() { b.stopWith(b.fs.Crash(0)) }

func (b *broker) wipe() {
	b.folder++
	b.stopWith(disktest.New())
}

func (b *broker) stores(topic string) bool {
	return slices.ContainsFunc(b.store.Stored(), func(id log.ID) bool { return id.Topic == topic })
}
