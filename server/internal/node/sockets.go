package node

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// Socket is a bound listener. Connections wait in its backlog until the node
// is ready, so an early client gets an answer rather than an error.
type Socket struct {
	net.Listener
	Config     config.Listener
	advertised metadata.Endpoint
}

// Advertised returns the address that other nodes are given.
func (s *Socket) Advertised() string { return s.advertised.Addr() }

// Socket returns the listener of that name, or nil.
func (n *Node) Socket(listener string) *Socket {
	if i := slices.IndexFunc(n.Sockets, func(s *Socket) bool { return s.Config.Name == listener }); i >= 0 {
		return n.Sockets[i]
	}
	return nil
}

func (n *Node) bindAll() ([]*Socket, error) {
	var sockets []*Socket
	for _, l := range n.Config.Listeners {
		socket, err := n.bind(l)
		if err != nil {
			closeAll(sockets)
			return nil, fmt.Errorf("listener %s: %w", l.Name, err)
		}
		sockets = append(sockets, socket)
	}
	return sockets, nil
}

func (n *Node) bind(l config.Listener) (*Socket, error) {
	host := l.AdvertisedHost
	if host == "" {
		var err error
		if host, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	listener, err := n.listen(l.Name, net.JoinHostPort(l.Host, strconv.Itoa(l.Port)))
	if err != nil {
		return nil, err
	}
	port := cmp.Or(l.AdvertisedPort, listener.Addr().(*net.TCPAddr).Port)
	return &Socket{listener, l, metadata.Endpoint{Listener: l.Name, Host: host, Port: int32(port), Protocol: l.Protocol.ID()}}, nil
}

func closeAll(sockets []*Socket) {
	for _, s := range sockets {
		s.Close()
	}
}
