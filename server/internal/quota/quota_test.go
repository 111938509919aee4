package quota

import (
	"net/netip"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

func named(name string) metadata.QuotaName {
	return metadata.QuotaName{Kind: metadata.QuotaNamed, Name: name}
}

func anyone() metadata.QuotaName { return metadata.QuotaName{Kind: metadata.QuotaDefault} }

type world struct {
	Enforcer
	quotas *metadata.QuotaSet
	limits config.Limits
}

// simulate runs test on a fake clock. The entities get 1000, 2000... a second of one quota.
func simulate(t *testing.T, quota string, entities []metadata.QuotaEntity, test func(*testing.T, *world)) {
	t.Helper()
	var records []metadata.Record
	for i, e := range entities {
		records = append(records, metadata.QuotaRecord{Entity: e, Values: map[string]float64{quota: float64(1000 * (i + 1))}})
	}
	image, err := new(metadata.Image).Apply(1, records)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		test(t, &world{quotas: image.Quotas(), limits: config.Limits{QuotaWindow: time.Second, QuotaBurst: 10 * time.Second, MutationBurst: 11 * time.Second}})
	})
}

func (w *world) begin(user, clientID string) *Usage {
	return w.Begin(w.quotas, &w.limits, user, clientID)
}

func (w *world) produce(user, clientID string, bytes int64) int32 {
	u := w.begin(user, clientID)
	u.Add(metadata.ProducerByteRate, bytes)
	return u.ThrottleMillis()
}

func TestTheStrongestEntityAppliesAndSaysWhoShares(t *testing.T) {
	order := []metadata.QuotaEntity{
		{User: named("u"), ClientID: named("c")}, {User: named("u"), ClientID: anyone()}, {User: named("u")},
		{User: anyone(), ClientID: named("c")}, {User: anyone(), ClientID: anyone()}, {User: anyone()},
		{ClientID: named("c")}, {ClientID: anyone()},
	}
	for i, strongest := range order {
		simulate(t, metadata.ProducerByteRate, order[i:], func(t *testing.T, w *world) {
			if got := w.produce("u", "c", 13_000); got != 3000 {
				t.Errorf("%v: throttled for %d ms", strongest, got)
			}
			if shared := w.produce("u", "other", 0) > 0; shared != (strongest.ClientID == metadata.QuotaName{}) {
				t.Errorf("%v: shared with another client id: %v", strongest, shared)
			}
			if shared := w.produce("other", "c", 0) > 0; shared != (strongest.User == metadata.QuotaName{}) {
				t.Errorf("%v: shared with another user: %v", strongest, shared)
			}
		})
	}
}

func TestAClientThatWaitsAsToldGetsItsRate(t *testing.T) {
	for _, size := range []int64{100, 7000, 50_000} {
		simulate(t, metadata.ConsumerByteRate, []metadata.QuotaEntity{{User: anyone()}}, func(t *testing.T, w *world) {
			var fetched int64
			for start := time.Now(); time.Since(start) < time.Hour/4; {
				u := w.begin("u", "c")
				if u.TryFetch(size) {
					fetched += size
				}
				time.Sleep(u.Finish(0))
			}
			if fetched < 900_000 || fetched > 910_000+size {
				t.Errorf("fetched %d bytes in answers of %d", fetched, size)
			}
		})
	}
}

func TestRequestTimeIsOwedByTheNextRequest(t *testing.T) {
	simulate(t, metadata.RequestPercentage, []metadata.QuotaEntity{{User: anyone()}}, func(t *testing.T, w *world) {
		requests := make([]*Usage, 101) // on ten threads' worth of quota
		for i := range requests {
			requests[i] = w.begin("u", "c")
		}
		time.Sleep(time.Minute)
		for _, u := range requests {
			u.Finish(time.Second)
		}
		if got := w.begin("u", "c").ThrottleMillis(); got != 100 {
			t.Errorf("throttled for %d ms", got)
		}
	})
}

func TestAnAddressIsMatchedHoweverItIsSpelled(t *testing.T) {
	entities := []metadata.QuotaEntity{{IP: named("2001:DB8:0::1")}, {IP: anyone()}}
	simulate(t, metadata.ConnectionCreationRate, entities, func(t *testing.T, w *world) {
		w.limits.QuotaBurst = time.Second
		for address, want := range map[string]int{"2001:db8::1": 1000, "192.0.2.1": 2000, "192.0.2.2": 2000} {
			got := 0
			for w.Connect(w.quotas, &w.limits, netip.MustParseAddr(address)) {
				got++
			}
			if got != want {
				t.Errorf("%s made %d connections", address, got)
			}
		}
	})
}

func TestAccountsAreBoundedAndExpire(t *testing.T) {
	simulate(t, metadata.ProducerByteRate, []metadata.QuotaEntity{{ClientID: anyone()}}, func(t *testing.T, w *world) {
		w.produce("u", "debtor", 1_000_000)
		for i := range 2 * maxAccounts {
			w.produce("u", strconv.Itoa(i), 1)
		}
		if n := len(w.ledger.accounts); n > maxAccounts+spareAccounts {
			t.Errorf("%d accounts", n)
		}
		time.Sleep(sweepEvery)
		if w.produce("u", "debtor", 0) == 0 || len(w.ledger.accounts) != 1 {
			t.Errorf("%d accounts are left, and only the debtor's should be", len(w.ledger.accounts))
		}
	})
}
