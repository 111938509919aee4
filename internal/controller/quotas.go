package controller

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/wire"
)

type quotaEntry = kmsg.AlterClientQuotasRequestEntry

// alterQuotas answers once for each entity, which may be named only once.
func (b *batch) alterQuotas(req *kmsg.AlterClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	entries := each(req.Entries, withOrderedEntity)
	mentions := tally(entries, entityKey)
	for _, entry := range entries {
		key := entityKey(entry)
		switch mentions[key] {
		case 0:
		case 1:
			resp.Entries = append(resp.Entries, quotaAnswer(entry, b.alterQuota(entry)))
		default:
			resp.Entries = append(resp.Entries, quotaAnswer(entry, wire.Errorf(kerr.InvalidRequest, "the request names the entity more than once")))
		}
		delete(mentions, key)
	}
	if req.ValidateOnly {
		b.records = nil
	}
	return resp
}

// withOrderedEntity sorts an entity's parts by type. As in Kafka, the last of a type counts.
func withOrderedEntity(entry quotaEntry) quotaEntry {
	names := make(map[string]*string)
	for _, part := range entry.Entity {
		names[part.Type] = part.Name
	}
	entry.Entity = each(slices.Sorted(maps.Keys(names)), func(entityType string) kmsg.AlterClientQuotasRequestEntryEntity {
		return kmsg.AlterClientQuotasRequestEntryEntity{Type: entityType, Name: names[entityType]}
	})
	return entry
}

func entityKey(entry quotaEntry) string {
	var key []byte
	for _, part := range entry.Entity {
		name := metadata.QuotaNameOf(part.Name)
		key = fmt.Appendf(key, "%q%d%q", part.Type, name.Kind, name.Name)
	}
	return string(key)
}

func quotaAnswer(entry quotaEntry, err error) kmsg.AlterClientQuotasResponseEntry {
	return kmsg.AlterClientQuotasResponseEntry{
		ErrorCode: wire.ErrorCode(err), ErrorMessage: wire.ErrorMessage(err),
		Entity: each(entry.Entity, func(part kmsg.AlterClientQuotasRequestEntryEntity) kmsg.AlterClientQuotasResponseEntryEntity {
			return kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name}
		}),
	}
}

func (b *batch) alterQuota(entry quotaEntry) error {
	entity, err := readEntity(entry.Entity)
	if err != nil {
		return err
	}
	current := b.Image.Quotas().Get(entity)
	values := make(map[string]float64)
	maps.Copy(values, current)
	mentions := tally(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	for _, op := range entry.Ops {
		if mentions[op.Key] > 1 {
			return wire.Errorf(kerr.InvalidRequest, "the request names %q more than once", op.Key)
		}
		if op.Remove {
			delete(values, op.Key)
			continue
		}
		if err := checkQuota(op.Key, op.Value, entity.IP.Kind != metadata.QuotaAbsent); err != nil {
			return err
		}
		values[op.Key] = op.Value
	}
	if maps.Equal(values, current) {
		return nil
	}
	if current == nil && b.Image.Quotas().Len() >= maxQuotaEntities {
		return errTooMany("entities with quotas", maxQuotaEntities)
	}
	b.stage(metadata.QuotaRecord{Entity: entity, Values: values})
	return nil
}

func readEntity(parts []kmsg.AlterClientQuotasRequestEntryEntity) (entity metadata.QuotaEntity, err error) {
	for _, given := range parts {
		part := entity.Part(given.Type)
		if part == nil {
			return entity, wire.Errorf(kerr.InvalidRequest, "the entity type %q is none of %q", given.Type, metadata.QuotaEntityTypes())
		}
		if *part = metadata.QuotaNameOf(given.Name); part.Kind == metadata.QuotaNamed && part.Name == "" {
			return entity, wire.Errorf(kerr.InvalidRequest, "the %s is empty; null stands for the default", given.Type)
		}
	}
	_, badAddress := netip.ParseAddr(entity.IP.Name)
	switch {
	case len(parts) == 0:
		return entity, wire.Errorf(kerr.InvalidRequest, "the entity has no user, client-id or ip")
	case entity.IP.Kind != metadata.QuotaAbsent && len(parts) > 1:
		return entity, wire.Errorf(kerr.InvalidRequest, "an entity with an ip can have no user or client-id")
	case entity.IP.Kind == metadata.QuotaNamed && badAddress != nil:
		return entity, wire.Errorf(kerr.InvalidRequest, "%q is not an IP address; host names are not looked up", entity.IP.Name)
	}
	return entity, checkLengths("a name in the entity", entity.User.Name, entity.ClientID.Name, entity.IP.Name)
}

func checkQuota(key string, value float64, ofAddress bool) error {
	var largestWhole float64 // 0 where fractions are allowed
	switch {
	case ofAddress && key == metadata.ConnectionCreationRate:
		largestWhole = math.MaxInt32
	case !ofAddress && (key == metadata.ProducerByteRate || key == metadata.ConsumerByteRate):
		largestWhole = math.MaxInt64
	case !ofAddress && (key == metadata.RequestPercentage || key == metadata.ControllerMutationRate):
	default:
		return wire.Errorf(kerr.InvalidRequest, "%q is not a quota for that kind of entity", key)
	}
	switch {
	case value <= 0 || math.IsNaN(value):
		return wire.Errorf(kerr.InvalidRequest, "%s must be above 0", key)
	case largestWhole > 0 && (value > largestWhole || math.Mod(value, 1) > 1e-6):
		return wire.Errorf(kerr.InvalidRequest, "%s must be a whole number up to %.0f", key, largestWhole)
	}
	return nil
}
