package config

import (
	"maps"
	"slices"
	"strings"
)

const (
	overridePrefix = "listener.name."
	needsMechanism = "as in Kafka, it needs " + overridePrefix + "LISTENER.MECHANISM. in front"
)

// rowOf returns the row that governs a broker's key: its own, or that of the
// setting which it overrides for a listener. It is nil for an unknown key.
func rowOf(key string) *setting {
	if s := brokerSetting[key]; s != nil {
		return s
	}
	_, s := splitOverride(key)
	return s
}

// splitOverride takes listener.name.TARGET.NAME apart. The target is a listener,
// or a listener and a mechanism, and may itself hold dots.
func splitOverride(key string) (target string, s *setting) {
	rest, ok := strings.CutPrefix(key, overridePrefix)
	for i := 1; ok && i < len(rest); i++ {
		if rest[i] != '.' {
			continue
		}
		if s := brokerSetting[rest[i+1:]]; s != nil && s.is(perListener|perMechanism) {
			return rest[:i], s
		}
	}
	return "", nil
}

func overrideKey(target, name string) string {
	return overridePrefix + strings.ToLower(target) + "." + name
}

// forListener returns a setting as it holds on a listener, and the key that gave
// it, for errors. The mechanism is "" except for a perMechanism setting.
func (ls layers) forListener(listener, mechanism, name string) (v value, key string) {
	keys := []string{overrideKey(listener+"."+mechanism, name), overrideKey(listener, name)}
	if mechanism == "" {
		keys = keys[1:]
	}
	for _, key := range keys {
		if v, given := ls.given(key); given {
			return v, key
		}
	}
	return ls.get(name), name
}

// asVariable blurs what an environment variable's name cannot tell apart.
func asVariable(name string) string {
	return strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name))
}

// overrideTargets lists what may follow listener.name. on this node.
func (n *Node) overrideTargets() (targets []string) {
	for _, listener := range slices.Sorted(maps.Keys(n.protocols)) {
		targets = append(targets, listener)
		for _, mechanism := range mechanismNames {
			targets = append(targets, listener+"."+mechanism)
		}
	}
	return targets
}

// matchOverrides gives each override the spelling of its listener and mechanism,
// since KAFKA_LISTENER_NAME_SASL_SSL_... arrives as listener.name.sasl.ssl....
func (n *Node) matchOverrides() (warnings []string, err error) {
	targets := n.overrideTargets()
	for _, key := range slices.Sorted(maps.Keys(n.static)) {
		target, s := splitOverride(key)
		if s == nil {
			continue
		}
		i := slices.IndexFunc(targets, func(t string) bool { return strings.EqualFold(t, target) })
		if i < 0 {
			i = slices.IndexFunc(targets, func(t string) bool { return asVariable(t) == asVariable(target) })
		}
		reason := "this node uses no such listener or mechanism"
		if i >= 0 {
			reason = misplaced(s, n.protocols[targets[i]] == "")
		}
		if reason != "" {
			warnings = append(warnings, ignored(key, reason))
			continue
		}
		raw := n.static[key]
		delete(n.static, key)
		if err := put(n.static, overrideKey(targets[i], s.name), raw); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

// misplaced says why an override for a listener, or for one of its mechanisms, is not read, or "".
func misplaced(s *setting, forMechanism bool) string {
	switch {
	case forMechanism && !s.is(perMechanism):
		return s.name + " cannot be set for one mechanism"
	case !forMechanism && s.name == jaasKey:
		return needsMechanism
	}
	return ""
}
