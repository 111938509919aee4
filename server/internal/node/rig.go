package node

import (
	"context"
	"net"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/past"
)

// Rig is what dev mode puts between a node and the world.
type Rig struct {
	// Listen gives a listener's port, which is the same in each run of the node.
	Listen func(listener string, bind func() (net.Listener, error)) (net.Listener, error)
	Dial   peer.Dialer
	Faults *fault.Set
	Past   *past.Past
	// The rest is as in control.Options.
	Patient     bool
	Founding    *metadata.Image
	Incarnation [16]byte
}

func (n *Node) listen(listener, addr string) (net.Listener, error) {
	bind := func() (net.Listener, error) {
		var config net.ListenConfig
		config.SetMultipathTCP(false) // Kafka does not offer it, and it slows each bind and accept.
		return config.Listen(context.Background(), "tcp", addr)
	}
	if n.rig != nil {
		return n.rig.Listen(listener, bind)
	}
	return bind()
}

func (n *Node) dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	if n.rig != nil {
		return n.rig.Dial(ctx, addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// Halt drops the node's connections unanswered, and takes it out of the quorum
// without a word. It must not overlap Start, and Close must follow.
func (n *Node) Halt() {
	n.serving.Store(false)
	if n.transport != nil {
		n.transport.Abort()
		n.control.Halt()
	}
}
