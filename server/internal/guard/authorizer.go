// Package guard stands between a request and its handler. An Authorizer knows the
// cluster's ACLs, and each API has a Rule that says what it needs of them. A rule
// takes out of a request what its caller may not do, puts Kafka's refusals into the
// answer, and takes out of that what the caller may not see.
//
// Its two mutexes are never held together.
package guard

import (
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm-broker/klamm/acl"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/server/internal/trouble"
)

const maxDenialsLoggedPerSecond = 10

// Authorizer follows the ACLs of a node's newest image. A nil one allows everything.
type Authorizer struct {
	settings config.Authorizer
	image    func() *metadata.Image
	logger   *slog.Logger
	trouble  *trouble.Book // may be nil

	loaded   atomic.Bool
	current  atomic.Pointer[indexed]
	indexing sync.Mutex // so that a change of ACLs is indexed once

	logging         sync.Mutex
	second          time.Time
	logged, skipped int
}

type indexed struct {
	acls   *metadata.ACLSet
	policy *acl.Policy
}

// New returns nil if settings is nil. Until Load, only super users are allowed anything.
func New(settings *config.Authorizer, image func() *metadata.Image, logger *slog.Logger) *Authorizer {
	if settings == nil {
		return nil
	}
	a := &Authorizer{settings: *settings, image: image, logger: logger}
	var none *metadata.ACLSet
	a.current.Store(&indexed{policy: acl.NewPolicy(config.Authorizer{SuperUsers: settings.SuperUsers}, none.All())})
	return a
}

// Load says that the node has caught up with its cluster. An earlier image may
// lack the ACLs that deny something.
func (a *Authorizer) Load() {
	if a == nil {
		return
	}
	a.current.Store(a.index(a.image().ACLs()))
	a.loaded.Store(true)
}

func (a *Authorizer) index(acls *metadata.ACLSet) *indexed {
	return &indexed{acls, acl.NewPolicy(a.settings, acls.All())}
}

func (a *Authorizer) policy() *acl.Policy {
	if loaded, current := a.loaded.Load(), a.current.Load(); !loaded || current.acls == a.image().ACLs() {
		return current.policy
	}
	a.indexing.Lock()
	defer a.indexing.Unlock()
	if acls := a.image().ACLs(); acls != a.current.Load().acls {
		a.current.Store(a.index(acls))
	}
	return a.current.Load().policy
}

// Caller returns the client as it is now. It may be kept, and follows the ACLs.
func (a *Authorizer) Caller(client *session.Client) Caller {
	if a == nil {
		return Caller{}
	}
	c := Caller{authorizer: a, client: acl.Client{Principal: client.Principal}, mayUseTokens: client.MayUseTokens()}
	if from, ok := client.RemoteAddr.(*net.TCPAddr); ok {
		c.client.Host = from.AddrPort().Addr().Unmap().WithZone("")
	}
	return c
}

// mayLog bounds the log's rate. skipped counts the denials left out since the last line.
func (a *Authorizer) mayLog() (skipped int, ok bool) {
	a.logging.Lock()
	defer a.logging.Unlock()
	if now := time.Now(); now.Sub(a.second) >= time.Second {
		a.second, a.logged = now, 0
	}
	if a.logged == maxDenialsLoggedPerSecond {
		a.skipped++
		return 0, false
	}
	a.logged++
	skipped, a.skipped = a.skipped, 0
	return skipped, true
}
