package config

import (
	"fmt"
	"slices"
	"testing"
)

func find(t *testing.T, entries []Entry, name string) Entry {
	t.Helper()
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		t.Fatalf("%s is not described", name)
	}
	return entries[i]
}

// summary prints VALUE/SOURCE, flags, and each synonym as NAME=VALUE/SOURCE.
func summary(e Entry) string {
	show := func(v *string) string {
		if v == nil {
			return "null"
		}
		return *v
	}
	line := fmt.Sprintf("%s/%d", show(e.Value), e.Source)
	if e.ReadOnly {
		line += " read-only"
	}
	if e.Sensitive {
		line += " sensitive"
	}
	for _, s := range e.Synonyms {
		line += fmt.Sprintf(" %s=%s/%d", s.Name, show(s.Value), s.Source)
	}
	return line
}

func TestDescriptionsHaveKafkasValuesSourcesAndSynonyms(t *testing.T) {
	b := mustNode(t, pairs("node.id=4 log.roll.hours=2 log.segment.bytes=2000000 ssl.key.password=secret")).Broker(
		pairs("log.retention.ms=088 plugin.token=secret"), pairs("log.retention.ms=077 leader.replication.throttled.rate=5"))
	topic := b.DescribeTopic(pairs("cleanup.policy=compact,compact min.cleanable.dirty.ratio=1e-4 preallocate=TRUE"))
	broker, cluster := b.DescribeBroker(), b.DescribeCluster()
	for _, c := range []struct {
		entries    []Entry
		name, want string
	}{
		{topic, "cleanup.policy", "compact/1 cleanup.policy=compact/1 log.cleanup.policy=delete/5"},
		{topic, "min.cleanable.dirty.ratio", "1.0E-4/1 min.cleanable.dirty.ratio=1.0E-4/1 log.cleaner.min.cleanable.ratio=0.5/5"},
		{topic, "preallocate", "true/1 preallocate=true/1 log.preallocate=false/5"},
		{topic, "retention.ms", "77/2 log.retention.ms=077/2 log.retention.ms=088/3 log.retention.hours=168/5"},
		{topic, "segment.bytes", "2000000/4 log.segment.bytes=2000000/4 log.segment.bytes=1073741824/5"},
		{topic, "segment.ms", "7200000/5"},
		{topic, "leader.replication.throttled.replicas", "/5"},
		{broker, "broker.id", "4/4 read-only broker.id=4/4 broker.id=-1/5"},
		{broker, "log.retention.hours", "168/5 read-only log.retention.hours=168/5"},
		{broker, "log.roll.ms", "null/5"},
		{broker, "leader.replication.throttled.rate", "5/2 leader.replication.throttled.rate=5/2"},
		{broker, "ssl.key.password", "null/4 sensitive ssl.key.password=null/4"},
		{cluster, "log.retention.ms", "088/3 log.retention.ms=088/3"},
		{cluster, "plugin.token", "null/3 read-only sensitive plugin.token=null/3"},
	} {
		same(t, summary(find(t, c.entries, c.name)), c.want)
	}
	same(t, len(cluster), 2)
	same(t, len(topic), 37)
	same(t, len(b.DescribeTopic(pairs("internal.segment.bytes=100"))), 38)
}

func TestFractionsPrintAsInJava(t *testing.T) {
	for raw, want := range map[string]string{"0": "0.0", "1": "1.0", ".5d": "0.5", "0.001": "0.001", "0.00025": "2.5E-4", "1e7": "1.0E7"} {
		v, err := parseDouble(raw)
		if err != nil || v.text != want {
			t.Errorf("%s: got %q, %v; want %q", raw, v.text, err, want)
		}
	}
}
