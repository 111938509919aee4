package api

import (
	"net"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
)

// address is where a client can reach a broker.
type address struct {
	id   int32
	host string
	port int32
	rack *string
}

// directory gives brokers' addresses as one client should see them.
type directory struct {
	image    *metadata.Image
	listener string
	// A wildcard listener registers this machine's name, which a client may be
	// unable to resolve. It is told the address that it reached instead.
	wildcardHost, reachedHost string
}

func (b *Broker) directory(image *metadata.Image, client *session.Client) directory {
	d := directory{image: image, listener: client.Listener}
	for _, l := range b.Node.Listeners {
		if l.Name != client.Listener || l.AdvertisedHost != "" {
			continue
		}
		self, registered := d.lookup(image.Broker(b.Node.ID))
		if reached, isTCP := client.LocalAddr.(*net.TCPAddr); registered && isTCP {
			d.wildcardHost, d.reachedHost = self.host, reached.IP.String()
		}
	}
	return d
}

// lookup finds a broker, fenced or not, on the client's listener.
func (d directory) lookup(broker *metadata.Broker) (address, bool) {
	if broker == nil {
		return address{}, false
	}
	endpoint, ok := broker.Endpoint(d.listener)
	if endpoint.Host == d.wildcardHost {
		endpoint.Host = d.reachedHost
	}
	return address{broker.ID, endpoint.Host, endpoint.Port, broker.Rack}, ok
}

// live finds a broker that clients may be sent to.
func (d directory) live(id int32) (address, bool) {
	broker := d.image.Broker(id)
	if broker == nil || broker.Fenced {
		return address{}, false
	}
	return d.lookup(broker)
}

// listed returns the live brokers, or if there is none this one, which is fenced and may be
// stopping. Told of no broker, librdkafka forgets the one it has, and may never connect again.
func (d directory) listed(self int32) (brokers []address) {
	for _, broker := range d.image.Brokers() {
		if at, ok := d.live(broker.ID); ok {
			brokers = append(brokers, at)
		}
	}
	if len(brokers) > 0 {
		return brokers
	}
	if at, ok := d.lookup(d.image.Broker(self)); ok {
		return []address{at}
	}
	return nil
}

func (d directory) unreachable(id int32) bool {
	_, ok := d.live(id)
	return !ok
}

// controllerID names a broker for admin requests. Any will do, as each
// forwards them, so a client may stay on the connection that it has.
func (d directory) controllerID(self int32) int32 {
	if !d.unreachable(self) {
		return self
	}
	for _, broker := range d.image.Brokers() {
		if !d.unreachable(broker.ID) {
			return broker.ID
		}
	}
	return -1
}

// redirects collects the leaders that errors point to (KIP-951).
type redirects map[int32]address

// leaderOf returns a partition's leader and epoch, and notes its address.
func (r *redirects) leaderOf(d directory, id metadata.PartitionID) (leader, epoch int32) {
	_, partition := d.image.Partition(id)
	if partition == nil {
		return -1, -1
	}
	if at, ok := d.live(partition.Leader); ok {
		if *r == nil {
			*r = redirects{}
		}
		(*r)[at.id] = at
	}
	return partition.Leader, partition.LeaderEpoch
}
