package node

import (
	"errors"

	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/server/internal/transport"
)

var errNoSASL = errors.New("this build has no SASL")

func (*Node) loginGreeter(string, session.Dispatcher) (transport.Greeter, error) {
	return nil, errNoSASL
}

func (*Node) loginDialer(string, bool, peer.Dialer) (peer.Dialer, error) { return nil, errNoSASL }
