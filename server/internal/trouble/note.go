package trouble

import (
	"errors"
	"io"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/acl"
	"github.com/klamm-broker/klamm/internal/incident"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// Refused notes why a connection was closed or a request cut short.
func (b *Book) Refused(client *session.Client, reason error) {
	if hungUp(reason) {
		return
	}
	e := incident.Entry{Kind: incident.Refused, Client: identify(client, ""), Detail: reason.Error()}
	if refusal, ok := errors.AsType[incident.Refusal](reason); ok {
		e.Kind, e.Detail = refusal.Kind, refusal.Error()
	}
	b.add(e, nil)
}

// hungUp is true of port checks and of clients that stop. A TLS alert has another Op.
func hungUp(reason error) bool {
	op, ok := errors.AsType[*net.OpError](reason)
	return ok && (op.Op == "read" || op.Op == "write") || errors.Is(reason, io.ErrUnexpectedEOF)
}

// Denied notes what ACLs kept a client from doing.
func (b *Book) Denied(client acl.Client, op kmsg.ACLOperation, resource kmsg.ACLResourceType, name string) {
	who := incident.Client{Host: client.Host.String(), Principal: client.Principal}
	b.add(incident.Entry{Kind: incident.Denied, Client: who, Operation: op, Resource: resource, Name: name}, nil)
}

// Failed notes an error code in an answer, unless healthy clients meet it too.
// The name is "" for an error that is about nothing in particular.
func (b *Book) Failed(client *session.Client, h wire.RequestHeader, code int16, resource kmsg.ACLResourceType, name string) {
	if incident.Advice(code) != "" {
		who := identify(client, h.ClientID)
		b.add(incident.Entry{Kind: incident.Failed, Client: who, API: h.Key, Code: code, Resource: resource, Name: name}, nil)
	}
}

// Rebalanced notes a member that unsettled its group. Members of one client that go one after
// another count once, as in a rolling restart: only one that came after the last had gone counts again.
func (b *Book) Rebalanced(r incident.Rebalance) {
	// Running a lone consumer again and again disturbs nobody. Java's reason tells a slow one from that.
	if r.Kind == incident.Left && r.Alone && !strings.Contains(r.Reason, "poll timeout") {
		return
	}
	joined := &r.Joined
	if r.Kind == incident.Rejoined {
		joined = nil
	}
	b.add(incident.Entry{
		Kind: r.Kind, Client: incident.Client{Host: strings.TrimPrefix(r.Host, "/"), ID: r.ClientID},
		Resource: kmsg.ACLResourceTypeGroup, Name: r.Group, Member: r.Member, Detail: r.Reason, Timeout: r.Timeout,
	}, joined)
}

func identify(client *session.Client, id string) incident.Client {
	who := incident.Client{Listener: client.Listener, ID: id}
	if client.Proven {
		who.Principal = client.Principal
	}
	if from, ok := client.RemoteAddr.(*net.TCPAddr); ok {
		who.Host = from.IP.String()
	}
	return who
}
