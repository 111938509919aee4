// Package certs runs TLS for a listener, in both directions, from Kafka's
// settings and key stores.
//
// Each handshake first looks whether the settings or the files have changed, so
// nothing runs while no one connects. A Listener's mutex guards that look; a
// conn's mutex is taken inside those of crypto/tls.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/incident"
)

const (
	lingerTime  = 250 * time.Millisecond
	lingerBytes = 64 << 10
	// retryTime is how soon refused stores are tried again. The cause may pass: a
	// certificate that is not valid yet, or a lack of file descriptors.
	retryTime = 10 * time.Second
)

// Options describe a listener.
type Options struct {
	// Settings returns the listener's settings as they are now.
	Settings func() config.TLS
	// Bound is false for a listener that the node only connects to, which needs no key.
	Bound bool
	// Mutual means that nodes with these same settings connect to each other.
	Mutual bool
	Logger *slog.Logger
}

// Listener holds the keys and the trust of one listener.
type Listener struct {
	options Options
	rules   rules
	base    *tls.Config // what cannot change while the node runs

	mu      sync.Mutex
	current *credentials
	tried   source    // the last one, good or bad
	retryAt time.Time // zero if it was good
}

// A source identifies a version of a listener's settings and files.
type source struct {
	settings config.TLS
	files    [2]os.FileInfo // nil for none
}

func sourceOf(settings config.TLS) source {
	s := source{settings: settings}
	for i, store := range []config.Store{settings.Keys, settings.Trust} {
		s.files[i], _ = os.Stat(store.Location.Value) // Reading it reports the cause.
	}
	return s
}

func (s source) equal(other source) bool {
	for i, a := range s.files {
		b := other.files[i]
		same := a == nil && b == nil || os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
		if !same {
			return false
		}
	}
	return s.settings == other.settings
}

// Open reads the listener's stores. Its errors name the setting at fault.
func Open(o Options) (l *Listener, err error) {
	settings := o.Settings()
	l = &Listener{options: o, tried: sourceOf(settings)}
	if l.rules, err = parseRules(settings.MappingRules.Value); err != nil {
		return nil, settings.MappingRules.Refuse("%w", err)
	}
	if l.base, err = baseConfig(settings, o.Logger); err != nil {
		return nil, err
	}
	if l.current, err = l.load(settings); err != nil {
		return nil, err
	}
	// Only a warning, since a newer one may be among the dynamic settings.
	if err := l.current.checkDates(); err != nil {
		o.Logger.Warn("clients will refuse this certificate", "error", err)
	}
	return l, nil
}

// Check says why the listener could not go over to these settings.
func (l *Listener) Check(settings config.TLS) error {
	next, err := l.load(settings)
	if err != nil {
		return err
	}
	return next.checkSuccession(l.credentials())
}

// credentials returns the newest that are good.
func (l *Listener) credentials() *credentials {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := sourceOf(l.options.Settings())
	if now.equal(l.tried) && (l.retryAt.IsZero() || time.Now().Before(l.retryAt)) {
		return l.current
	}
	l.tried, l.retryAt = now, time.Time{}
	next, err := l.load(now.settings)
	if err == nil && now.settings == l.current.settings { // Check is for new settings.
		err = next.checkSuccession(l.current)
	}
	if err != nil {
		l.retryAt = time.Now().Add(retryTime)
		l.options.Logger.Warn("keeping the old certificates", "error", err)
		return l.current
	}
	l.options.Logger.Info("loaded new certificates")
	l.current = next
	return next
}

// Accept runs the server's side of a handshake.
func (l *Listener) Accept(ctx context.Context, raw net.Conn) (*Conn, error) {
	c := newConn(raw, tls.Server, l.credentials().server)
	err := c.HandshakeContext(ctx)
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		err = errors.New("the client does not speak TLS, but this listener does; set its security.protocol to SSL or SASL_SSL")
		return nil, incident.Refusal{Kind: incident.PlaintextOnTLS, Err: err}
	}
	if err != nil {
		linger(raw)
		return nil, incident.Refusal{Kind: incident.Handshake, Err: fmt.Errorf("TLS handshake: %w", err)}
	}
	return c, nil
}

// linger lets the client read why it is refused. Closing with its first request
// unread would reset the connection instead.
func linger(raw net.Conn) {
	if tcp, ok := raw.(*net.TCPConn); ok && tcp.CloseWrite() == nil && tcp.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.CopyN(io.Discard, tcp, lingerBytes)
	}
}

// User returns the name that the mapping rules give to a client's certificate,
// or "" if it showed none.
func (l *Listener) User(c *Conn) (string, error) {
	chain := c.ConnectionState().PeerCertificates
	if len(chain) == 0 {
		return "", nil
	}
	subject, err := distinguishedName(chain[0].RawSubject)
	if err != nil {
		return "", err
	}
	user, ok := l.rules.apply(subject)
	if !ok || user == "" {
		return "", fmt.Errorf("ssl.principal.mapping.rules gives no name to the certificate of %q", subject)
	}
	return user, nil
}

// Connect runs the client's side of a handshake with another node.
func (l *Listener) Connect(ctx context.Context, raw net.Conn, host string) (*Conn, error) {
	current := l.credentials()
	return connect(ctx, raw, current.ForServer(current.server, host))
}

func connect(ctx context.Context, raw net.Conn, client *tls.Config) (*Conn, error) {
	c := newConn(raw, tls.Client, client)
	if err := c.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return c, nil
}
