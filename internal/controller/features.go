package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

// The ends of UpgradeType's range. No downgrade loses anything, so the safe one
// between them is no different.
const (
	upgrade         = 1
	unsafeDowngrade = 3
)

// updateFeatures makes all of the changes or none.
func (b *batch) updateFeatures(req *kmsg.UpdateFeaturesRequest) (kmsg.Response, error) {
	resp := kmsg.NewPtrUpdateFeaturesResponse()
	levels := make(map[string]int16)
	for _, u := range req.FeatureUpdates {
		if req.Version == 0 {
			u.UpgradeType = upgrade // Kafka ignores AllowDowngrade
		}
		if err := checkFeatureUpdate(b.Image, u); err != nil {
			return nil, err
		}
		levels[u.Feature] = u.MaxVersionLevel
		resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: u.Feature})
	}
	for _, f := range metadata.Features() {
		if level, named := levels[f.Name]; named && !req.ValidateOnly && level != f.Level(b.Image) {
			b.records = append(b.records, metadata.FeatureRecord{Name: f.Name, Level: level})
		}
	}
	return resp, nil
}

func checkFeatureUpdate(im *metadata.Image, u kmsg.UpdateFeaturesRequestFeatureUpdate) error {
	features := metadata.Features()
	i := slices.IndexFunc(features, func(f metadata.Feature) bool { return f.Name == u.Feature })
	level := u.MaxVersionLevel
	switch {
	case u.UpgradeType < upgrade || u.UpgradeType > unsafeDowngrade:
		return wire.Errorf(kerr.InvalidUpdateVersion, "upgrade type %d is unknown", u.UpgradeType)
	case i < 0:
		return wire.Errorf(kerr.InvalidUpdateVersion, "this cluster has no feature %q", u.Feature)
	}
	switch f, current := features[i], features[i].Level(im); {
	case level != current && f.MinLevel == f.MaxLevel:
		return wire.Errorf(kerr.InvalidUpdateVersion, "Klamm has %s only at level %d", u.Feature, current)
	case level < f.MinLevel || level > f.MaxLevel:
		return wire.Errorf(kerr.InvalidUpdateVersion, "%s has the levels %d to %d, not %d", u.Feature, f.MinLevel, f.MaxLevel, level)
	case level < current && u.UpgradeType == upgrade:
		return wire.Errorf(kerr.InvalidUpdateVersion, "%s is at level %d, so level %d needs a downgrade", u.Feature, current, level)
	case level > current && u.UpgradeType != upgrade:
		return wire.Errorf(kerr.InvalidUpdateVersion, "%s is at level %d, so level %d needs an upgrade", u.Feature, current, level)
	}
	return nil
}
