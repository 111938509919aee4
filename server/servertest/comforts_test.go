package servertest_test

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/server/servertest"
)

// A journal is a log that a test may read while it is written.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) has(part string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Contains(j.text.String(), part)
}

// serveWith starts a broker that is in dev mode only if the settings say so.
func serveWith(t *testing.T, settings map[string]string) (*bench, *journal) {
	t.Helper()
	settings, logged := quickSettings(settings), new(journal)
	settings["listeners"], settings["log.dirs"] = "PLAINTEXT://127.0.0.1:0", t.TempDir()
	s, err := server.Start(t.Context(), server.Options{Settings: settings, Logger: slog.New(slog.NewTextHandler(logged, nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return benchAt(t, s.Addrs()), logged
}

func TestAReplicationFactorIsLoweredOnlyInDevMode(t *testing.T) {
	t.Parallel()
	for _, settings := range []map[string]string{
		{"dev.lower.replication.factor": "true"},
		{"dev.mode": "true", "dev.lower.replication.factor": "false"},
	} {
		b, logged := serveWith(t, settings)
		if _, err := b.admin.CreateTopic(b.ctx, 1, 3, nil, "t"); !errors.Is(err, kerr.InvalidReplicationFactor) || logged.has("dev mode lowers") {
			t.Errorf("with %v: %v", settings, err)
		}
	}

	b, logged := serveWith(t, map[string]string{
		"dev.mode": "true", "default.replication.factor": "3", "min.insync.replicas": "2",
		"offsets.topic.replication.factor": "3", "transaction.state.log.replication.factor": "3", "transaction.state.log.min.isr": "2",
	})
	for topic, factor := range map[string]int16{"t": 3, "by-default": -1} {
		if created, err := b.admin.CreateTopic(b.ctx, 1, factor, map[string]*string{"min.insync.replicas": new("3")}, topic); err != nil || created.ReplicationFactor != 1 {
			t.Fatalf("created %+v: %v", created, err)
		}
	}
	b.client(kgo.TransactionalID("x")).transact("a", kgo.TryCommit)
	m := b.join("classic", "g", "m")
	must.OK(b.t, m.CommitRecords(b.ctx, m.read(1)...))
	if !logged.has("dev.lower.replication.factor") || !logged.has("dev.leave.on.disconnect") || !logged.has("topic=t asked=3 given=1") {
		t.Error("the log does not tell of it")
	}
}

func TestOnlyADynamicMemberThatHungUpInDevModeLeaves(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	strict, _ := serveWith(t, map[string]string{"dev.leave.on.disconnect": "true"})
	switchedOff, _ := serveWith(t, map[string]string{"dev.mode": "true", "dev.leave.on.disconnect": "false"})
	for _, other := range []*bench{strict, switchedOff} {
		other.create("t", 1)
		other.client().write("t", "a")
		m := other.join("consumer", "g", "m")
		m.read(1)
		m.kill()
	}
	b.create("t", 1)
	stayers := map[string]*groupMember{
		"static-classic":  b.join("classic", "static-classic", "m", kgo.InstanceID("i")),
		"static-consumer": b.join("consumer", "static-consumer", "m", kgo.InstanceID("i")),
		"dropped":         b.join("consumer", "dropped", "dropped"),
		"delayed":         b.join("consumer", "delayed", "delayed"),
	}
	for group := range stayers {
		b.WaitStable(group, 1)
	}
	b.awaitBeats(stayers["static-classic"])
	b.WaitFault(b.AddFault(servertest.Fault{ClientID: "dropped", API: "ConsumerGroupHeartbeat", Drop: true}), 1)
	b.WaitFault(b.AddFault(servertest.Fault{ClientID: "delayed", API: "ConsumerGroupHeartbeat", Delay: time.Hour}), 1)
	for _, m := range stayers {
		m.kill()
	}

	// These die last, so by the time that they have left, the others would have.
	for _, kind := range groupKinds {
		m := b.join(kind, kind, kind)
		if b.WaitStable(kind, 1); kind == "classic" {
			b.awaitBeats(m)
		}
		m.kill()
	}
	b.client().write("t", "a")
	for _, kind := range groupKinds[:2] {
		b.join(kind, kind, "successor").read(1)
	}
	b.join("share", "share", "successor")
	b.WaitFault(b.AddFault(servertest.Fault{API: "ShareFetch", ClientID: "successor", Delay: 1}), 1) // It has joined.
	b.WaitStable("share", 1)
	for group := range stayers {
		b.WaitStable(group, 1)
	}
	for _, other := range []*bench{strict, switchedOff} {
		if partitions, _ := other.assignments("consumer"); len(partitions) != 1 {
			t.Errorf("without the comfort, the group has %v", partitions)
		}
	}
}

func TestACrashCostsNoMembership(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.create("t", 1)
	b.client().write("t", "a")
	stayer := b.join("consumer", "stayer", "m")
	b.WaitStable("stayer", 1)
	b.CrashBroker(1)
	stayer.kill()
	b.RestartBroker(1)

	// By the time that this one has left, the other would have.
	leaver := b.join("consumer", "leaver", "m")
	leaver.read(1)
	leaver.kill()
	b.join("consumer", "leaver", "successor").read(1)
	b.WaitStable("stayer", 1)
}
