package api

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/wire"
)

// tryStores opens the key and trust stores that a change of this broker's settings
// names, which only it can do. In edits, nil removes a setting.
func (b *Broker) tryStores(edits map[string]*string, replace bool) error {
	image := b.Views.View().Image
	next := map[string]string{}
	maps.Copy(next, image.BrokerConfigs(b.Node.ID))
	touched := slices.Collect(maps.Keys(edits))
	if replace {
		touched = slices.AppendSeq(touched, maps.Keys(next))
		clear(next)
	}
	if !slices.ContainsFunc(touched, func(key string) bool { return strings.Contains(key, ".ssl.") }) {
		return nil
	}
	for key, value := range edits {
		if delete(next, key); value != nil {
			next[key] = *value
		}
	}
	// The controller refuses what is not valid, with the right code.
	if config.Validate(config.ScopeBroker, next) == nil {
		if err := b.CheckTLS(b.Node.Broker(image.ClusterConfigs(), next)); err != nil {
			return wire.Errorf(kerr.InvalidRequest, "%v", err)
		}
	}
	return nil
}

func replacements(r kmsg.AlterConfigsRequestResource) map[string]*string {
	edits := make(map[string]*string, len(r.Configs))
	for _, c := range r.Configs {
		edits[c.Name] = c.Value
	}
	return edits
}

// setsAndDeletes leaves out the edits of lists, since no store's setting is one.
func setsAndDeletes(r kmsg.IncrementalAlterConfigsRequestResource) map[string]*string {
	edits := make(map[string]*string, len(r.Configs))
	for _, c := range r.Configs {
		switch c.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			edits[c.Name] = c.Value
		case kmsg.IncrementalAlterConfigOpDelete:
			edits[c.Name] = nil
		default:
		}
	}
	return edits
}
