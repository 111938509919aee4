package config

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheTableIsSound(t *testing.T) {
	same(t, len(brokerSetting), len(brokerSettings))
	same(t, len(topicSetting), len(topicSettings))
	for _, s := range slices.Concat(topicSettings, perGroupSettings, brokerSettings) {
		if s.def != noDefault {
			if v, err := s.parse(s.def); err != nil || v.text != s.def {
				t.Errorf("%s: the default reads as %q, %v", s.name, v.text, err)
			}
		}
		if !strings.HasSuffix(s.doc, ".") {
			t.Errorf("%s has no description", s.name)
		}
	}
	for _, s := range brokerSettings {
		if foreignReason(s.name) != "" {
			t.Errorf("%s is also listed as a key that Klamm lacks", s.name)
		}
	}
}

func TestASettingChangesAFieldExactlyIfItIsSaidToHaveAnEffect(t *testing.T) {
	fields := func(name, raw string) (Broker, *Topic, [][2]int64) {
		b := *(&Node{static: map[string]string{name: raw}}).Broker(nil, nil)
		topic := b.Topic(map[string]string{name: raw})
		var bounds [][2]int64
		for _, t := range tunables {
			least, most, _ := b.groupBounds(t.name)
			bounds = append(bounds, [2]int64{least, most})
		}
		b.layers, b.topicDefaults, b.defaultTopic = nil, nil, nil
		return b, topic, bounds
	}
	plainBroker, plainTopic, plainBounds := fields("", "")
	candidates := []string{"host:1", "2", "3", "7", "2500", "1500", "range", "disabled", "2000000", "0.25", "true", "false", "compact", "gzip", "LogAppendTime", "*", rackAwareSelector}
	for _, s := range slices.Concat(topicSettings, brokerSettings[len(nodeSettings)+len(devSettings)+len(httpSettings):]) {
		if slices.ContainsFunc(slices.Concat(saslSettings, sslSettings, aclSettings), func(a setting) bool { return a.name == s.name }) {
			continue // These are read elsewhere.
		}
		if s.kind == password {
			continue // No secret is kept in a Broker's fields.
		}
		effective := slices.ContainsFunc(candidates, func(raw string) bool {
			b, topic, bounds := fields(s.name, raw)
			return !reflect.DeepEqual(b, plainBroker) || !reflect.DeepEqual(topic, plainTopic) || !slices.Equal(bounds, plainBounds)
		})
		if fixed := strings.HasPrefix(s.limit.allows, "only "); effective == (s.is(inert) || fixed) {
			t.Errorf("%s: has an effect: %v", s.name, effective)
		}
	}
}

func TestRetentionComesFromTheStrongestSourceAndFinestUnit(t *testing.T) {
	for _, c := range []struct {
		static, cluster, broker, topic string
		want                           time.Duration
	}{
		{want: 168 * time.Hour},
		{static: "log.retention.hours=2", want: 2 * time.Hour},
		{static: "log.retention.hours=-3", want: -time.Millisecond},
		{static: "log.retention.hours=2147483647", want: math.MaxInt64},
		{static: "log.retention.hours=2 log.retention.minutes=3", want: 3 * time.Minute},
		{static: "log.retention.minutes=3 log.retention.ms=4", want: 4 * time.Millisecond},
		{static: "log.retention.ms=4", cluster: "log.retention.ms=5", want: 5 * time.Millisecond},
		{cluster: "log.retention.ms=5", broker: "log.retention.ms=6", want: 6 * time.Millisecond},
		{broker: "log.retention.ms=6", topic: "retention.ms=7", want: 7 * time.Millisecond},
		{cluster: "log.retention.ms=5", broker: "log.retention.ms=bad", topic: "retention.ms=bad", want: 5 * time.Millisecond},
		{cluster: "log.retention.hours=1", want: 168 * time.Hour},
	} {
		got := mustNode(t, pairs(c.static)).Broker(pairs(c.cluster), pairs(c.broker)).Topic(pairs(c.topic)).Retention
		if got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestEmptyingTheHostLimitsLiveLocksNobodyOut(t *testing.T) {
	const closed, hosts = "max.connections.per.ip=0 ", "max.connections.per.ip.overrides="
	for _, c := range []struct {
		static, cluster, broker string
		want                    int
	}{
		{static: closed + hosts + "a:5", cluster: hosts, want: 5},
		{static: closed + hosts + "a:5", cluster: hosts + "a:6", broker: hosts, want: 6},
		{cluster: closed + hosts + "a:6", broker: hosts, want: 6},
		{static: hosts + "a:5", cluster: hosts, want: 0},
	} {
		got := mustNode(t, pairs(c.static)).Broker(pairs(c.cluster), pairs(c.broker)).Limits.ByHost
		if got["a"] != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestDefaultsThatFollowOtherSettings(t *testing.T) {
	broker := func(settings string) *Broker { return mustNode(t, pairs(settings)).Broker(nil, nil) }
	same(t, broker("").BrokerSessionTimeout, 3*time.Second)
	same(t, broker("broker.heartbeat.interval.ms=2000").BrokerSessionTimeout, 9*time.Second)
	same(t, broker("broker.heartbeat.interval.ms=2000 broker.session.timeout.ms=4000").BrokerSessionTimeout, 4*time.Second)
	same(t, broker("").OffsetsTopicReplicationFactor, 0)
	same(t, broker("offsets.topic.replication.factor=3").OffsetsTopicReplicationFactor, 3)
	same(t, broker("").LeaderThrottledRate, math.MaxInt64)
	same(t, broker("").Topic(pairs("segment.bytes=2000000 internal.segment.bytes=100")).SegmentBytes, 100)
}

func TestTopicsWithoutOverridesShareTheirSettings(t *testing.T) {
	b := mustNode(t, nil).Broker(nil, nil)
	if b.Topic(nil) != b.Topic(pairs("")) {
		t.Error("got two copies")
	}
}

func TestThrottledReplicas(t *testing.T) {
	topic := mustNode(t, nil).Broker(nil, nil).Topic(pairs(
		"leader.replication.throttled.replicas=0:1,,2:3 follower.replication.throttled.replicas=*"))
	same(t, []bool{topic.LeaderThrottled.Contains(2, 3), topic.LeaderThrottled.Contains(0, 3), topic.FollowerThrottled.Contains(9, 9)},
		[]bool{true, false, true})
}
