package web

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/server/internal/guard"
	kafka "github.com/klamm-broker/klamm/server/internal/session"
)

const (
	// maxExtraClients bounds those of NewClient, each of which may buffer fetches.
	maxExtraClients = 16
	extraClientWait = 15 * time.Second
)

// Caller is who sent a request. It is valid until the handler returns.
type Caller struct {
	Principal string

	server  *Server
	session *session
	request *http.Request
	access  guard.Caller

	mu     sync.Mutex
	extras []*kgo.Client
}

// As runs serve as the request's caller, or says why there is none.
func (s *Server) As(r *http.Request, serve func(*Caller) error) error {
	sess, err := s.enter(r)
	if err != nil {
		return err
	}
	defer sess.leave()
	if n, err := s.broker(); err == nil {
		sess.authorizer.Store(n.Broker().Access)
	}
	if err := checkHostRules(r, sess); err != nil {
		return err
	}
	c := &Caller{Principal: sess.principal, server: s, session: sess, request: r}
	c.access = sess.authorizer.Load().Caller(&kafka.Client{Principal: sess.principal, RemoteAddr: &net.TCPAddr{IP: hostOf(r.RemoteAddr).AsSlice()}})
	defer c.closeExtras()
	return serve(c)
}

// checkHostRules keeps a user on another machine from gaining by this one's
// address, which is where the brokers see the console's connections come from.
func checkHostRules(r *http.Request, sess *session) error {
	authorizer, principal, from := sess.authorizer.Load(), sess.principal, hostOf(r.RemoteAddr)
	if !authorizer.NamesHosts(principal) {
		return nil
	}
	interfaces, err := net.InterfaceAddrs()
	if err != nil {
		return err
	}
	var own []netip.Addr
	for _, a := range interfaces {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	if !slices.Contains(own, from) && slices.ContainsFunc(own, func(host netip.Addr) bool { return authorizer.Favours(principal, host, from) }) {
		return Errorf(http.StatusForbidden, "ACLs allow %s more from the broker's address than from yours, %s, "+
			"and the console would act from the broker's; use the klamm command instead", principal, from)
	}
	return nil
}

// May reports whether ACLs allow the caller something. It is for what does not go
// through Client, where the broker decides.
func (c *Caller) May(op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) bool {
	return c.access.May(op, resource, name)
}

// Client returns a client that the caller's requests share. It does not consume,
// and is not to be closed.
func (c *Caller) Client() *kgo.Client { return c.session.sharedClient(c.server) }

// Admin returns Client as an admin client.
func (c *Caller) Admin() *kadm.Client { return kadm.NewClient(c.Client()) }

// NewClient returns a client with more options, such as what to consume. It is
// closed when the handler returns.
func (c *Caller) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	turn, cancel := context.WithTimeout(c.request.Context(), extraClientWait)
	defer cancel()
	select {
	case c.server.extraClients <- struct{}{}:
	case <-turn.Done():
		return nil, Errorf(http.StatusServiceUnavailable, "%d requests are reading or writing records already", maxExtraClients)
	}
	client, err := c.server.newClient(c.session.mechanism, options...)
	if err != nil {
		<-c.server.extraClients
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.extras = append(c.extras, client)
	return client, nil
}

func (c *Caller) closeExtras() {
	for _, client := range c.extras {
		client.Close()
		<-c.server.extraClients
	}
}
