package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/order"
)

// Entry is a setting as DescribeConfigs shows it.
type Entry struct {
	Name      string
	Value     *string // nil if unset or sensitive
	Source    kmsg.ConfigSource
	ReadOnly  bool
	Sensitive bool
	Type      kmsg.ConfigType
	Doc       string
	Synonyms  []Synonym // strongest first
}

// Synonym is one of the places from which a setting has or could have its value.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}

// DescribeTopic lists, by name, the settings of a topic with these overrides.
func (b *Broker) DescribeTopic(overrides map[string]string) []Entry {
	return b.describeOverrides(topicSettings, kmsg.ConfigSourceDynamicTopicConfig, func(name string) (value, bool) { return b.topicValue(name, overrides) })
}

// describeOverrides lists the settings of a resource whose own values have that source.
func (b *Broker) describeOverrides(settings []setting, source kmsg.ConfigSource, get func(name string) (v value, own bool)) []Entry {
	entries := make([]Entry, 0, len(settings))
	for i := range settings {
		s := &settings[i]
		v, own := get(s.name)
		if s.is(hidden) && !own {
			continue
		}
		var synonyms []Synonym
		if own {
			synonyms = append(synonyms, Synonym{s.name, v.pointer(), source})
		}
		if len(s.brokerNames) > 0 {
			synonyms = append(synonyms, b.layers.synonyms(s.brokerNames[0], s.brokerNames)...)
		} else if source == kmsg.ConfigSourceGroupConfig {
			synonyms = append(synonyms, Synonym{s.name, s.defaultValue().pointer(), kmsg.ConfigSourceDefaultConfig})
		}
		entries = append(entries, s.entry(v.pointer(), synonyms))
	}
	order.Sort(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

// DescribeNewTopic is DescribeTopic as CreateTopics answers: there Kafka also
// credits a source that sets only a weaker name, such as log.retention.hours.
func (b *Broker) DescribeNewTopic(overrides map[string]string) []Entry {
	entries := b.DescribeTopic(overrides)
	for i := range entries {
		e := &entries[i]
		if e.Source == kmsg.ConfigSourceDynamicTopicConfig {
			continue
		}
		for _, l := range slices.Backward(b.layers) {
			if slices.ContainsFunc(topicSetting[e.Name].brokerNames, func(name string) bool { _, ok := l.values[name]; return ok }) {
				e.Source = l.source
			}
		}
	}
	return entries
}

// DescribeBroker lists, by name, this broker's settings and any other keys
// that it was given.
func (b *Broker) DescribeBroker() []Entry {
	var names []string
	for _, s := range brokerSettings {
		if !s.is(hidden) {
			names = append(names, s.name)
		}
	}
	for _, l := range b.layers {
		names = slices.AppendSeq(names, maps.Keys(l.values))
	}
	slices.Sort(names)
	entries := make([]Entry, 0, len(names))
	for _, name := range slices.Compact(names) {
		var shown *string
		if rowOf(name) != nil {
			shown = b.layers.get(name).pointer()
		}
		entries = append(entries, brokerEntry(name, shown, b.layers.synonyms(name, brokerSynonyms(name))))
	}
	return entries
}

// DescribeCluster lists, by name, the dynamic defaults for all brokers, as
// they were typed.
func (b *Broker) DescribeCluster() []Entry {
	const source = kmsg.ConfigSourceDynamicDefaultBrokerConfig
	values := b.layers[slices.IndexFunc(b.layers, func(l layer) bool { return l.source == source })].values
	entries := make([]Entry, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		raw := values[name]
		entries = append(entries, brokerEntry(name, &raw, []Synonym{{name, &raw, source}}))
	}
	return entries
}

func brokerEntry(name string, shown *string, synonyms []Synonym) Entry {
	e := Entry{Name: name, ReadOnly: true, Synonyms: synonyms}
	s := rowOf(name)
	if s != nil && s.is(undeclared) {
		s = nil
		synonyms = slices.DeleteFunc(synonyms, func(s Synonym) bool { return s.Source == kmsg.ConfigSourceDefaultConfig })
		e.Synonyms = synonyms
	}
	if s == nil {
		e.Source = synonyms[0].Source
	} else {
		e = s.entry(shown, synonyms)
		// Kafka calls every override read-only, even one that it lets change.
		e.Name, e.ReadOnly = name, !s.is(dynamic) || name != s.name
	}
	// A key that is not in the table may hold a secret too.
	if s == nil || s.kind == password {
		e.Value, e.Sensitive = nil, true
		for i := range synonyms {
			synonyms[i].Value = nil
		}
	}
	return e
}

func (s *setting) entry(shown *string, synonyms []Synonym) Entry {
	e := Entry{Name: s.name, Value: shown, Source: kmsg.ConfigSourceDefaultConfig, Type: s.kind, Doc: s.doc, Synonyms: synonyms}
	if len(synonyms) > 0 {
		e.Source = synonyms[0].Source
	}
	if strings.HasSuffix(s.name, ".class") && s.name != "replica.selector.class" {
		e.Type = kmsg.ConfigTypeClass
	}
	if s.is(inert) {
		e.Doc += " It has no effect in Klamm."
	}
	return e
}

// synonyms lists where any of names has a value, by source and then by name.
// As in Kafka, the list starts at the first value of name itself, so it is
// empty when only a weaker name is set.
func (ls layers) synonyms(name string, names []string) []Synonym {
	var found []Synonym
	for _, l := range ls {
		for _, other := range names {
			raw, ok := l.values[other]
			if s := brokerSetting[other]; !ok && s != nil && l.source == kmsg.ConfigSourceDefaultConfig {
				raw, ok = s.def, s.def != noDefault
			}
			if ok && (other == name || len(found) > 0) {
				found = append(found, Synonym{other, &raw, l.source})
			}
		}
	}
	return found
}
