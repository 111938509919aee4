package doctor

import (
	"context"
	"encoding/json"
	"slices"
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
