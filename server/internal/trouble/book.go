// Package trouble remembers what has recently gone wrong for each client, within fixed
// bounds. Only failures reach it, and nothing runs in between.
//
// Book.mu is taken last.
package trouble

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/internal/order"
)

// The smaller bounds keep one host, or one kind of error, from pushing out the others.
const (
	maxClients        = 128
	maxClientsPerHost = 64
	maxEntries        = 32 // of one client
	maxAlike          = 8  // of those, with the same kind and code
	maxText           = 256

	// An entry keeps its place for this long. Otherwise a client that goes round more errors
	// than fit would seem to meet each of them only once.
	tenure = 30 * time.Second
)

// Book holds one node's incidents. The zero value is empty.
type Book struct {
	mu    sync.Mutex
	pages map[incident.Client]*page
}

// page holds one client's.
type page struct {
	lines []*line
	last  time.Time
}

type line struct {
	incident.Entry
	first, last time.Time
}

// add counts e, unless joined is given and e has already occurred since then.
func (b *Book) add(e incident.Entry, joined *time.Time) {
	name, principal := e.Name, e.Client.Principal
	for _, text := range []*string{&e.Client.ID, &e.Client.Principal, &e.Name, &e.Member, &e.Detail} {
		// A copy, since the original may be part of a large request.
		*text = strings.Clone(strings.ToValidUTF8((*text)[:min(len(*text), maxText)], "?"))
	}
	e.Inexact = e.Name != name || e.Client.Principal != principal

	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	p := b.pageOf(e.Client)
	p.last = now
	p.forget(now)
	if i := slices.IndexFunc(p.lines, func(l *line) bool { return same(&l.Entry, &e) }); i >= 0 {
		if l := p.lines[i]; joined == nil || !l.last.After(*joined) {
			e.Count = l.Count + 1
			l.Entry, l.last = e, now
		}
	} else if p.makeRoom(&e, now) {
		e.Count = 1
		p.lines = append(p.lines, &line{e, now, now})
	}
}

func alike(a, b *incident.Entry) bool { return a.Kind == b.Kind && a.Code == b.Code }

func same(a, b *incident.Entry) bool {
	if !alike(a, b) || a.Resource != b.Resource || a.Name != b.Name || a.Operation != b.Operation {
		return false
	}
	switch a.Kind {
	case incident.Login, incident.Unserved: // The figures are part of a user's name, or a version.
		return a.Detail == b.Detail
	case incident.Refused, incident.Handshake:
		return slices.Equal(strings.FieldsFunc(a.Detail, unicode.IsDigit), strings.FieldsFunc(b.Detail, unicode.IsDigit))
	}
	return true
}

// pageOf makes room for a new client by dropping the one that has been quiet for longest.
func (b *Book) pageOf(client incident.Client) *page {
	if p := b.pages[client]; p != nil {
		return p
	}
	if b.pages == nil {
		b.pages = make(map[incident.Client]*page)
	}
	rivals := slices.DeleteFunc(slices.Collect(maps.Keys(b.pages)), func(c incident.Client) bool { return c.Host != client.Host })
	full := len(rivals) == maxClientsPerHost
	if !full && len(b.pages) == maxClients {
		rivals, full = slices.Collect(maps.Keys(b.pages)), true
	}
	if full {
		delete(b.pages, slices.MinFunc(rivals, func(x, y incident.Client) int { return b.pages[x].last.Compare(b.pages[y].last) }))
	}
	b.pages[client] = new(page)
	return b.pages[client]
}

func (p *page) forget(now time.Time) {
	p.lines = slices.DeleteFunc(p.lines, func(l *line) bool { return now.Sub(l.last) > incident.MaxAge })
}

func (p *page) makeRoom(e *incident.Entry, now time.Time) bool {
	rivals := slices.DeleteFunc(slices.Clone(p.lines), func(l *line) bool { return !alike(&l.Entry, e) })
	if len(rivals) < maxAlike {
		if len(p.lines) < maxEntries {
			return true
		}
		rivals = p.lines
	}
	stalest := slices.MinFunc(rivals, func(a, b *line) int { return a.last.Compare(b.last) })
	if now.Sub(stalest.last) < tenure {
		return false
	}
	p.lines = slices.DeleteFunc(p.lines, func(l *line) bool { return l == stalest })
	return true
}

// Recent returns the entries, the newest first.
func (b *Book) Recent() []incident.Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	var entries []incident.Entry
	for client, p := range b.pages {
		if p.forget(now); len(p.lines) == 0 {
			delete(b.pages, client)
		}
		for _, l := range p.lines {
			e := l.Entry
			e.First, e.Last = now.Sub(l.first), now.Sub(l.last)
			entries = append(entries, e)
		}
	}
	order.Sort(entries, func(a, b incident.Entry) int { return cmp.Compare(a.Last, b.Last) })
	return entries
}
