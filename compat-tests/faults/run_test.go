package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
	"github.com/klamm-broker/klamm/compat-tests/faults/nemesis"
	"github.com/klamm-broker/klamm/compat-tests/faults/network"
	"github.com/klamm-broker/klamm/compat-tests/faults/segments"
	"github.com/klamm-broker/klamm/compat-tests/faults/workload"
	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
)

const (
	// stepTimeout bounds each step before and after the faults.
	stepTimeout = time.Minute
	// A run in which too little has succeeded goes on by an extension at a time.
	extension      = 15 * time.Second
	mostExtensions = 8
)

// run is a cluster of three combined nodes behind proxies, with its clients.
type run struct {
	// dir holds the timeline and, after close, a folder for each node.
	dir       string
	timeline  *os.File
	history   *history.History
	network   *network.Network
	cluster   *broker.Cluster
	env       *workload.Env
	workloads []workload.Workload
	nemesis   *nemesis.Nemesis

	compared int // batches
}

func settings() map[string]string {
	settings := map[string]string{
		"default.replication.factor":   "3",
		"min.insync.replicas":          "2",
		"offsets.topic.num.partitions": strconv.Itoa(workload.OffsetsPartitions),
		// These are short so that a fault of a few seconds outlasts them.
		"replica.lag.time.max.ms":                 strconv.FormatInt(nemesis.LagTime.Milliseconds(), 10),
		"replica.socket.timeout.ms":               "3000",
		"group.min.session.timeout.ms":            "1000",
		"log.flush.offset.checkpoint.interval.ms": "10000",
		// Small, so that nodes which were away catch up by snapshot.
		"metadata.log.max.record.bytes.between.snapshots": "4096",
	}
	maps.Copy(settings, workload.Settings())
	return settings
}

// A variant departs from the usual cluster.
type variant struct {
	// settings override the usual ones.
	settings map[string]string
	// rewrite edits the clients' requests.
	rewrite func(frame []byte) []byte
	// authority puts SASL_SSL on every listener, and turns the authorizer on.
	authority *pki.Identity
}

// start brings up the cluster and the workloads. Unless the result is nil, close must follow.
func start(ctx context.Context, seed uint64, v variant) (r *run, err error) {
	r = &run{workloads: workload.Standard()}
	if r.dir, err = os.MkdirTemp("", fmt.Sprintf("klamm-faults-%d-", seed)); err != nil {
		return nil, err
	}
	if r.timeline, err = os.Create(filepath.Join(r.dir, "timeline.log")); err != nil {
		return nil, err
	}
	r.history, r.network = history.New(r.timeline), network.New(v.rewrite)
	config := broker.Config{
		Kind: broker.Klamm, Nodes: make([]broker.NodeConfig, 3), Settings: settings(), Dir: r.dir, Advertise: r.network.Advertise,
	}
	maps.Copy(config.Settings, v.settings)
	if v.authority != nil {
		config = config.Secured(v.authority)
	}
	if r.cluster, err = broker.New(ctx, config); err != nil {
		r.network.Close()
		return nil, errors.Join(err, r.timeline.Close(), os.RemoveAll(r.dir))
	}
	if v.authority != nil {
		r.network.Encrypted(r.cluster)
	}
	r.env = workload.NewEnv(r.cluster, r.history)
	direct, err := r.env.Direct()
	r.nemesis = nemesis.New(r.cluster, r.network, r.history, direct, seed)
	if err := errors.Join(err, r.cluster.Launch()); err != nil {
		return r, err
	}
	if err := r.cluster.WaitReady(ctx); err != nil {
		return r, err
	}
	return r, r.each(ctx, func(w workload.Workload, ctx context.Context) error { return w.Start(ctx, r.env) })
}

func (r *run) each(ctx context.Context, step func(workload.Workload, context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for _, w := range r.workloads {
		if err := step(w, ctx); err != nil {
			return fmt.Errorf("%T: %w", w, err)
		}
	}
	return nil
}

// mix injects faults for a time, and then for as long as a slow machine needs to do that time's least work.
func (r *run) mix(ctx context.Context, duration time.Duration) error {
	err := r.mixFor(ctx, duration)
	for range mostExtensions {
		if _, tooLittle := r.history.Counts(duration); err != nil || tooLittle == nil || r.history.Violations() != nil {
			break
		}
		err = r.mixFor(ctx, extension)
	}
	return err
}

// mixFor ends early when a rule is broken, so that the logs end near the cause.
func (r *run) mixFor(ctx context.Context, duration time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	go func() {
		select {
		case <-r.history.Violated():
			cancel()
		case <-ctx.Done():
		}
	}()
	return r.nemesis.Mix(ctx)
}

// finish makes the checks that need a cluster without faults.
func (r *run) finish(ctx context.Context) error {
	r.history.Notef("the faults have stopped")
	if err := r.nemesis.AwaitHealth(ctx); err != nil {
		return err
	}
	if err := r.each(ctx, workload.Workload.Drain); err != nil {
		return err
	}
	if err := r.each(ctx, workload.Workload.Check); err != nil {
		return err
	}
	if err := r.nemesis.AwaitHealth(ctx); err != nil {
		return err
	}
	r.env.Close()
	return r.compareLogs()
}

// compareLogs waits for a moment at which the logs are equal. There is no last record to wait
// for: coordinators go on writing as the clients' sessions, locks and transactions expire.
func (r *run) compareLogs() error {
	var dataDirs []string
	for _, node := range r.cluster.Nodes() {
		dataDirs = append(dataDirs, node.DataDir)
	}
	batches, differences, err := segments.Compare(dataDirs, workload.CompactedTopic)
	for deadline := time.Now().Add(stepTimeout); (err != nil || differences != nil) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		batches, differences, err = segments.Compare(dataDirs, workload.CompactedTopic)
	}
	for _, difference := range differences {
		r.history.Violatef(history.OneValue, "%s", difference)
	}
	if r.compared = batches; err == nil && batches == 0 {
		return errors.New("no log was found on disk to compare")
	}
	return err
}

// crashLine matches the runtime's last words, and the line that a node logs when it recovers from a panic.
var crashLine = regexp.MustCompile(`(?im)^.*(panic|fatal error:|data race).*$`)

// close ends all processes and leaves the nodes' files in dir. It reports any crash.
func (r *run) close() error {
	var errs []error
	for _, node := range r.cluster.Nodes() {
		errs = append(errs, node.Kill())
		output, err := os.ReadFile(node.LogFile)
		if line := crashLine.Find(output); line != nil {
			err = fmt.Errorf("%s wrote: %s", node, line)
		}
		folder := filepath.Dir(node.LogFile)
		errs = append(errs, err, os.Rename(folder, filepath.Join(r.dir, filepath.Base(folder))))
	}
	r.env.Close()
	r.network.Close()
	return errors.Join(append(errs, r.cluster.Close(), r.timeline.Close())...)
}
