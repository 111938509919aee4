package control

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/datadir"
	"github.com/klamm-broker/klamm/internal/disk/disktest"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/internal/peer/peertest"
)

const (
	combined       = "broker,controller"
	controllerOnly = "controller"
	brokerOnly     = "broker"
	threeVoters    = "1@n1:9093,2@n2:9093,3@n3:9093"
)

// cluster is a set of processes that run in no real time.
type cluster struct {
	*testing.T
	network   peertest.Network
	processes []*process // those that have not been stopped

	mu sync.Mutex
	// afterServe may fail a request that has been served, to lose its answer.
	afterServe func(*process, kmsg.Request) error
}

func inCluster(t *testing.T, test func(c *cluster)) {
	synctest.Test(t, func(t *testing.T) { test(&cluster{T: t}) })
}

// spec is how to start a process.
type spec struct {
	id       int32
	roles    string
	voters   string
	seeds    string // bootstrap servers; a lone node has neither
	machine  string // "n" and the id by default
	fs       *disktest.FS
	settings map[string]string
}

// process is one run of a node, started the way the server starts it.
type process struct {
	*Node
	spec
	host       *peertest.Host
	folders    *datadir.Set
	membership *Membership
	started    chan struct{} // closed when it serves, or has failed with err
	err        error
	log        logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func voter(id int32) spec { return spec{id: id, roles: combined, voters: threeVoters} }

func (s spec) set(name, value string) spec {
	s.settings = map[string]string{name: value}
	return s
}

func (s spec) listenerAddr() string {
	if s.roles == brokerOnly || s.voters == "" && s.seeds == "" {
		return ""
	}
	return s.machine + ":9093"
}

func (s spec) values() map[string]string {
	values := map[string]string{"node.id": fmt.Sprint(s.id), "process.roles": s.roles, "log.dirs": "/data"}
	var listeners []string
	if s.roles != controllerOnly {
		listeners = append(listeners, "PLAINTEXT://"+s.machine+":9092")
	}
	if s.voters != "" {
		values["controller.quorum.voters"], values["controller.listener.names"] = s.voters, "CONTROLLER"
	}
	if s.seeds != "" {
		values["controller.quorum.bootstrap.servers"], values["controller.listener.names"] = s.seeds, "CONTROLLER"
	}
	if s.listenerAddr() != "" {
		listeners = append(listeners, "CONTROLLER://"+s.listenerAddr())
	}
	values["listeners"] = strings.Join(listeners, ",")
	maps.Copy(values, s.settings)
	return values
}

// launch starts a process without waiting for it.
func (c *cluster) launch(s spec) *process {
	c.Helper()
	if s.machine == "" {
		s.machine = fmt.Sprint("n", s.id)
	}
	if s.fs == nil {
		s.fs = disktest.New()
	}
	node, _, err := config.NewNode(s.values())
	must.OK(c, err)
	p := &process{spec: s, host: c.network.Host(s.machine), started: make(chan struct{})}
	if p.err = c.open(p, node); p.err != nil {
		close(p.started)
		return p
	}
	c.processes = append(c.processes, p)
	c.Cleanup(func() { c.kill(p) })
	go func() {
		defer close(p.started)
		p.err = p.join(c.Context())
	}()
	return p
}

func (c *cluster) open(p *process, node *config.Node) (err error) {
	if p.folders, err = datadir.Open(p.fs, node.LogDirs, node.ID, node.ClusterID); err != nil {
		return err
	}
	listening := make(chan struct{}) // A real node has its port before it calls anyone.
	defer close(listening)
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		<-listening
		return p.host.Dial(ctx, addr)
	}
	o := Options{Node: node, FS: p.fs, Folders: p.folders, Dial: dial, DialBare: dial, Logger: slog.New(slog.NewTextHandler(&p.log, nil))}
	o.ControllerAddr = p.listenerAddr()
	if p.Node, err = Start(o); err != nil || o.ControllerAddr == "" {
		return err
	}
	p.host.Listen(o.ControllerAddr, func(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
		resp, err := p.Serve(ctx, req)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil && c.afterServe != nil {
			err = c.afterServe(p, req)
		}
		return resp, err
	})
	return nil
}

func (p *process) join(ctx context.Context) (err error) {
	if err := p.Ready(ctx); err != nil || p.roles == controllerOnly {
		return err
	}
	endpoints := []metadata.Endpoint{{Listener: "PLAINTEXT", Host: p.machine, Port: 9092}}
	if p.membership, err = p.Register(ctx, endpoints, -1, peer.MissingLogs{}, func() uint64 { return p.Image().Index() }); err != nil {
		return err
	}
	p.host.Listen(p.machine+":9092", nil)
	return p.membership.AwaitUnfenced(ctx)
}

// outcome waits for the start to end.
func (p *process) outcome() error {
	select {
	case <-p.started:
		return p.err
	case <-time.After(2 * time.Minute):
		return fmt.Errorf("node %d is still starting:\n%s", p.id, &p.log)
	}
}

func (c *cluster) start(specs ...spec) (started []*process) {
	c.Helper()
	for _, s := range specs {
		started = append(started, c.launch(s))
	}
	for _, p := range started {
		if err := p.outcome(); err != nil {
			c.Fatalf("node %d: %v\n%+v\n%s", p.id, err, p.spec, &p.log)
		}
	}
	time.Sleep(time.Millisecond) // for the news to reach everyone
	return started
}

// startThree starts voters 1 to 3 and a broker-only node 4.
func (c *cluster) startThree(roles string, settings map[string]string) (leader *process, followers []*process, broker *process) {
	c.Helper()
	var specs []spec
	for i, roles := range []string{roles, roles, roles, brokerOnly} {
		specs = append(specs, spec{id: int32(i + 1), roles: roles, voters: threeVoters, settings: settings})
	}
	all := c.start(specs...)
	leader = c.leader()
	return leader, slices.DeleteFunc(slices.Clone(all[:3]), func(p *process) bool { return p == leader }), all[3]
}

// kill ends a process as a power cut does, and returns how to start it again.
func (c *cluster) kill(p *process) spec {
	p.fs.CutPowerAt(1)
	p.host.Kill()
	p.Close()
	<-p.started
	c.processes = slices.DeleteFunc(c.processes, func(other *process) bool { return other == p })
	again := p.spec
	again.fs = p.fs.Crash(1)
	return again
}

// terminate ends a process as SIGTERM does.
func (p *process) terminate() error {
	defer p.host.Kill()
	left := p.membership.Leave(context.Background())
	if err := p.Close(); err != nil {
		return err
	}
	return left
}

// isolate makes a process look frozen to the others.
func (c *cluster) isolate(p *process) {
	for _, other := range c.processes {
		c.network.Cut(p.machine, other.machine)
		c.network.Cut(other.machine, p.machine)
	}
}

func (c *cluster) expectError(err error, text string) {
	c.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		c.Fatalf("got %v, want an error with %q", err, text)
	}
}

// await returns how long the condition took to hold.
func (c *cluster) await(what string, holds func() bool) time.Duration {
	c.Helper()
	began := time.Now()
	for !holds() {
		if time.Since(began) > time.Minute {
			c.Fatal("still waiting for", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return time.Since(began)
}

func (c *cluster) leader() (leader *process) {
	c.Helper()
	c.await("a leader", func() bool {
		for _, p := range c.processes {
			if r := p.route.get(); r.local && p.life.Err() == nil && (leader == nil || r.term > leader.route.get().term) {
				leader = p
			}
		}
		return leader != nil
	})
	return leader
}

// activeController returns the node id of the active controller, or -1.
func (n *Node) activeController() int32 {
	if r := n.route.get(); r.known() {
		return r.leader.NodeID
	}
	return -1
}

// expectUndisturbed checks that no process has failed, and all still work.
func (c *cluster) expectUndisturbed(processes ...*process) {
	c.Helper()
	time.Sleep(5 * time.Second)
	for _, p := range processes {
		must.OK(c, context.Cause(p.life))
		must.OK(c, p.createTopic(fmt.Sprint("check-", p.id, "-", p.Image().Index()), 1))
		if p.membership != nil && !p.membership.isUnfenced(p.Image()) {
			c.Fatalf("broker %d is fenced", p.id)
		}
	}
}

func (p *process) do(req kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	req.SetVersion(req.MaxVersion())
	return p.Do(ctx, req)
}

func (p *process) createTopic(name string, replicas int16) error {
	resp, err := p.do(&kmsg.CreateTopicsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: 4, ReplicationFactor: replicas},
	}})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode); err != nil {
		return err
	}
	if p.Image().Topic(name) == nil {
		return fmt.Errorf("node %d was answered before it had the topic %q", p.id, name)
	}
	return nil
}

// seesLeadersOtherThan reports whether each partition of a topic has a leader
// that is not the given node.
func (p *process) seesLeadersOtherThan(id int32, topic string) bool {
	return !slices.ContainsFunc(p.Image().Topic(topic).Partitions, func(partition *metadata.Partition) bool {
		return partition.Leader == id || partition.Leader == metadata.NoLeader
	})
}
