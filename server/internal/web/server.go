// Package web is the HTTP listener of a process. It refuses requests from other
// sites and under foreign host names, bounds their size and time, and logs users
// in. A user's work goes through an ordinary Kafka connection with their own
// credentials, so the brokers' ACLs decide what they may do.
//
// The mutex of the sessions is taken before that of a session.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/server/internal/certs"
	"github.com/klamm-broker/klamm/server/internal/node"
)

// MaxRequestTime is when a request's context ends.
const MaxRequestTime = 5 * time.Minute

const (
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 4 << 20

	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	idleTimeout   = 90 * time.Second
	// lateAnswer is the time for saying that MaxRequestTime has passed.
	lateAnswer = 10 * time.Second
)

// Options describe the process.
type Options struct {
	// Config is that of any of its nodes. Its HTTP is not nil.
	Config *config.Node
	// Nodes returns those that run now.
	Nodes  func() []*node.Node
	Logger *slog.Logger
}

// Server is a bound HTTP listener.
type Server struct {
	options  Options
	bound    *limitedListener
	listener net.Listener // bound, or TLS over it
	mux      http.ServeMux
	server   http.Server
	origins  http.CrossOriginProtection
	hosts    []string
	door     door

	sessions  sessions
	anonymous *session // nil if users must log in
	// Each holds a token for what is under way.
	logins, extraClients chan struct{}

	stop    context.CancelFunc
	serving sync.WaitGroup // what accepts, and each connection
	// handling is read-locked by each handler, so that Close can wait for them.
	handling sync.RWMutex
}

// Listen takes the port. Requests wait there until Serve. A failure to get the
// address is a *net.OpError.
func Listen(o Options) (*Server, error) {
	s := &Server{
		options: o, hosts: ownHosts(o.Config), door: chooseDoor(o.Config),
		logins: make(chan struct{}, maxLogins), extraClients: make(chan struct{}, maxExtraClients),
	}
	secure, err := serverTLS(o)
	if err != nil {
		return nil, fmt.Errorf("http.listener: %w", err)
	}
	bound, err := net.Listen("tcp", o.Config.HTTP.Addr)
	if err != nil {
		return nil, fmt.Errorf("http.listener: %w", err)
	}
	life, stop := context.WithCancel(context.Background())
	s.bound, s.stop = limit(life, bound), stop
	s.listener = s.bound
	if secure != nil {
		s.listener = tls.NewListener(s.bound, secure)
	}
	s.server = http.Server{
		Handler: http.HandlerFunc(s.guard), BaseContext: func(net.Listener) context.Context { return life }, ConnState: s.noteState,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, WriteTimeout: MaxRequestTime + lateAnswer, IdleTimeout: idleTimeout,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug),
	}
	if !s.door.locked {
		s.anonymous = &session{principal: anonymous}
	}
	s.HandleOpen("GET /api/session", s.answering(s.describeSession))
	s.HandleOpen("POST /api/login", s.answering(s.logIn))
	s.HandleOpen("POST /api/logout", s.answering(s.logOut))
	return s, nil
}

// serverTLS uses the keys of the first listener that has some, and asks no client for a certificate.
func serverTLS(o Options) (*tls.Config, error) {
	if !o.Config.HTTP.TLS {
		return nil, nil
	}
	var lender config.Listener // none stands for the ssl.* settings without a prefix
	listeners := append(clientListeners(o.Config), o.Config.Listeners...)
	if i := slices.IndexFunc(listeners, func(l config.Listener) bool { return l.Protocol.UsesTLS() }); i >= 0 {
		lender = listeners[i]
	}
	settings := o.Config.Broker(nil, nil).TLS(lender.Name, lender.Protocol)
	settings.AskForCertificate, settings.DemandCertificate = false, false
	keys, err := certs.Open(certs.Options{Settings: func() config.TLS { return settings }, Bound: true, Logger: o.Logger.With("listener", "http")})
	if err != nil {
		return nil, err
	}
	return keys.ServerConfig(), nil
}

// Handler serves a request as its caller. An error is answered as {"error": "..."},
// so a handler that has begun to write returns nil.
type Handler func(w http.ResponseWriter, r *http.Request, c *Caller) error

// Handle serves a pattern of http.ServeMux to those who are logged in, and to
// all on a node that asks for no login.
func (s *Server) Handle(pattern string, h Handler) {
	s.mux.Handle(pattern, s.answering(func(w http.ResponseWriter, r *http.Request) error {
		return s.As(r, func(c *Caller) error { return h(w, r, c) })
	}))
}

// HandleOpen serves a pattern with no login. Other sites may link to it.
func (s *Server) HandleOpen(pattern string, h http.Handler) { s.mux.Handle(pattern, h) }

// Serve starts to answer requests.
func (s *Server) Serve() {
	s.serving.Go(func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			s.options.Logger.Error("the HTTP listener has stopped", "error", err)
		}
	})
}

func (s *Server) noteState(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		s.serving.Add(1)
	}
	if state == http.StateClosed {
		s.bound.release(conn)
		s.serving.Done()
	}
}

// URL returns where a browser on this machine finds the server.
func (s *Server) URL() string {
	bound := s.listener.Addr().(*net.TCPAddr)
	scheme, host := "http://", bound.IP.String()
	if s.options.Config.HTTP.TLS {
		scheme = "https://"
	}
	if bound.IP.IsUnspecified() {
		host = "localhost"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(bound.Port))
}

// Close ends the running requests, waits for their handlers and connections, and closes all Kafka clients.
func (s *Server) Close() {
	s.stop()
	s.server.Close()
	s.listener.Close() // in case it never served
	s.serving.Wait()
	s.handling.Lock()
	defer s.handling.Unlock()
	s.sessions.endAll()
	if s.anonymous != nil {
		s.anonymous.end()
	}
}
