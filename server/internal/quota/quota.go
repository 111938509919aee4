// Package quota measures what clients use against the quotas in metadata, and says how long
// they must wait. Each quota of each client is a leaky bucket, which gives Kafka's throttle
// times for a burst and an even rate after it.
//
// The ledger's mutex is the only lock.
package quota

import (
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// Enforcer holds one broker's accounts. The zero value is ready to use.
type Enforcer struct {
	ledger    ledger
	addresses atomic.Pointer[addressRates]
}

// addressRates are the quotas by address, which an administrator may spell in many ways.
type addressRates struct {
	from  *metadata.QuotaSet
	rates map[netip.Addr]float64
}

func (e *Enforcer) addressRate(quotas *metadata.QuotaSet, address netip.Addr) (float64, bool) {
	known := e.addresses.Load()
	if known == nil || known.from != quotas {
		known = &addressRates{quotas, map[netip.Addr]float64{}}
		for entity, values := range quotas.All() {
			rate, limited := values[metadata.ConnectionCreationRate]
			if a, err := netip.ParseAddr(entity.IP.Name); err == nil && limited {
				known.rates[a.Unmap()] = rate
			}
		}
		e.addresses.Store(known)
	}
	if rate, ok := known.rates[address]; ok {
		return rate, true
	}
	rate, ok := quotas.Get(metadata.QuotaEntity{IP: metadata.QuotaName{Kind: metadata.QuotaDefault}})[metadata.ConnectionCreationRate]
	return rate, ok
}

// Connect reports whether connection_creation_rate lets address have one more connection.
func (e *Enforcer) Connect(quotas *metadata.QuotaSet, limits *config.Limits, address netip.Addr) bool {
	if quotas == nil {
		return true
	}
	perSecond, limited := e.addressRate(quotas, address)
	if !limited {
		return true
	}
	o := owner{quota: metadata.ConnectionCreationRate, address: address.String()}
	return perSecond > 0 && e.ledger.post(o, Rate{perSecond, limits.QuotaBurst}, 1, (*Bucket).try) == 0
}

// Begin starts to measure a request. It returns nil if none of the quotas applies to the client.
func (e *Enforcer) Begin(quotas *metadata.QuotaSet, limits *config.Limits, user, clientID string) *Usage {
	u := &Usage{ledger: &e.ledger, limits: limits, user: user, clientID: clientID, began: time.Now()}
	named := func(name string) metadata.QuotaName { return metadata.QuotaName{Kind: metadata.QuotaNamed, Name: name} }
	var absent metadata.QuotaName
	anyone := metadata.QuotaName{Kind: metadata.QuotaDefault}
	// Kafka's order of precedence.
	for _, userPart := range [...]metadata.QuotaName{named(user), anyone, absent} {
		for _, clientPart := range [...]metadata.QuotaName{named(clientID), anyone, absent} {
			// As in Kafka, quotas by client id pass over a client that has none.
			if clientID == "" && clientPart != absent {
				continue
			}
			if values := quotas.Get(metadata.QuotaEntity{User: userPart, ClientID: clientPart}); values != nil {
				u.rules = append(u.rules, rule{values, userPart != absent, clientPart != absent})
			}
		}
	}
	if len(u.rules) == 0 {
		return nil
	}
	return u
}
