package api

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/guard"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// uncountedBytes is too little for a request to hold many items.
const uncountedBytes = 256

// reserve waits for the memory that the request's items will take, before any is allocated.
func (d *Dispatcher) reserve(call *session.Request) error {
	if len(call.Body) <= uncountedBytes || call.BeforeSession() {
		return nil
	}
	h, limit := call.Header, call.MaxItems()
	switch items, whole := d.shapes.Count(h.Key, h.Version, call.Body, limit); {
	case items > limit:
		return fmt.Errorf("a %s request has more array elements, tags and text than the limit, %d", kmsg.NameForKey(h.Key), limit)
	case !whole:
		return fmt.Errorf("malformed %s v%d request: it ends before its last field", kmsg.NameForKey(h.Key), h.Version)
	default:
		return call.ReserveItems(items)
	}
}

// beginUsage starts to measure a request, if its client has quotas.
func (d *Dispatcher) beginUsage(call *session.Request) {
	if quotas := d.image().Quotas(); quotas != nil && !call.BeforeSession() {
		_, user := splitPrincipal(call.Client.Principal)
		call.Usage = d.quotas.Begin(quotas, &d.settings().Limits, user, call.Header.ClientID)
	}
}

// exemptNodes frees a node's own request from quotas, if its sender may act as a node.
func (d *Dispatcher) exemptNodes(call *session.Request, r *route, req kmsg.Request) {
	if call.Usage != nil && (r.unlisted || onlyNodesSend(req)) && d.access.Caller(call.Client).May(guard.ClusterAction, guard.Cluster, "") {
		call.Usage = nil
	}
}

func onlyNodesSend(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.FetchRequest:
		return fetchOptions(req, 0).ReplicaID >= 0
	case *kmsg.AddPartitionsToTxnRequest:
		return req.Version >= 4
	case *kmsg.WriteTxnMarkersRequest, *kmsg.InitializeShareGroupStateRequest, *kmsg.ReadShareGroupStateRequest,
		*kmsg.WriteShareGroupStateRequest, *kmsg.DeleteShareGroupStateRequest, *kmsg.ReadShareGroupStateSummaryRequest:
		return true
	}
	return false
}

// A request's time counts towards request_percentage, but its waits for records or other
// clients must not. Goroutines have no clock for that, so any request but Produce counts for
// at most what its bytes and those of its answer could have taken.
const (
	workPerRequest = 200 * time.Microsecond
	workPerByte    = 100 * time.Nanosecond
)

// endUsage counts the request's time, and throttles the connection as the answer says,
// for the time that it returns.
func endUsage(call *session.Request, answer *wire.Response) time.Duration {
	if call.Usage == nil {
		return 0
	}
	bytes := int64(len(call.Body))
	if answer != nil {
		bytes += answer.Size() - answer.InFiles()
	}
	most := workPerRequest + time.Duration(bytes)*workPerByte
	if call.Header.Key == kmsg.Produce.Int16() {
		most = time.Hour
	}
	delay := call.Usage.Finish(most)
	call.Throttle(delay)
	return delay
}

// stateThrottle puts the throttle time in an answer.
func stateThrottle(call *session.Request, resp kmsg.Response) {
	if call.Usage == nil {
		return
	}
	if throttled, ok := resp.(kmsg.SetThrottleResponse); ok {
		throttled.SetThrottle(call.Usage.ThrottleMillis())
	}
}

// fetchedBytes is about the size of the answer that carries partitions.
func fetchedBytes(partitions []wire.FetchPartition) int64 {
	const perAnswer, perPartition = 20, 40
	bytes := int64(perAnswer)
	for i := range partitions {
		if length := partitions[i].Records.Length; length > 0 {
			bytes += perPartition + length
		}
	}
	return bytes
}
