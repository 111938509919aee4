// Package incident describes what has gone wrong for a broker's clients, in the form in
// which the broker keeps it and the doctor receives it.
package incident

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Tag asks for a Digest in a DescribeCluster request, and carries it as JSON in the answer.
// Kafka passes over tags that it does not know.
const Tag = 10000

// MaxAge is how long a broker remembers an incident that does not recur.
const MaxAge = 15 * time.Minute

// Kind says which of an Entry's fields are set.
type Kind string

// Connections that were closed or refused. Detail has the reason.
const (
	TLSOnPlaintext Kind = "tls-on-plaintext"
	PlaintextOnTLS Kind = "plaintext-on-tls"
	Handshake      Kind = "handshake"
	Login          Kind = "login"
	Unserved       Kind = "unserved" // an API, or a version of it
	Refused        Kind = "refused"  // for any other reason
)

// Requests that failed.
const (
	Denied Kind = "denied" // an Operation on a Resource
	Failed Kind = "failed" // an API answered with a Code
)

// Rebalances that a Member caused. Detail has the reason that it gave, if any.
const (
	Left     Kind = "left"
	Silent   Kind = "silent" // past its session's Timeout
	Late     Kind = "late"   // past its rebalance Timeout
	Rejoined Kind = "rejoined"
)

// Client is known by as much as the broker had learnt of it.
type Client struct {
	Host      string `json:"host"`
	Listener  string `json:"listener,omitzero"`
	Principal string `json:"principal,omitzero"`
	ID        string `json:"id,omitzero"`
}

// Entry is something that has happened to a client, perhaps many times.
type Entry struct {
	Kind   Kind   `json:"kind"`
	Client Client `json:"client"`
	Detail string `json:"detail,omitzero"`

	Resource  kmsg.ACLResourceType `json:"resource,omitzero"`
	Name      string               `json:"name,omitzero"`
	Operation kmsg.ACLOperation    `json:"operation,omitzero"`
	// ByDenyRule means that no further Allow rule would help.
	ByDenyRule bool `json:"by_deny_rule,omitzero"`
	// Inexact means that the name or the principal could not be kept as it was.
	Inexact bool `json:"inexact,omitzero"`

	API  int16 `json:"api,omitzero"`
	Code int16 `json:"code,omitzero"`

	Member  string        `json:"member,omitzero"`
	Timeout time.Duration `json:"timeout,omitzero"`

	Count int `json:"count"`
	// First and Last are ages, so that the reader's clock does not matter.
	First time.Duration `json:"first"`
	Last  time.Duration `json:"last"`
}

// Digest is one broker's answer.
type Digest struct {
	NodeID int32 `json:"node_id"`
	// WithheldFrom is the principal that asked, if it may not see the entries.
	WithheldFrom string  `json:"withheld_from,omitzero"`
	Entries      []Entry `json:"entries,omitzero"`
}

// Rebalance is a coordinator's report of what a member did to its group.
type Rebalance struct {
	Kind                  Kind
	Group, Member, Reason string
	ClientID, Host        string
	Timeout               time.Duration
	Joined                time.Time // zero if the member is older than its coordinator
	Alone                 bool      // the group has no other member
}

// Refusal gives a kind to the reason for closing a connection.
type Refusal struct {
	Kind Kind
	Err  error
}

func (r Refusal) Error() string { return r.Err.Error() }
func (r Refusal) Unwrap() error { return r.Err }
