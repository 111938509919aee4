package metadata

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
)

// The keys of quotas. The last is for addresses, and the others for users and client ids.
const (
	ProducerByteRate       = "producer_byte_rate"
	ConsumerByteRate       = "consumer_byte_rate"
	RequestPercentage      = "request_percentage"
	ControllerMutationRate = "controller_mutation_rate"
	ConnectionCreationRate = "connection_creation_rate"
)

// QuotaName is one part of a QuotaEntity. The zero value says that the part is absent.
type QuotaName struct {
	Kind QuotaKind
	Name string // only with QuotaNamed
}

// QuotaKind says what a QuotaName stands for. It is stored on disk.
type QuotaKind int8

// The kinds of QuotaName.
const (
	QuotaAbsent  QuotaKind = iota
	QuotaDefault           // everyone who has no quota by name
	QuotaNamed
)

func (a QuotaName) compare(b QuotaName) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// QuotaEntity is whom a quota binds: a user, a client id, both, or an address alone.
// A user's name has no "User:". An address is as the administrator wrote it.
type QuotaEntity struct{ User, ClientID, IP QuotaName }

func (a QuotaEntity) compare(b QuotaEntity) int {
	return cmp.Or(a.User.compare(b.User), a.ClientID.compare(b.ClientID), a.IP.compare(b.IP))
}

type quotaTree = tree[QuotaEntity, map[string]float64]

// QuotaSet holds the quotas of each entity, by key, and is immutable. A nil set is empty.
type QuotaSet quotaTree

// Quotas returns the cluster's quotas: the same pointer while they are unchanged, and nil for none.
func (im *Image) Quotas() *QuotaSet { return (*QuotaSet)(im.quotas) }

// Len returns the number of entities that have a quota.
func (s *QuotaSet) Len() int { return (*quotaTree)(s).len() }

// Get returns the quotas set for exactly that entity, or nil.
func (s *QuotaSet) Get(entity QuotaEntity) map[string]float64 {
	values, _ := (*quotaTree)(s).get(entity)
	return values
}

// All yields each entity that has a quota, in order.
func (s *QuotaSet) All() iter.Seq2[QuotaEntity, map[string]float64] { return (*quotaTree)(s).all() }

// QuotaRecord replaces all quotas of an entity.
type QuotaRecord struct {
	Entity QuotaEntity
	Values map[string]float64
}

func (QuotaRecord) kind() kind { return kindQuota }

func (r QuotaRecord) encode(e *encoder) {
	for _, part := range []QuotaName{r.Entity.User, r.Entity.ClientID, r.Entity.IP} {
		e.int(int64(part.Kind))
		e.string(part.Name)
	}
	putList(e, slices.Sorted(maps.Keys(r.Values)), func(key string) {
		e.string(key)
		e.int(int64(math.Float64bits(r.Values[key])))
	})
}

func (r QuotaRecord) apply(b *builder) error {
	if len(r.Values) == 0 {
		b.quotas = b.quotas.without(r.Entity)
	} else {
		b.quotas = b.quotas.with(r.Entity, r.Values)
	}
	return nil
}

func (d *decoder) quota() QuotaRecord {
	part := func() QuotaName { return QuotaName{QuotaKind(d.int()), d.string()} }
	r := QuotaRecord{Entity: QuotaEntity{part(), part(), part()}, Values: map[string]float64{}}
	for range d.count() {
		key := d.string()
		r.Values[key] = math.Float64frombits(uint64(d.int()))
	}
	return r
}

// QuotaEntityTypes are the names that requests give to the parts of an entity.
func QuotaEntityTypes() [3]string { return [...]string{"user", "client-id", "ip"} }

// Part returns the part that an entity type names, or nil for an unknown type.
func (a *QuotaEntity) Part(entityType string) *QuotaName {
	types := QuotaEntityTypes()
	if i := slices.Index(types[:], entityType); i >= 0 {
		return [...]*QuotaName{&a.User, &a.ClientID, &a.IP}[i]
	}
	return nil
}

// QuotaNameOf reads a name as requests give it, where null is the default.
func QuotaNameOf(name *string) QuotaName {
	if name == nil {
		return QuotaName{Kind: QuotaDefault}
	}
	return QuotaName{QuotaNamed, *name}
}
