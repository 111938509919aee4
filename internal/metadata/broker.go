package metadata

import (
	"net"
	"strconv"
)

// Broker is the latest registration of a broker id.
type Broker struct {
	ID        int32
	Epoch     int64 // rises with each registration
	Endpoints []Endpoint
	Rack      *string

	Fenced       bool // not heard from, or not yet caught up with the metadata
	ShuttingDown bool // handing its partitions over; holds until it registers again

	Incarnation [16]byte   // tells one run of the process from the next
	Folders     [][16]byte // the ids of its data folders
	// RegisteredAt is the index of the entry that holds the registration.
	// Apply fills it in where a record leaves it zero.
	RegisteredAt uint64
}

// Endpoint is the address that a broker advertises for one listener.
type Endpoint struct {
	Listener string
	Host     string
	Port     int32
	Protocol int16
}

// Addr is what to dial.
func (e Endpoint) Addr() string { return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))) }

// Endpoint returns the broker's address on a listener.
func (b *Broker) Endpoint(listener string) (Endpoint, bool) {
	for _, e := range b.Endpoints {
		if e.Listener == listener {
			return e, true
		}
	}
	return Endpoint{}, false
}

// Active reports whether b may take leaderships and join ISRs. A nil broker may not.
func (b *Broker) Active() bool { return b != nil && !b.Fenced && !b.ShuttingDown }
