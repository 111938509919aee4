package workload

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pollPause is between the requests of a client that asks again and again.
const pollPause = 50 * time.Millisecond

// tail is a consumer without a group, which must get each record once and in order.
type tail struct {
	stream    *stream
	name      string
	isolation kgo.IsolationLevel

	readers *readers
}

func (w *tail) Start(_ context.Context, env *Env) error {
	client, err := env.Client(kgo.ConsumeTopics(w.stream.topic), kgo.FetchIsolationLevel(w.isolation))
	if err != nil {
		return err
	}
	w.readers = w.stream.readers(w.name, false)
	env.Every(pollPause, func(ctx context.Context) { w.readers.got(client.PollFetches(ctx)) })
	return nil
}

func (w *tail) Drain(context.Context) error { return nil }

func (w *tail) Check(ctx context.Context) error {
	w.readers.settle(ctx)
	return nil
}
