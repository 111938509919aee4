package txn

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

const (
	// An enlistment may wait for markers, so the two never share a connection.
	enlistingConnections = 64
	markingConnections   = 4

	// markersPerRequest counts partitions, and keeps a request far below its size cap.
	markersPerRequest = 10000
	// markerTimeout bounds one try at a request of markers.
	markerTimeout = 10 * time.Second
)

var errUnreachable = errors.New("no live broker leads the partition")

// link is the way to another broker, for as long as it is live at one address.
type link struct {
	addr      string
	enlisting *peer.Pool
	marking   *peer.Pool

	mu      sync.Mutex
	queue   []*parcel // at most one for each transactional id
	senders int
}

// parcel is one transaction's markers for one broker.
type parcel struct {
	marker     kmsg.WriteTxnMarkersRequestMarker
	partitions []Partition
	// The outcome, set before done is closed.
	answer kmsg.WriteTxnMarkersResponseMarker
	err    error
	done   chan struct{}
}

// linkTo returns nil if the broker cannot be reached.
func (c *Coordinator) linkTo(id int32) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.links[id]; l != nil {
		return l
	}
	addr := c.image.Load().LiveAddr(id, c.options.InterBrokerListener)
	if addr == "" || c.life.Err() != nil {
		return nil
	}
	pool := func(limit int) *peer.Pool { return peer.NewPool(addr, c.options.Dial, "klamm-transactions", limit) }
	l := &link{addr: addr, enlisting: pool(enlistingConnections), marking: pool(markingConnections)}
	c.links[id] = l
	return l
}

// close also fails the calls in flight, so that they are soon tried elsewhere.
func (l *link) close() {
	l.enlisting.Close()
	l.marking.Close()
}

// post sends a parcel at once if a connection is free, and else in one request
// with all that gather meanwhile.
func (l *link) post(p *parcel, workers *sync.WaitGroup) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, p)
	if l.senders == markingConnections {
		return
	}
	l.senders++
	workers.Go(func() {
		for parcels := l.take(); len(parcels) > 0; parcels = l.take() {
			l.send(parcels)
		}
	})
}

// take returns the parcels of the next request. With none, the sender must end.
func (l *link) take() []*parcel {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for markers := 0; n < len(l.queue) && markers < markersPerRequest; n++ {
		markers += len(l.queue[n].partitions)
	}
	parcels := l.queue[:n]
	if l.queue = l.queue[n:]; n == 0 {
		l.queue = nil
		l.senders--
	}
	return parcels
}

func (l *link) send(parcels []*parcel) {
	ctx, cancel := context.WithTimeout(context.Background(), markerTimeout)
	defer cancel()
	resp, err := l.marking.Call(ctx, markerRequest(parcels...))
	answers, _ := resp.(*kmsg.WriteTxnMarkersResponse)
	for i, p := range parcels {
		if p.err = err; err == nil && i < len(answers.Markers) {
			p.answer = answers.Markers[i]
		}
		close(p.done)
	}
}

func markerRequest(parcels ...*parcel) *kmsg.WriteTxnMarkersRequest {
	req := &kmsg.WriteTxnMarkersRequest{Version: 2}
	for _, p := range parcels {
		marker := p.marker
		for topic, indexes := range byTopic(p.partitions) {
			marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: indexes})
		}
		req.Markers = append(req.Markers, marker)
	}
	return req
}
