package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/fault"
	"github.com/klamm-broker/klamm/server/internal/node"
)

const (
	dialTimeout = 5 * time.Second
	// retryTimeout keeps a page from waiting long for a broker that is gone.
	retryTimeout = 10 * time.Second
	// metadataAge is how stale a page may be after a change.
	metadataAge = 100 * time.Millisecond
	// seedAddr stands for any running broker of this process, and is never resolved.
	seedAddr = "this-process.invalid:9092"
)

// door is the listener through which users reach the brokers.
type door struct {
	listener   string
	locked     bool     // users must log in
	mechanisms []string // those that a password or a token can satisfy
	shut       string   // why nobody gets in, or ""
}

// clientListeners puts the one between brokers last.
func clientListeners(cfg *config.Node) []config.Listener {
	var listeners, last []config.Listener
	for _, l := range cfg.Listeners {
		if l.Name == cfg.InterBrokerListener {
			last = append(last, l)
		} else if !l.Controller {
			listeners = append(listeners, l)
		}
	}
	return append(listeners, last...)
}

func chooseDoor(cfg *config.Node) door {
	listeners := clientListeners(cfg)
	if len(listeners) == 0 {
		return door{locked: true, shut: "this node is only a controller; open the console of a broker"}
	}
	demandsCertificate := func(l config.Listener) bool {
		return l.Protocol.UsesTLS() && cfg.Broker(nil, nil).TLS(l.Name, l.Protocol).DemandCertificate
	}
	locked := cfg.Authorizer != nil || slices.ContainsFunc(listeners, func(l config.Listener) bool { return l.Protocol.UsesSASL() || demandsCertificate(l) })
	switch {
	case cfg.HTTP.Listener != "":
		listeners = slices.DeleteFunc(listeners, func(l config.Listener) bool { return l.Name != cfg.HTTP.Listener })
	case !locked:
		// It is as open as the others, and the one whose addresses a broker is sure to reach.
		listeners = listeners[len(listeners)-1:]
	case len(listeners) > 1:
		listeners = listeners[:len(listeners)-1]
	}
	if !locked {
		return door{listener: listeners[0].Name}
	}
	shut := "this node needs a login, and has no listener for clients that takes a password or a token"
	for _, l := range listeners {
		mechanisms := slices.DeleteFunc(slices.Clone(cfg.Mechanisms(l.Name)), func(name string) bool { return name == config.GSSAPI })
		switch {
		case demandsCertificate(l):
			shut += fmt.Sprintf("; %s demands a client certificate", l.Name)
		case !l.Protocol.UsesSASL():
			shut += fmt.Sprintf("; %s has no SASL", l.Name)
		case len(mechanisms) == 0:
			shut += fmt.Sprintf("; %s takes only Kerberos", l.Name)
		default:
			return door{listener: l.Name, locked: true, mechanisms: mechanisms}
		}
	}
	return door{locked: true, shut: shut + ". Add one with PLAIN, SCRAM or OAUTHBEARER, or name one in http.client.listener.name"}
}

// broker returns a node of this process that serves clients.
func (s *Server) broker() (*node.Node, error) {
	for _, n := range s.options.Nodes() {
		if n.Config.IsBroker && n.Serving() {
			return n, nil
		}
	}
	return nil, Errorf(http.StatusServiceUnavailable, "no broker of this process is running")
}

// dial reaches the brokers of this process where they are bound, since what they
// advertise may work only outside their container.
func (s *Server) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for _, n := range s.options.Nodes() {
		if n.Socket(s.door.listener).Advertised() == addr {
			return n.DialAsGuest(ctx, s.door.listener, "")
		}
	}
	n, err := s.broker()
	if err != nil {
		return nil, err
	}
	if addr == seedAddr {
		addr = ""
	}
	return n.DialAsGuest(ctx, s.door.listener, addr)
}

// newClient logs in with mechanism, unless that is nil.
func (s *Server) newClient(mechanism sasl.Mechanism, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(seedAddr), kgo.Dialer(s.dial), kgo.ClientID(fault.ConsoleClientID),
		kgo.RetryTimeout(retryTimeout), kgo.MetadataMinAge(metadataAge), kgo.DisableClientMetrics(),
	}
	if mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return kgo.NewClient(append(options, more...)...)
}
