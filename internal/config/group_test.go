package config

import (
	"testing"
	"time"
)

func TestAGroupsSettingsLieOverTheBrokersWithinItsBounds(t *testing.T) {
	b := mustNode(t, pairs("group.share.delivery.count.limit=7 group.consumer.max.session.timeout.ms=50000")).Broker(nil, nil)
	got := b.Group(pairs("consumer.session.timeout.ms=60000 share.heartbeat.interval.ms=6000 share.auto.offset.reset=by_duration:P1DT2H0.5S"))
	want := Group{
		Consumer: Pace{50 * time.Second, 5 * time.Second, time.Second},
		Share:    Pace{45 * time.Second, 6 * time.Second, time.Second},
		Delivery: Delivery{LockDuration: 30 * time.Second, CountLimit: 7, MaxRecordLocks: 2000, Renewable: true, Reset: "by_duration", ResetAge: 26*time.Hour + time.Second/2},
	}
	if *got != want {
		t.Fatalf("got %+v, want %+v", *got, want)
	}
}

func TestBadGroupSettingsAreRefused(t *testing.T) {
	b := mustNode(t, pairs("group.consumer.min.session.timeout.ms=1000")).Broker(nil, nil)
	for setting, valid := range map[string]bool{
		"consumer.session.timeout.ms=5001":          true,
		"consumer.session.timeout.ms=5000":          false,
		"consumer.session.timeout.ms=60001":         false,
		"share.record.lock.duration.ms=14999":       false,
		"share.auto.offset.reset=earliest":          true,
		"share.auto.offset.reset=by_duration:pt1m":  true,
		"share.auto.offset.reset=by_duration":       false,
		"share.auto.offset.reset=by_duration:":      false,
		"share.auto.offset.reset=by_duration:P1DT":  false,
		"share.auto.offset.reset=by_duration:PT-1S": false,
		"errors.deadletterqueue.topic.name=dlq.a":   false,
		"retention.ms=1":                            false,
	} {
		if err := b.ValidateGroup(pairs(setting)); (err == nil) != valid {
			t.Errorf("%s: got %v, want valid: %v", setting, err, valid)
		}
	}
}
