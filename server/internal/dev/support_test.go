package dev_test

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/cluster"
	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/seed"
)

// A site is a data folder, on which one cluster after another is started.
type site struct {
	*testing.T
	*dev.Controls
	ctx      context.Context
	dir      string
	brokers  int
	settings map[string]string
	running  *cluster.Cluster
}

func newSite(t *testing.T, brokers int) *site {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, dir: t.TempDir(), brokers: brokers}
	s.settings = map[string]string{"dev.mode": "true", "dev.disposable": "true", "listeners": "PLAINTEXT://127.0.0.1:0"}
	return s
}

// tryStart seeds the topic t with a record for each word.
func (s *site) tryStart(words string) error {
	values := ""
	for word := range strings.FieldsSeq(words) {
		values += "value: " + word + ", "
	}
	seeded, err := seed.Parse("seed", []byte("topics: [{name: t, records: ["+values+"]}]"))
	must.OK(s, err)
	settings := maps.Clone(s.settings)
	settings["log.dirs"] = s.dir
	running, err := cluster.Start(s.ctx, cluster.Options{Settings: settings, Brokers: s.brokers, Seed: seeded, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		s.running, s.Controls = running, running.Controls()
		s.Cleanup(func() { must.OK(s, running.Close()) })
	}
	return err
}

func (s *site) start(words string) {
	s.Helper()
	must.OK(s, s.tryStart(words))
}

func (s *site) stop() { must.OK(s, s.running.Close()) }

func (s *site) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.running.Addrs()...), kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.DisableClientMetrics())...)
	must.OK(s, err)
	return client
}

func (s *site) send(word string) {
	client := s.connect()
	defer client.Close()
	must.OK(s, client.ProduceSync(s.ctx, kgo.StringRecord(word)).FirstErr())
}

// records returns what t holds, and adds one more.
func (s *site) records() string {
	s.send("end")
	client := s.connect(kgo.ConsumeTopics("t"))
	defer client.Close()
	var words []string
	for {
		fetches := client.PollFetches(s.ctx)
		must.OK(s, fetches.Err())
		for _, r := range fetches.Records() {
			if string(r.Value) == "end" {
				return strings.Join(words, " ")
			}
			words = append(words, string(r.Value))
		}
	}
}

func (s *site) holds(want string) {
	s.Helper()
	if got := s.records(); got != want {
		s.Fatalf("the topic holds %.200q, not %.200q", got, want)
	}
}
