package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Scope is the kind of resource that a dynamic setting belongs to.
type Scope int8

// The scopes.
const (
	ScopeTopic   Scope = iota
	ScopeBroker        // one broker
	ScopeCluster       // the default for all brokers
	ScopeGroup         // checked by Broker.ValidateGroup
)

// ErrNotDynamic marks a change that a running broker does not take, whether
// for its key or its value. Kafka answers those with INVALID_REQUEST, and the
// other errors of Validate and EditList with INVALID_CONFIG.
var ErrNotDynamic = errors.New("cannot change the broker's settings")

// Validate checks the whole set of a resource's dynamic values.
func Validate(scope Scope, overrides map[string]string) error {
	if scope == ScopeTopic {
		return validateTopic(overrides)
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if err := validateDynamic(scope, name, overrides[name]); err != nil {
			return fmt.Errorf("%w: %w", ErrNotDynamic, err)
		}
	}
	if err := (layers{{values: overrides}}).checkAddressLimits(); err != nil {
		return fmt.Errorf("%w: %w", ErrNotDynamic, err)
	}
	if raw, ok := overrides["min.insync.replicas"]; ok && scope == ScopeBroker {
		// The controller judges which replicas may lead by this number.
		return badValue("min.insync.replicas", raw, "can be set for a topic or for all brokers, but not for one")
	}
	return nil
}

func validateTopic(overrides map[string]string) error {
	parsed := make(map[string]value, len(overrides))
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		s := topicSetting[name]
		if s == nil {
			return fmt.Errorf("%q is not a topic setting", name)
		}
		v, err := s.parse(overrides[name])
		if err != nil {
			return err
		}
		parsed[name] = v
	}
	if least, most := parsed["min.compaction.lag.ms"], parsed["max.compaction.lag.ms"]; most.set && least.number > most.number {
		return badValue("min.compaction.lag.ms", least.text, "must not exceed max.compaction.lag.ms, which is %d", most.number)
	}
	return nil
}

func validateDynamic(scope Scope, name, raw string) error {
	s := rowOf(name)
	if s == nil {
		// Kafka stores keys that it does not know, for plugins to read.
		if reason := foreignReason(name); reason != "" {
			return fmt.Errorf("%q: %s", name, reason)
		}
		return nil
	}
	if !s.is(dynamic) {
		return fmt.Errorf("%s is read only at start", name)
	}
	if s.is(oneSocket) && (name == s.name || scope != ScopeBroker) {
		return fmt.Errorf("%s can be changed only for one broker and one listener, as %s", s.name, overridePrefix+"LISTENER."+s.name)
	}
	v, err := s.parseKey(name, raw)
	if err == nil && s.kind == list && len(v.items) < len(splitList(raw)) {
		return badValue(name, raw, "repeats an item")
	}
	return err
}

// EditList returns a list setting with the operand's items appended or
// subtracted. A list that is not set starts from its built-in default.
func EditList(scope Scope, name, current string, isSet bool, operand string, subtract bool) (string, error) {
	s := brokerSetting[name]
	switch scope {
	case ScopeTopic:
		s = topicSetting[name]
	case ScopeGroup:
		s = perGroupSetting[name]
	}
	if s == nil || s.kind != list {
		return "", fmt.Errorf("%q is not a list setting, so nothing can be appended or subtracted", name)
	}
	if scope != ScopeTopic && scope != ScopeGroup && !subtract && strings.TrimSpace(operand) == "" {
		return "", fmt.Errorf("%w: an empty item cannot be appended to %q", ErrNotDynamic, name)
	}
	if !isSet {
		current = s.defaultValue().text
	}
	items, edits := splitList(current), splitList(operand)
	if !subtract {
		return strings.Join(distinct(append(items, edits...)), ","), nil
	}
	drop := make(map[string]bool, len(edits))
	for _, item := range edits {
		drop[item] = true
	}
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return drop[item] }), ","), nil
}
