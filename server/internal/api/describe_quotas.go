package api

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

type quotaComponent = kmsg.DescribeClientQuotasRequestComponent

func (b *Broker) describeQuotas(_ context.Context, req *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	if err := checkQuotaFilter(req.Components); err != nil {
		resp.ErrorCode, resp.ErrorMessage = wire.ErrorCode(err), wire.ErrorMessage(err)
		return resp
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // null goes with an error
	for entity, values := range b.Views.View().Image.Quotas().All() {
		if slices.ContainsFunc(req.Components, func(c quotaComponent) bool { return !matchesComponent(*entity.Part(c.EntityType), c) }) {
			continue
		}
		entry := kmsg.DescribeClientQuotasResponseEntry{Entity: describedEntity(entity)}
		if req.Strict && len(entry.Entity) > len(req.Components) {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key, Value: values[key]})
		}
		resp.Entries = append(resp.Entries, entry)
	}
	return resp
}

func checkQuotaFilter(components []quotaComponent) error {
	var named metadata.QuotaEntity
	for _, c := range components {
		switch part := named.Part(c.EntityType); {
		case c.EntityType == "":
			return wire.Errorf(kerr.InvalidRequest, "an entity type is empty")
		case part == nil:
			return wire.Errorf(kerr.UnsupportedVersion, "the entity type %q is none of %q", c.EntityType, metadata.QuotaEntityTypes())
		case part.Kind != metadata.QuotaAbsent:
			return wire.Errorf(kerr.InvalidRequest, "the filter names %s more than once", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return wire.Errorf(kerr.InvalidRequest, "match type %d is unknown", c.MatchType)
		case (c.Match != nil) != (c.MatchType == kmsg.QuotasMatchTypeExact):
			return wire.Errorf(kerr.InvalidRequest, "an exact match needs a name, and the other kinds take none")
		default:
			*part = metadata.QuotaNameOf(c.Match)
		}
	}
	if named.IP.Kind != metadata.QuotaAbsent && len(components) > 1 {
		return wire.Errorf(kerr.InvalidRequest, "a filter with an ip can have no user or client-id")
	}
	return nil
}

func matchesComponent(part metadata.QuotaName, c quotaComponent) bool {
	if c.MatchType == kmsg.QuotasMatchTypeAny {
		return part.Kind != metadata.QuotaAbsent
	}
	return part == metadata.QuotaNameOf(c.Match)
}

func describedEntity(entity metadata.QuotaEntity) (parts []kmsg.DescribeClientQuotasResponseEntryEntity) {
	for _, entityType := range metadata.QuotaEntityTypes() {
		switch part := entity.Part(entityType); part.Kind {
		case metadata.QuotaDefault:
			parts = append(parts, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType})
		case metadata.QuotaNamed:
			parts = append(parts, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType, Name: &part.Name})
		}
	}
	return parts
}
