package crash

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	rounds = 50
	// longestLoad is how long a round may go on once every workload has been served.
	longestLoad = 200 * time.Millisecond
)

// A workload uses the broker through its kills, and remembers what was acknowledged.
type workload interface {
	fmt.Stringer
	// step makes one attempt. It returns an error only for an answer that the broker must never give.
	step(ctx context.Context) (acknowledged bool, err error)
	// check compares what the broker holds with what it acknowledged.
	check(t *testing.T)
}

func TestKillsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	random := seeded(t)
	node := newKlamm(t, map[string]string{"offsets.topic.segment.bytes": "1048576"})
	startTime := timedStart(t, node)
	workloads := append(newProducers(t, node, 3), newTopics(t, node), newCommits(t, node))
	load := startLoad(t, workloads)

	for range rounds {
		load.awaitProgress(t)
		time.Sleep(upTo(random, longestLoad))
		must.OK(t, node.Kill())
		for random.IntN(3) == 0 {
			killWhileStarting(t, node, upTo(random, startTime))
		}
		startTime = timedStart(t, node)
	}
	load.awaitProgress(t)
	load.stop()
	must.OK(t, node.Kill())
	must.OK(t, node.Start(patiently(t)))
	for _, w := range workloads {
		t.Run(w.String(), w.check)
	}
	checkSegmentsRolled(t, node)
}

func TestKillsDuringTheFirstStartLeaveAUsableFolder(t *testing.T) {
	random := seeded(t)
	node := newKlamm(t, nil)
	startTime := timedStart(t, node)
	for range rounds {
		must.OK(t, node.Kill())
		must.OK(t, node.Wipe(t.Context()))
		killWhileStarting(t, node, upTo(random, startTime))
		must.OK(t, node.Start(patiently(t)))

		client := newClient(t, node, kgo.DefaultProduceTopic("first"), kgo.ProducerLinger(0))
		_, err := kadm.NewClient(client).CreateTopic(patiently(t), 1, 1, nil, "first")
		must.OK(t, err)
		must.OK(t, client.ProduceSync(patiently(t), kgo.StringRecord("value")).FirstErr())
		client.Close()
	}
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func timedStart(t *testing.T, node *broker.Node) time.Duration {
	t.Helper()
	began := time.Now()
	must.OK(t, node.Start(patiently(t)))
	return time.Since(began)
}

func killWhileStarting(t *testing.T, node *broker.Node, after time.Duration) {
	t.Helper()
	must.OK(t, node.Launch())
	time.Sleep(after)
	must.OK(t, node.Kill())
}

// load runs each workload in a loop of its own.
type load struct {
	workloads []workload
	progress  []chan struct{} // unbuffered, so that only a step that ends during a wait counts
	// stop lets the steps under way finish.
	stop func()
}

func startLoad(t *testing.T, workloads []workload) *load {
	stopping, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	l := &load{workloads: workloads, stop: func() { stop(); running.Wait() }}
	t.Cleanup(l.stop)
	for _, w := range workloads {
		progress := make(chan struct{})
		l.progress = append(l.progress, progress)
		running.Go(func() {
			for stopping.Err() == nil && step(t, w, progress) {
			}
		})
	}
	return l
}

func step(t *testing.T, w workload, progress chan<- struct{}) (ok bool) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	acknowledged, err := w.step(ctx)
	if err != nil && t.Context().Err() == nil {
		t.Errorf("%s: %v", w, err)
		return false
	}
	if acknowledged {
		select {
		case progress <- struct{}{}:
		default:
		}
	}
	return true
}

func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	for i, progress := range l.progress {
		select {
		case <-progress:
		case <-patiently(t).Done():
			t.Fatalf("%s: nothing was acknowledged for %v", l.workloads[i], patience)
		}
	}
}
