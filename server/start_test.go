package server_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

// watchLog returns a context that ends once the server logs text.
func watchLog(t *testing.T, o *server.Options, text string) context.Context {
	ctx, seen := context.WithCancel(context.Background())
	t.Cleanup(seen)
	o.Logger = slog.New(slog.NewTextHandler(logWatcher{[]byte(text), seen}, nil))
	return ctx
}

type logWatcher struct {
	text []byte
	seen func()
}

func (w logWatcher) Write(line []byte) (int, error) {
	if bytes.Contains(line, w.text) {
		w.seen()
	}
	return len(line), nil
}

func TestMinISRThatTheClusterOverridesGetsAWarning(t *testing.T) {
	t.Parallel()
	o := options(t, 1, map[string]string{"min.insync.replicas": "2"})
	warned := watchLog(t, &o, "min.insync.replicas is ignored")
	must.OK(t, start(t, o).Close())
	if warned.Err() != nil {
		t.Fatal("the first start warned")
	}
	o.Settings["min.insync.replicas"] = "3"
	if start(t, o); warned.Err() == nil {
		t.Error("the second start did not warn")
	}
}

func TestFolderOfThreeBrokersRefusesTwoAndStaysWhole(t *testing.T) {
	t.Parallel()
	o := options(t, 3, map[string]string{"create.topics": "a:1:3"})
	must.OK(t, start(t, o).Close())
	delete(o.Settings, "create.topics")
	o.Brokers = 2
	if _, err := server.Start(bounded(t), o); err == nil || !strings.Contains(err.Error(), "start at least 3 brokers") {
		t.Fatal("two brokers:", err)
	}
	o.Brokers = 3
	if topics := must.Get(admin(t, start(t, o)).ListTopics(bounded(t)))(t); !topics.Has("a") {
		t.Errorf("three brokers have the topics %v", topics.Names())
	}
}

func TestRestartedClusterSpreadsItsLeaders(t *testing.T) {
	t.Parallel()
	o := options(t, 3, map[string]string{"create.topics": "a:6:3"})
	must.OK(t, start(t, o).Close())
	for _, p := range must.Get(admin(t, start(t, o)).ListTopics(bounded(t)))(t)["a"].Partitions {
		if p.Leader != p.Replicas[0] {
			t.Errorf("broker %d leads the replicas %v", p.Leader, p.Replicas)
		}
	}
}

func TestTopicInTheSettingsWaitsForBrokersThatStartLater(t *testing.T) {
	t.Parallel()
	broker, settings := startController(t, nil), map[string]string{"create.topics": "a:1:2"}
	early := broker(2, settings)
	waiting, result := watchLog(t, &early, "waiting for more brokers"), make(chan error, 1)
	go func() {
		s, err := server.Start(bounded(t), early)
		if err == nil {
			err = s.Close()
		}
		result <- err
	}()
	select {
	case err := <-result:
		t.Fatal("it did not wait:", err)
	case <-waiting.Done():
	}
	late := start(t, broker(3, settings))
	must.OK(t, <-result)
	if got := must.Get(admin(t, late).ListTopics(bounded(t)))(t)["a"].Partitions.NumReplicas(); got != 2 {
		t.Errorf("the topic has %d replicas", got)
	}
}
