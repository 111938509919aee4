package config

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Group holds a group's effective settings. It is immutable.
type Group struct {
	Consumer Pace
	Share    Pace
	Delivery Delivery
}

// Pace is the timing of a group whose assignment the broker computes.
type Pace struct {
	SessionTimeout     time.Duration
	HeartbeatInterval  time.Duration
	AssignmentInterval time.Duration
}

// Delivery is how a share group's records are handed out.
type Delivery struct {
	LockDuration   time.Duration
	CountLimit     int
	MaxRecordLocks int
	ReadCommitted  bool
	Renewable      bool
	Reset          string        // "latest", "earliest" or "by_duration"
	ResetAge       time.Duration // with "by_duration"
}

// groupKinds are the prefixes of the settings in a Pace.
var groupKinds = []string{"consumer", "share"}

// Group lays a group's own settings over the broker's. All groups without any
// share one result.
func (b *Broker) Group(overrides map[string]string) *Group {
	if len(overrides) == 0 && b.defaultGroup != nil {
		return b.defaultGroup
	}
	get := func(name string) value {
		v, _ := b.groupValue(name, overrides)
		if least, most, ok := b.groupBounds(name); ok {
			return numberValue(min(max(v.number, least), most)) // The bounds may have moved since it was set.
		}
		return v
	}
	pace := func(kind string) Pace {
		return Pace{get(kind + ".session.timeout.ms").millis(), get(kind + ".heartbeat.interval.ms").millis(), get(kind + ".assignment.interval.ms").millis()}
	}
	g := &Group{Consumer: pace("consumer"), Share: pace("share"), Delivery: Delivery{
		LockDuration:   get("share.record.lock.duration.ms").millis(),
		CountLimit:     get("share.delivery.count.limit").int(),
		MaxRecordLocks: get("share.partition.max.record.locks").int(),
		ReadCommitted:  get("share.isolation.level").text == "read_committed",
		Renewable:      get("share.renew.acknowledge.enable").bool(),
	}}
	g.Delivery.Reset, g.Delivery.ResetAge, _ = parseReset(get("share.auto.offset.reset").text)
	return g
}

// groupValue passes over a stored value that this version would refuse.
func (b *Broker) groupValue(name string, overrides map[string]string) (v value, own bool) {
	s := perGroupSetting[name]
	if raw, ok := overrides[name]; ok {
		if v, err := s.parse(raw); err == nil {
			return v, true
		}
	}
	return b.layers.inherited(s), false
}

func (b *Broker) groupBounds(name string) (least, most int64, bounded bool) {
	i := slices.IndexFunc(tunables, func(t tunable) bool { return t.name == name })
	if i < 0 {
		return 0, 0, false
	}
	_, low, high := tunables[i].brokerNames()
	return b.layers.get(low).number, b.layers.get(high).number, true
}

// ValidateGroup checks the whole set of a group's values against this broker's bounds.
func (b *Broker) ValidateGroup(overrides map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		s := perGroupSetting[name]
		if s == nil {
			return fmt.Errorf("%q is not a setting of consumer or share groups", name)
		}
		v, err := s.parse(overrides[name])
		if err != nil {
			return err
		}
		if least, most, ok := b.groupBounds(name); ok && (v.number < least || v.number > most) {
			return badValue(name, v.text, "must be from %d to %d, the bounds in the broker's settings", least, most)
		}
	}
	for _, kind := range groupKinds {
		session, _ := b.groupValue(kind+".session.timeout.ms", overrides)
		if beat, _ := b.groupValue(kind+".heartbeat.interval.ms", overrides); beat.number >= session.number {
			return badValue(kind+".heartbeat.interval.ms", beat.text, "must be below the session timeout, which is %d", session.number)
		}
	}
	return nil
}

// DescribeGroup lists, by name, the settings of a group with these overrides.
func (b *Broker) DescribeGroup(overrides map[string]string) []Entry {
	return b.describeOverrides(perGroupSettings, kmsg.ConfigSourceGroupConfig, func(name string) (value, bool) { return b.groupValue(name, overrides) })
}

var shareReset = only("latest, earliest, or by_duration: and a span such as P1DT2H", func(v value) bool {
	_, _, ok := parseReset(v.text)
	return ok
})

// isoDuration is the part of ISO 8601 that Java's Duration reads.
var isoDuration = regexp.MustCompile(`(?i)^\+?P(?:([-+]?\d+)D)?(?:T(?:([-+]?\d+)H)?(?:([-+]?\d+)M)?(?:([-+]?\d+(?:[.,]\d{0,9})?)S)?)?$`)

func parseReset(raw string) (strategy string, age time.Duration, ok bool) {
	strategy, span, timed := strings.Cut(raw, ":")
	if !timed {
		return strategy, 0, strategy == "latest" || strategy == "earliest"
	}
	parts := isoDuration.FindStringSubmatch(span)
	if strategy != "by_duration" || parts == nil || strings.ContainsAny(span[len(span)-1:], "PpTt") {
		return "", 0, false
	}
	var nanos float64
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.ParseFloat(strings.Replace(parts[i+1], ",", ".", 1), 64) // An absent part is 0.
		nanos += n * float64(unit)
	}
	return strategy, time.Duration(min(nanos, math.MaxInt64/2)), nanos >= 0
}
