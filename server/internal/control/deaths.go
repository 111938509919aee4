package control

import (
	"context"
	"slices"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
)

// A target is a process whose death calls for action: a leader or a broker.
type target struct {
	addr        string
	port        portKind
	leaderID    uint64 // 0 for a broker
	brokerID    int32
	brokerEpoch int64
}

type portKind int8

const (
	controllerPort portKind = iota
	plainBrokerPort
	// A controller need not have the keys or the login for a secureBrokerPort.
	secureBrokerPort
)

type watcher struct {
	stop context.CancelFunc
	gone bool
}

type sighting struct {
	watcher *watcher
	gone    bool
}

// watchForDeaths runs on every controller, not only the active one, so that a
// new leader knows at once which brokers died with the old.
func (n *Node) watchForDeaths() {
	watchers := map[target]*watcher{}
	sightings := make(chan sighting)
	var leader target // the last one known, as its last messages may yet arrive
	for {
		s, imageLasts := n.metadata.state.watch()
		status, statusLasts := n.status.watch()
		if status.Leading {
			leader = target{}
		} else if status.Leader.ID != 0 {
			leader = target{addr: status.Leader.Addr, leaderID: status.Leader.ID}
		}
		brokers := n.brokerTargets(s.image, status.Members)
		n.updateWatchers(watchers, append(brokers, leader), sightings)

		if w := watchers[leader]; w != nil && w.gone && status.Leader.ID != 0 {
			n.quorum.LeaderGone(n.life, leader.leaderID)
		}
		if gone := slices.DeleteFunc(brokers, func(t target) bool { return !watchers[t].gone }); !slices.Equal(gone, n.gone.get()) {
			n.gone.set(gone)
		}
		select {
		case seen := <-sightings:
			seen.watcher.gone = seen.gone
		case <-imageLasts.Done():
		case <-statusLasts.Done():
		case <-n.life.Done():
			return
		}
	}
}

// brokerTargets lists the other unfenced brokers, each at its controller
// listener if it has one, and else at its inter-broker listener.
func (n *Node) brokerTargets(image *metadata.Image, members []peer.Member) (targets []target) {
	for _, broker := range image.Brokers() {
		if broker.Fenced || broker.ID == n.self.NodeID || len(broker.Endpoints) == 0 {
			continue
		}
		t := target{addr: broker.Endpoints[0].Addr(), port: plainBrokerPort, brokerID: broker.ID, brokerEpoch: broker.Epoch}
		if broker.Endpoints[0].Protocol != 0 {
			t.port = secureBrokerPort
		}
		if member, ok := findMember(members, func(m peer.Member) bool {
			return m.NodeID == broker.ID && m.Addr != "" && slices.Contains(broker.Folders, m.Directory)
		}); ok {
			t.addr, t.port = member.Addr, controllerPort
		}
		targets = append(targets, t)
	}
	return targets
}

func (n *Node) updateWatchers(watchers map[target]*watcher, targets []target, sightings chan<- sighting) {
	for t, w := range watchers {
		if !slices.Contains(targets, t) {
			w.stop()
			delete(watchers, t)
		}
	}
	for _, t := range targets {
		if watchers[t] != nil || t.addr == "" {
			continue
		}
		ctx, stop := context.WithCancel(n.life)
		w := &watcher{stop: stop}
		watchers[t] = w
		n.running.Go(func() {
			n.watchTarget(ctx, t, func(gone bool) {
				select {
				case sightings <- sighting{w, gone}:
				case <-ctx.Done():
				}
			})
		})
	}
}

func (n *Node) watchTarget(ctx context.Context, t target, report func(gone bool)) {
	switch t.port {
	case controllerPort:
		peer.Watch(ctx, t.addr, n.options.Dial, n.clientID, report)
	case plainBrokerPort:
		peer.Watch(ctx, t.addr, n.options.DialBare, n.clientID, report)
	case secureBrokerPort:
		peer.WatchPort(ctx, t.addr, n.options.DialBare, report)
	}
}
