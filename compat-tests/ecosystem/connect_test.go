package ecosystem

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// A source copies a growing file to a topic, exactly once, and a sink copies that to another file.
// Both start on one worker. A second joins and is given one of them; then the first is killed.
func TestConnectorsMoveBetweenWorkersAndLoseNothing(t *testing.T) {
	c := startTested(t)
	c.createTopic("lines", 1, nil)
	input, output := save(t, "input", ""), save(t, "output", "")
	topic := c.read("lines")
	flows := func() { topic.atLeast(len(topic.atLeast(0)) + 100) }

	first := startWorker(c)
	first.create("source", map[string]string{
		"connector.class": "FileStreamSource", "file": input, "topic": "lines", "exactly.once.support": "required",
	})
	first.create("sink", map[string]string{
		"connector.class": "FileStreamSink", "file": output, "topics": "lines",
		"consumer.override.isolation.level": "read_committed",
	})
	first.awaitTasksOn(first, first)
	stopWriting := keepAppending(t, input)
	flows()

	second := startWorker(c)
	second.awaitTasksOn(first, second)
	flows()
	first.kill()
	second.awaitTasksOn(second, second)
	flows()

	written := stopWriting()
	var inTopic []string
	for _, r := range topic.atLeast(len(written)) {
		inTopic = append(inTopic, string(r.Value))
	}
	if diff := cmp.Diff(written, inTopic); diff != "" {
		t.Errorf("the topic differs from the input (-want +got):\n%s", diff)
	}
	expect.Eventually(t, patience, func(context.Context) error {
		text, err := os.ReadFile(output)
		must.OK(t, err)
		// A sink may write a line again after a move. Lines are numbered so that they sort.
		if got := slices.Compact(slices.Sorted(strings.FieldsSeq(string(text)))); !slices.Equal(got, written) {
			return fmt.Errorf("the output has %d distinct lines, and the input %d", len(got), len(written))
		}
		return nil
	})
}

// keepAppending adds lines to a file until stop, which returns them.
func keepAppending(t *testing.T, path string) (stop func() []string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must.OK(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	var lines []string
	writing.Go(func() {
		defer file.Close()
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			line := fmt.Sprintf("line-%06d", len(lines))
			if _, err := fmt.Fprintln(file, line); err != nil {
				t.Error(err)
				return
			}
			lines = append(lines, line)
		}
	})
	t.Cleanup(writing.Wait)
	return func() []string {
		cancel()
		writing.Wait()
		return lines
	}
}

// A worker is Kafka Connect in distributed mode.
type worker struct {
	*program
	addr string // of its REST API, and its name in the group
}

func startWorker(c *cluster) worker {
	addr := broker.FreeAddr(c.t)
	settings := save(c.t, "worker.properties", fmt.Sprintf(`
		bootstrap.servers=%s
		listeners=http://%s
		group.id=workers
		config.storage.topic=connect-configs
		offset.storage.topic=connect-offsets
		status.storage.topic=connect-status
		key.converter=org.apache.kafka.connect.storage.StringConverter
		value.converter=org.apache.kafka.connect.storage.StringConverter
		exactly.once.source.support=enabled
		offset.flush.interval.ms=1000
		scheduled.rebalance.max.delay.ms=0
		consumer.session.timeout.ms=10000
		plugin.discovery=service_load
	`, c.bootstrap(), addr))
	line := java(c.t, connectJars(c.t), "org.apache.kafka.connect.cli.ConnectDistributed", settings)
	return worker{startProgram(c.t, "the worker at "+addr, line...), addr}
}

func (w worker) create(connector string, settings map[string]string) {
	w.t.Helper()
	body, err := json.Marshal(settings)
	must.OK(w.t, err)
	expect.Eventually(w.t, patience, func(ctx context.Context) error {
		_, err := callJSON[struct{}](ctx, http.MethodPut, "http://"+w.addr+"/connectors/"+connector+"/config", body)
		return err
	})
}

type connectorStatus struct {
	Status struct {
		Tasks []struct {
			State, Trace string
			Worker       string `json:"worker_id"`
		}
	}
}

// awaitTasksOn waits until w reports one running task on each of the workers, in any order.
func (w worker) awaitTasksOn(workers ...worker) {
	w.t.Helper()
	var want []string
	for _, host := range workers {
		want = append(want, host.addr+" RUNNING")
	}
	slices.Sort(want)
	expect.Eventually(w.t, patience, func(ctx context.Context) error {
		connectors, err := callJSON[map[string]connectorStatus](ctx, http.MethodGet, "http://"+w.addr+"/connectors?expand=status", nil)
		var got []string
		for _, connector := range connectors {
			for _, task := range connector.Status.Tasks {
				got = append(got, task.Worker+" "+task.State+task.Trace)
			}
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("the tasks are %q, want %q", got, want)
		}
		return err
	})
}
