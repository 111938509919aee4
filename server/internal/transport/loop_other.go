//go:build !linux && !darwin

package transport

import (
	"net"
	"sync"

	"github.com/klamm-broker/klamm/server/internal/session"
)

// eventLoop adopts nothing on this system, so every connection is portable.
type eventLoop struct{}

func startEventLoop(*sync.WaitGroup) (*eventLoop, error) { return &eventLoop{}, nil }

func (*eventLoop) adopt(*net.TCPConn, func(session.Link) *session.Conn) bool { return false }

func (*eventLoop) stop() {}
