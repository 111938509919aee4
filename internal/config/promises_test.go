package config

import (
	"fmt"
	"testing"

	"github.com/klamm-broker/klamm/internal/promises"
)

func TestPromisedSettings(t *testing.T) {
	var names []string
	for scope, settings := range map[string][]setting{"broker": brokerSettings, "topic": topicSettings, "group": perGroupSettings} {
		for _, s := range settings {
			names = append(names, fmt.Sprintf("%s %s %v", scope, s.name, s.kind))
		}
	}
	promises.Check(t, "../promises/testdata/settings.txt", names, *update)
}
