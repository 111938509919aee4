package node

import (
	"errors"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/control"
)

// Serving reports whether Start has succeeded and Close has not begun. Only then
// may another goroutine look at the node's modules.
func (n *Node) Serving() bool { return n.serving.Load() }

// Image returns the newest metadata that the node has had. It may be called at any time.
func (n *Node) Image() *metadata.Image {
	if control := n.security.dynamic.Load(); control != nil {
		return control.Image()
	}
	return metadata.Empty()
}

// Control returns the serving node's view of its cluster.
func (n *Node) Control() *control.Node { return n.control }

// Connections counts the serving node's open connections, by listener.
func (n *Node) Connections() map[string]int { return n.transport.Connections() }

// Ready says why the node should not be sent clients now, or returns nil.
func (n *Node) Ready() error {
	if !n.Serving() {
		return errors.New("is starting or stopping, or waits for its controller quorum")
	}
	if _, active := n.control.Controllers(); active < 0 {
		return errors.New("knows of no active controller")
	}
	if n.Config.IsBroker && !n.control.Image().Broker(n.Config.ID).Active() {
		return errors.New("is fenced, or is handing its partitions over")
	}
	return nil
}
