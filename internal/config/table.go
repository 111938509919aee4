package config

import (
	"slices"
	"strings"
)

var (
	brokerSettings = slices.Concat(nodeSettings, devSettings, httpSettings, topicAdminSettings, networkSettings, logSettings, groupSettings, brokerAssignedSettings,
		shareStateSettings, transactionSettings, sslSettings, saslSettings, aclSettings, userSettings, limitSettings, replicationSettings, clusterSettings, jvmTuningSettings, topicDefaultSettings())

	topicSetting    = byName(topicSettings)
	perGroupSetting = byName(perGroupSettings)
	brokerSetting   = byName(brokerSettings)
)

// topicDefaultSettings derives the broker settings that differ from a topic
// setting only in name. Those with several names have rows of their own.
func topicDefaultSettings() []setting {
	var derived []setting
	for _, s := range topicSettings {
		if len(s.brokerNames) == 1 {
			s.name, s.brokerNames = s.brokerNames[0], nil
			s.traits |= dynamic
			derived = append(derived, s)
		}
	}
	return derived
}

func byName(settings []setting) map[string]*setting {
	index := make(map[string]*setting, len(settings))
	for i := range settings {
		index[settings[i].name] = &settings[i]
	}
	return index
}

// brokerSynonyms lists the broker settings that mean the same as name,
// strongest first and name among them.
func brokerSynonyms(name string) []string {
	for i := range topicSettings {
		if names := topicSettings[i].brokerNames; slices.Contains(names, name) {
			return names
		}
	}
	if _, s := splitOverride(name); s != nil {
		return []string{name, s.name}
	}
	return []string{name}
}

// millisIn is the length of the unit that a setting's name ends in, or 1.
func millisIn(name string) int64 {
	switch {
	case strings.HasSuffix(name, ".hours"):
		return 3_600_000
	case strings.HasSuffix(name, ".minutes"):
		return 60_000
	default:
		return 1
	}
}
