package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/incident"
)

const unknownID = -1

// endpoint sends requests to one address, whatever the cluster advertises.
type endpoint struct {
	addr    string
	client  *kgo.Client // nil if addr is malformed
	timeout time.Duration

	failure   *Finding // nil if it answers
	clusterID string
	id        int32
	digest    *incident.Digest
	noDigest  error // nil if the broker answered without one
}

// Request implements kmsg.Requestor.
func (e *endpoint) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	return e.client.SeedBrokers()[0].Request(ctx, req)
}

// contact tries the addresses side by side, and each only once in an examination.
func (x *exam) contact(ctx context.Context, addrs []string) []*endpoint {
	var greetings sync.WaitGroup
	endpoints := make([]*endpoint, len(addrs))
	for i, addr := range addrs {
		if at := slices.IndexFunc(x.opened, func(e *endpoint) bool { return e.addr == addr }); at >= 0 {
			endpoints[i] = x.opened[at]
			continue
		}
		e := &endpoint{addr: addr, timeout: x.Timeout, id: unknownID}
		endpoints[i], x.opened = e, append(x.opened, e)
		greetings.Go(func() {
			if err := e.greet(ctx, x.template.Opts()); err != nil {
				e.failure = new(x.explainFailure(ctx, e, err))
			}
		})
	}
	greetings.Wait()
	return endpoints
}

func (e *endpoint) greet(ctx context.Context, opts []kgo.Opt) (err error) {
	if e.client, err = kgo.NewClient(append(slices.Clone(opts), kgo.SeedBrokers(e.addr), kgo.DisableClientMetrics())...); err != nil {
		return err
	}
	cluster, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, e)
	if err != nil {
		return err
	}
	e.clusterID = orEmpty(cluster.ClusterID)
	if e.noDigest = e.askDigest(ctx); e.digest != nil {
		e.id = e.digest.NodeID
	}
	return nil
}

func (e *endpoint) askDigest(ctx context.Context) error {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.UnknownTags.Set(incident.Tag, nil)
	resp, err := req.RequestWith(ctx, e)
	if err != nil {
		return err
	}
	resp.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == incident.Tag {
			err = json.Unmarshal(value, &e.digest)
		}
	})
	return err
}

func (x *exam) close() {
	for _, e := range x.opened {
		if e.client != nil {
			e.client.Close()
		}
	}
}

// bootstrap returns the bootstrap addresses that answer.
func (x *exam) bootstrap(ctx context.Context) (answering []*endpoint) {
	addrs, _ := x.template.OptValue(kgo.SeedBrokers).([]string)
	for _, e := range x.contact(ctx, slices.Compact(slices.Sorted(slices.Values(addrs)))) {
		if e.failure != nil {
			x.add(*e.failure)
		} else {
			answering = append(answering, e)
		}
	}
	return answering
}

// checkAdvertised goes where clients are sent. It returns a way to each broker that has one,
// through the bootstrap addresses if need be, and whether that is all of them.
func (x *exam) checkAdvertised(ctx context.Context, cluster *kmsg.MetadataResponse, seeds []*endpoint) (brokers []*endpoint, whole bool) {
	addrs := make([]string, len(cluster.Brokers))
	for i, b := range cluster.Brokers {
		addrs[i] = net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
	}
	for i, e := range x.contact(ctx, addrs) {
		if f := misdirection(cluster.Brokers[i], e, seeds[0]); f != nil {
			x.add(*f)
		} else {
			e.id, brokers = cluster.Brokers[i].NodeID, append(brokers, e)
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

// misdirection returns nil if e, the broker's advertised address, leads to that broker.
func misdirection(b kmsg.MetadataResponseBroker, e, seed *endpoint) *Finding {
	f := &Finding{
		Kind: AdvertisedAddress, Subject: fmt.Sprintf("broker %d at %s", b.NodeID, e.addr),
		Problem: fmt.Sprintf("Clients that start at %s are sent on to %s for broker %d. ", seed.addr, e.addr, b.NodeID),
		Advice: "If that broker is running, set its advertised.listeners (KAFKA_ADVERTISED_LISTENERS) to an address at which clients reach it. " +
			"Clients inside and outside a container network need a listener each.",
	}
	if ip, _ := netip.ParseAddr(b.Host); b.Host == "localhost" || ip.IsLoopback() {
		f.Advice += " To each client, a loopback address means its own machine or container."
	}
	switch {
	case e.failure != nil && e.failure.Kind != NoConnection:
		f.Kind, f.Problem, f.Advice = e.failure.Kind, f.Problem+e.failure.Problem, e.failure.Advice
	case e.failure != nil:
		f.Problem += e.failure.Problem
	case e.clusterID != seed.clusterID:
		f.Problem += "A broker of another cluster answers there."
	case e.id != unknownID && e.id != b.NodeID:
		f.Problem += fmt.Sprintf("That is also the address of broker %d.", e.id)
	default:
		return nil
	}
	return f
}
