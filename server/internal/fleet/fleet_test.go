package fleet

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/internal/peer"
)

func TestAnEarlyClientSeesEveryBrokerAndTopic(t *testing.T) {
	values, err := config.Spread(map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0", "log.dirs": t.TempDir(), "create.topics": "orders:3"}, 3)
	must.OK(t, err)
	configs := make([]*config.Node, len(values))
	for i := range values {
		configs[i], _, err = config.NewNode(values[i])
		must.OK(t, err)
	}
	f, err := Bind(configs, slog.New(slog.NewTextHandler(t.Output(), nil)))
	defer func() { must.OK(t, f.StopAll(false)) }()
	must.OK(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var clients errgroup.Group
	for _, status := range f.Statuses() {
		client := peer.NewClient(status.Addr(), func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		}, "early")
		defer client.Close()
		clients.Go(func() error {
			answer, err := client.Call(ctx, &kmsg.MetadataRequest{Version: 8})
			if seen, ok := answer.(*kmsg.MetadataResponse); ok && (len(seen.Brokers) != 3 || len(seen.Topics) != 1) {
				t.Errorf("a first answer lists %d brokers and %d topics", len(seen.Brokers), len(seen.Topics))
			}
			return err
		})
	}
	must.OK(t, errors.Join(f.Start(ctx, nil, nil), clients.Wait()))
}
