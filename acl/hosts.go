package acl

import (
	"fmt"
	"net/netip"
	"strings"
)

// hosts are the addresses that an ACL is for. The zero value holds none.
type hosts struct {
	all    bool
	within netip.Prefix
}

// parseHosts reads *, a range such as 10.0.0.0/8, or one address. Kafka compares
// an address as text, so it counts only if it is spelt as Java prints it.
func parseHosts(text string) hosts {
	if text == wildcard {
		return hosts{all: true}
	}
	if within, err := netip.ParsePrefix(text); err == nil {
		return hosts{within: within}
	}
	text, _, _ = strings.Cut(text, "%")
	if addr, err := netip.ParseAddr(text); err == nil && javaText(addr) == text {
		return hosts{within: netip.PrefixFrom(addr, addr.BitLen())}
	}
	return hosts{}
}

// javaText abbreviates nothing but leading zeros: ::1 is 0:0:0:0:0:0:0:1.
func javaText(addr netip.Addr) string {
	if addr.Is4() {
		return addr.String()
	}
	b := addr.As16()
	groups := make([]string, len(b)/2)
	for i := range groups {
		groups[i] = fmt.Sprintf("%x", int(b[2*i])<<8|int(b[2*i+1]))
	}
	return strings.Join(groups, ":")
}

func (h hosts) contain(addr netip.Addr) bool { return h.all || h.within.Contains(addr) }
