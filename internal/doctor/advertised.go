package doctor

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkAdvertised goes where clients are sent. It returns a way to each broker that has one,
// through the bootstrap addresses if need be, and whether that is all of them.
func (x *exam) checkAdvertised(ctx context.Context, cluster *kmsg.MetadataResponse, seeds []*endpoint) (brokers []*endpoint, whole bool) {
	addrs := make([]string, len(cluster.Brokers))
	for i, b := range cluster.Brokers {
		addrs[i] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	for i, e := range x.contact(ctx, addrs) {
		b := cluster.Brokers[i]
		if cause := misdirection(b.NodeID, e, seeds[0]); cause != nil {
			x.add(wronglyAdvertised(b, e.addr, *cause))
			continue
		}
		e.id, brokers = b.NodeID, append(brokers, e)
		if x.InBroker {
			x.dialAsOthersDo(ctx, b, e)
		}
	}
	if len(brokers) == len(addrs) && len(brokers) > 0 {
		return brokers, true
	}
	for _, seed := range seeds {
		known := slices.ContainsFunc(brokers, func(e *endpoint) bool { return e.id == seed.id })
		if !known && seed.clusterID == seeds[0].clusterID {
			brokers = append(brokers, seed)
		}
	}
	if len(brokers) < len(addrs) {
		x.skip("Transactions and clients' errors on the brokers that could not be reached.")
	}
	return brokers, false
}

func (x *exam) dialAsOthersDo(ctx context.Context, b kmsg.MetadataResponseBroker, e *endpoint) {
	conn, err := (&net.Dialer{Timeout: x.Timeout}).DialContext(ctx, "tcp", e.addr)
	if err == nil {
		_ = conn.Close()
		return
	}
	f := wronglyAdvertised(b, e.addr, x.explainFailure(ctx, e, err))
	f.Advice += " This was tried from the broker's machine or container; `klamm doctor` tries it from a client's."
	x.add(f)
}

// misdirection returns nil if e leads to the broker with that id in seed's cluster.
func misdirection(id int32, e, seed *endpoint) *Finding {
	switch {
	case e.failure != nil:
		return e.failure
	case e.clusterID != seed.clusterID:
		return &Finding{Kind: NoConnection, Problem: "A broker of another cluster answers there."}
	case e.id != unknownID && e.id != id:
		return &Finding{Kind: NoConnection, Problem: fmt.Sprintf("That is also the address of broker %d.", e.id)}
	}
	return nil
}

// wronglyAdvertised keeps the kind and the advice of a cause that lies in TLS or the login.
func wronglyAdvertised(b kmsg.MetadataResponseBroker, addr string, cause Finding) Finding {
	f := cause
	f.Subject = fmt.Sprintf("broker %d at %s", b.NodeID, addr)
	f.Problem = fmt.Sprintf("After their first request, clients are sent on to %s for this broker. %s", addr, cause.Problem)
	if cause.Kind != NoConnection {
		return f
	}
	f.Kind = AdvertisedAddress
	f.Advice = "If that broker is running, set its advertised.listeners (KAFKA_ADVERTISED_LISTENERS) to an address at which clients reach it. " +
		"Clients inside and outside a container network need a listener each."
	if ip, _ := netip.ParseAddr(b.Host); b.Host == "localhost" || ip.IsLoopback() {
		f.Advice += " To each client, a loopback address means its own machine or container."
	}
	return f
}
