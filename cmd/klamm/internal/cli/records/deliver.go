package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

// patience is how long records may wait with none acknowledged. The client's own
// timeout counts from a record's timestamp, which a copied record has in the past.
const patience = 30 * time.Second

// delivery counts what became of the records that were sent.
type delivery struct {
	mu         sync.Mutex
	stopped    bool // no more is sent
	waiting    int
	lastNews   time.Time
	written    int
	failed     int
	failedLine int // the lowest
	failure    error
	inputErr   error
	news       chan struct{}
}

// deliver sends records until they end, one fails or ctx ends, and then waits
// for those that were sent. It returns how many were acknowledged.
func deliver(ctx context.Context, cl *kgo.Client, records iter.Seq2[numbered, error]) (int, error) {
	d := &delivery{news: make(chan struct{}, 1)}
	go d.send(cl, records) // Its read cannot be cancelled, so it is not waited for.
	defer context.AfterFunc(ctx, func() { d.stop(nil) })()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-d.news:
		case <-ticker.C:
		}
		d.mu.Lock()
		finished, stalled := d.stopped && d.waiting == 0, d.waiting > 0 && time.Since(d.lastNews) > patience
		d.mu.Unlock()
		if finished {
			return d.written, cmp.Or(d.explainFailure(), d.inputErr)
		}
		if stalled {
			cl.Close() // which fails all that wait
		}
	}
}

func (d *delivery) send(cl *kgo.Client, records iter.Seq2[numbered, error]) {
	for r, err := range records {
		if err != nil || !d.admit() {
			d.stop(err)
			return
		}
		cl.Produce(context.Background(), r.Record, func(_ *kgo.Record, err error) { d.settle(r.line, err) })
	}
	d.stop(nil)
}

func (d *delivery) admit() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return false
	}
	if d.waiting++; d.waiting == 1 {
		d.lastNews = time.Now()
	}
	return true
}

func (d *delivery) stop(inputErr error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopped {
		d.stopped, d.inputErr = true, inputErr
	}
	d.tell()
}

func (d *delivery) settle(line int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.waiting, d.lastNews = d.waiting-1, time.Now(); err == nil {
		d.written++
	} else {
		if d.failed++; d.failure == nil || line < d.failedLine {
			d.failedLine, d.failure = line, err
		}
		d.stopped = true
	}
	if d.stopped && d.waiting == 0 {
		d.tell()
	}
}

func (d *delivery) tell() {
	select {
	case d.news <- struct{}{}:
	default:
	}
}

func (d *delivery) explainFailure() error {
	cause := d.failure
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, kgo.ErrClientClosed):
		cause = client.Advise(fmt.Errorf("no broker acknowledged in %s, so they may or may not be stored", patience),
			"A broker may be down, or the topic below min.insync.replicas: see `klamm cluster health`.")
	case errors.Is(cause, kerr.ClusterAuthorizationFailed): // as for the id of a producer that may write nowhere
		cause = client.Refusal(kerr.TopicAuthorizationFailed, "the user may not write")
	case errors.Is(cause, kerr.InvalidTimestamp):
		cause = client.Advise(cause, "The topic's message.timestamp.before.max.ms and message.timestamp.after.max.ms set that range.")
	case errors.Is(cause, kerr.InvalidRecord):
		cause = client.Advise(cause, "A compacted topic needs keys: see --key and --key-separator.")
	}
	return fmt.Errorf("%s failed, the first at line %d; the lines before it are written, and some after it may be: %w", cli.Count(d.failed, "record"), d.failedLine, cause)
}
