package node

import (
	"context"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/klamm-broker/klamm/internal/peer"
)

func TestOnlyAHangUpWithoutAWordLooksLikeDeath(t *testing.T) {
	login := func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := new(Node).dialListening(ctx, addr)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		for err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
		return nil, err
	}
	n := &Node{logger: slog.New(slog.DiscardHandler)}
	for said, wantRefusal := range map[string]bool{"": true, "no": false} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer listener.Close()
			if conn, err := listener.Accept(); err == nil {
				_, _ = io.WriteString(conn, said)
				conn.Close()
			}
		}()
		_, err = n.tellingRejections("SSL", login)(t.Context(), listener.Addr().String())
		if err == nil || peer.IsRefusal(err) != wantRefusal {
			t.Errorf("after %q: got %v, a refusal: %v", said, err, peer.IsRefusal(err))
		}
	}
}
