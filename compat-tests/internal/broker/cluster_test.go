package broker

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestNodeAdvertisesTheHooksAddressAcrossStopAndKill(t *testing.T) {
	ForEachKind(t, func(t *testing.T, kind Kind) {
		proxy := FreeAddr(t)
		c := StartForTest(t, Config{
			Kind: kind,
			Advertise: func(_ int32, l Listener, bound string) (string, error) {
				if l == Client {
					return proxy, nil
				}
				return bound, nil
			},
		})
		n := c.Node(1)
		first := n.PID()
		must.OK(t, n.Restart(t.Context()))
		if n.PID() == first || n.PID() == 0 {
			t.Errorf("pid is %d after a restart, and was %d", n.PID(), first)
		}
		must.OK(t, n.Kill())
		if n.Running() {
			t.Error("the node runs after Kill")
		}
		must.OK(t, n.Start(t.Context()))

		resp := kmsg.MetadataResponse{Version: 2}
		must.OK(t, ask(expect.Within(t, readyTimeout), n.Bound(Client), &kmsg.MetadataRequest{Version: 2}, &resp))
		listed := net.JoinHostPort(resp.Brokers[0].Host, strconv.Itoa(int(resp.Brokers[0].Port)))
		if listed != proxy || c.Addrs()[0] != proxy {
			t.Errorf("the broker lists %s and Addrs is %v, want %s", listed, c.Addrs(), proxy)
		}
		if *resp.ClusterID != c.ID {
			t.Errorf("cluster id is %q, want %q", *resp.ClusterID, c.ID)
		}
	})
}

func TestFailedStartQuotesTheOutput(t *testing.T) {
	ForEachKind(t, func(t *testing.T, kind Kind) {
		_, err := Start(t.Context(), Config{Kind: kind, Settings: map[string]string{"num.partitions": "many"}})
		if err == nil || !strings.Contains(err.Error(), "num.partitions") {
			t.Errorf("error is %v, want one that names the bad setting", err)
		}
	})
}

func TestReservedOrListeningPortIsNotGivenOut(t *testing.T) {
	port, err := ReservePort()
	must.OK(t, err)
	number := port.reservation.LocalAddr().(*net.UDPAddr).AddrPort().Port()
	if _, err := reserve(number); err == nil {
		t.Error("a reserved port was given out")
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", port.Addr())
	must.OK(t, err)
	port.Release()
	if _, err := reserve(number); err == nil {
		t.Error("a port with a listener was given out")
	}
	must.OK(t, listener.Close())
}
