package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

var limitSettings = []setting{
	{name: "max.connections", kind: integer, def: maxInt, limit: atLeast(0), traits: dynamic | perListener,
		doc: "Connections of clients at once. A listener's own limit holds in addition."},
	{name: "max.connection.creation.rate", kind: integer, def: maxInt, limit: atLeast(0), traits: dynamic | perListener,
		doc: "New connections a second; more wait to be accepted. A listener's own rate holds in addition."},
	{name: "max.connections.per.ip", kind: integer, def: maxInt, limit: atLeast(0), traits: dynamic,
		doc: "Connections at once from one address; 0 needs max.connections.per.ip.overrides beside it."},
	{name: "max.connections.per.ip.overrides", kind: text, def: "", traits: dynamic,
		limit: limit{"HOST:COUNT pairs", func(v value) error { _, err := parseHostCounts(v.text); return err }},
		doc:   "Hosts with a limit of their own in place of max.connections.per.ip. While that is 0, an empty list is passed over."},
	{name: "max.partitions", kind: integer, def: "500000", limit: atLeast(1), traits: dynamic | hidden,
		doc: "Partitions that the cluster may have."},
	{name: "quota.window.num", kind: integer, def: "11", limit: atLeast(1),
		doc: "A client may use its quota for one window fewer than this in one burst."},
	{name: "quota.window.size.seconds", kind: integer, def: "1", limit: atLeast(1),
		doc: "Length of such a window."},
	{name: "controller.quota.window.num", kind: integer, def: "11", limit: atLeast(1),
		doc: "Windows of controller_mutation_rate that a client may use in one burst."},
	{name: "controller.quota.window.size.seconds", kind: integer, def: "1", limit: atLeast(1),
		doc: "Length of such a window."},
}

// ConnectionLimits bound the connections of a broker, or of one listener.
// math.MaxInt32 is no limit.
type ConnectionLimits struct {
	Open, PerSecond int
}

// Limits holds the settings that keep one client from starving the others.
type Limits struct {
	Connections ConnectionLimits
	ByListener  map[string]ConnectionLimits // only for listeners with a limit of their own
	PerAddress  int
	ByHost      map[string]int // by name or address, in place of PerAddress
	Partitions  int
	// A client that has been quiet may use this much time's worth of its quota at once.
	QuotaBurst, MutationBurst time.Duration
	// QuotaWindow is the longest throttle time for request_percentage.
	QuotaWindow time.Duration
}

func (b *Broker) readLimits(listeners []Listener) {
	get := b.layers.get
	windows := func(prefix string, less int64) time.Duration {
		return numberValue((get(prefix+"num").number - less) * get(prefix+"size.seconds").number).duration(time.Second)
	}
	b.Limits = Limits{
		Connections: ConnectionLimits{get("max.connections").int(), get("max.connection.creation.rate").int()},
		PerAddress:  get("max.connections.per.ip").int(),
		Partitions:  get("max.partitions").int(),
		QuotaBurst:  windows("quota.window.", 1), MutationBurst: windows("controller.quota.window.", 0),
		QuotaWindow: get("quota.window.size.seconds").duration(time.Second),
		ByListener:  map[string]ConnectionLimits{},
	}
	// Where only the named hosts may connect, a live change that names none would
	// lock everyone out, so the next source's hosts stay.
	for ls := b.layers; len(ls) > 0; ls = ls[1:] {
		if b.Limits.ByHost = ls.hostLimits(); len(b.Limits.ByHost) > 0 || b.Limits.PerAddress > 0 {
			break
		}
	}
	for _, l := range listeners {
		own := func(name string) (int, bool) {
			if v, given := b.layers.given(overrideKey(l.Name, name)); given {
				return v.int(), true
			}
			return brokerSetting[name].defaultValue().int(), false
		}
		open, hasOpen := own("max.connections")
		if rate, hasRate := own("max.connection.creation.rate"); hasOpen || hasRate {
			b.Limits.ByListener[l.Name] = ConnectionLimits{open, rate}
		}
	}
}

func (ls layers) hostLimits() map[string]int {
	counts, _ := parseHostCounts(ls.get("max.connections.per.ip.overrides").text) // get has checked it
	return counts
}

func parseHostCounts(raw string) (map[string]int, error) {
	counts := map[string]int{}
	for _, pair := range splitList(raw) {
		colon := strings.LastIndexByte(pair, ':') // an IPv6 address has more
		count, err := strconv.ParseUint(strings.TrimSpace(pair[colon+1:]), 10, 31)
		if colon < 1 || err != nil {
			return nil, fmt.Errorf("%q is not HOST:COUNT", pair)
		}
		counts[strings.Trim(pair[:colon], "[] ")] = int(count)
	}
	return counts, nil
}

// checkAddressLimits refuses settings under which nobody could connect, not even to undo them.
func (ls layers) checkAddressLimits() error {
	if most := ls.get("max.connections.per.ip"); most.number == 0 && len(ls.hostLimits()) == 0 {
		return badValue("max.connections.per.ip", most.text, "nobody could connect; name those who may in max.connections.per.ip.overrides")
	}
	return nil
}
