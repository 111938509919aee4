package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/faults/history"
)

const (
	churnGroup   = "churn"
	churnMembers = 3
)

// churn is a KIP-848 consumer group whose members join, leave, and fall silent.
type churn struct {
	stream *stream

	env     *Env
	options []kgo.Opt // for the clients that come and go
	readers *readers
	owners  [streamPartitions]*history.Owners
	calm    atomic.Bool // members stay

	granted, revoked, committed, left, fenced *history.Counter
}

func (w *churn) Start(_ context.Context, env *Env) error {
	base, err := env.Client()
	if err != nil {
		return err
	}
	h, name := env.History, "the group "+churnGroup
	w.env, w.options, w.readers = env, base.Opts(), w.stream.readers(name, true)
	w.granted, w.revoked = h.Counter("partitions granted in "+name, 0.1), h.Counter("partitions given up in "+name, 0.02)
	w.committed = h.Counter("offsets committed by "+name, 1)
	w.left, w.fenced = h.Counter("members that left "+name, 0.005), h.Counter("silent members refused by "+name, 0.005)
	for p := range w.owners {
		w.owners[p] = h.Owners(w.stream.partitionName(p) + " in " + name)
	}
	for slot := range churnMembers {
		env.Go(func(ctx context.Context) {
			for life := 0; sleep(ctx, rand.N(time.Second)); life++ {
				id := fmt.Sprintf("member-%d-%d", slot, life)
				if err := w.live(ctx, id, (slot+life)%2 == 0); ctx.Err() == nil {
					h.Notef("%s of %s ended: %v", id, name, err)
				}
			}
		})
	}
	return nil
}

func (w *churn) Drain(context.Context) error {
	w.calm.Store(true)
	return nil
}

func (w *churn) Check(ctx context.Context) error {
	return (&group{stream: w.stream, name: churnGroup, readers: w.readers}).Check(ctx)
}
