package server_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server"
)

// Importing gnet starts two goroutines that no broker owns.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// bounded ends a test that hangs with an error that says where.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// await polls a state whose change no request waits for.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx, tick := bounded(t), time.Tick(10*time.Millisecond); !holds(); <-tick {
		if ctx.Err() != nil {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// options give a free port and a fresh folder, unless settings say otherwise.
func options(t *testing.T, brokers int, settings map[string]string) server.Options {
	all := map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": t.TempDir(),
		"broker.heartbeat.interval.ms": "20000", // On a busy machine too, a change then waits for every broker, and none is fenced.
	}
	maps.Copy(all, settings)
	return server.Options{Settings: all, Brokers: brokers, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func start(t *testing.T, o server.Options) *server.Server {
	t.Helper()
	s := must.Get(server.Start(bounded(t), o))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return s
}

// startController starts node 1 with only that role, and returns the options of a broker that joins it.
func startController(t *testing.T, settings map[string]string) (broker func(id int32, settings map[string]string) server.Options) {
	own := options(t, 1, settings)
	maps.Copy(own.Settings, map[string]string{
		"process.roles": "controller", "controller.listener.names": "CONTROLLER", "listeners": "CONTROLLER://127.0.0.1:0",
	})
	controller := start(t, own)
	voter := "1@" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(controller.String())
	return func(id int32, settings map[string]string) server.Options {
		o := options(t, 1, settings)
		maps.Copy(o.Settings, map[string]string{
			"node.id": fmt.Sprint(id), "process.roles": "broker", "controller.listener.names": "CONTROLLER", "controller.quorum.voters": voter,
		})
		return o
	}
}

func connect(t *testing.T, addrs []string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client := must.Get(kgo.NewClient(append(opts, kgo.SeedBrokers(addrs...), kgo.DisableClientMetrics())...))(t)
	t.Cleanup(client.Close)
	return client
}

// direct sends requests as they are, to one broker.
func direct(t *testing.T, addr string) *peer.Client {
	conn := peer.NewClient(addr, func(ctx context.Context, addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}, "test")
	t.Cleanup(conn.Close)
	return conn
}

func admin(t *testing.T, s *server.Server) *kadm.Client {
	return kadm.NewClient(connect(t, s.Addrs()))
}

// numbered returns values that sort in the order of their numbers.
func numbered(from, to int) []string {
	var values []string
	for i := from; i < to; i++ {
		values = append(values, fmt.Sprintf("%06d", i))
	}
	return values
}

func produce(t *testing.T, client *kgo.Client, topic string, values []string) {
	t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Key: []byte(value), Value: []byte(value)}
	}
	must.OK(t, client.ProduceSync(bounded(t), records...).FirstErr())
}

// expect consumes as many records as want has, from any partitions.
func expect(t *testing.T, client *kgo.Client, want []string) {
	t.Helper()
	ctx := bounded(t)
	var got []string
	for len(got) < len(want) {
		fetches := client.PollFetches(ctx)
		must.OK(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("consumed %d records, %s to %s; want %d, %s to %s",
			len(got), got[0], got[len(got)-1], len(want), want[0], want[len(want)-1])
	}
}
