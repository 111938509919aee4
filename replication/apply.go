package replication

import (
	"maps"
	"slices"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
)

// Apply makes the replicas match an image. One goroutine calls it, with images in
// order, though it may skip some. The first image must hold this run's registration,
// because logs that it does not assign to this broker are deleted. A new settings
// pointer makes it revisit every partition.
func (m *Manager) Apply(im *metadata.Image, settings *config.Broker, brokerEpoch int64) {
	last := m.view.Swap(&view{image: im, settings: settings, brokerEpoch: brokerEpoch})
	if last == nil {
		last = &view{image: metadata.Empty()}
		m.deleteStrays(im, settings)
	}
	m.leaderThrottle.setRate(settings.LeaderThrottledRate)
	m.followerThrottle.setRate(settings.FollowerThrottledRate)

	for old, topic := range im.ChangedTopics(last.image) {
		switch {
		case topic == nil:
			for index := range old.Partitions {
				m.drop(metadata.PartitionID{TopicID: old.ID, Index: int32(index)})
			}
		case settings == last.settings:
			m.applyTopic(old, topic, settings)
		}
	}
	if settings != last.settings {
		for topic := range im.Topics() {
			m.applyTopic(nil, topic, settings)
		}
	}
	if !slices.Equal(im.Brokers(), last.image.Brokers()) {
		for _, p := range m.replicatedPartitions() {
			p.brokersChanged()
		}
	}
	m.applyFetchers(im)
}

func (m *Manager) deleteStrays(im *metadata.Image, settings *config.Broker) {
	for _, id := range m.options.Store.Stored() {
		topic, state := im.Partition(metadata.PartitionID{TopicID: id.TopicID, Index: id.Partition})
		if state == nil || !slices.Contains(state.Replicas, m.options.NodeID) {
			m.options.Logger.Info("deleting a log that is no longer assigned to this broker", "topic", id.Topic, "partition", id.Partition)
			m.deleteLog(id)
		} else if m.mustCopyAfresh(state) && settings.Topic(topic.Configs).Compact {
			m.options.Logger.Info("copying a compacted log afresh for a reassignment", "topic", id.Topic, "partition", id.Partition)
			m.deleteLog(id)
		}
	}
}

// mustCopyAfresh reports whether this broker is being added to a partition that does not
// rely on it. A compacted log that it has may date from an earlier assignment, since
// when the others have removed tombstones and markers without waiting for it.
func (m *Manager) mustCopyAfresh(state *metadata.Partition) bool {
	self := m.options.NodeID
	return slices.Contains(state.Adding, self) && state.Leader != metadata.NoLeader &&
		!slices.Contains(slices.Concat(state.ISR, state.ELR, state.LastKnownELR), self)
}

func (m *Manager) deleteLog(id log.ID) {
	if err := m.options.Store.Delete(id); err != nil {
		m.options.Logger.Warn("cannot delete a log", "topic", id.Topic, "partition", id.Partition, "error", err)
	}
}

// applyTopic visits the partitions that differ from old's: all of them if old is nil.
func (m *Manager) applyTopic(old, topic *metadata.Topic, settings *config.Broker) {
	reconfigured := old == nil || !maps.Equal(old.Configs, topic.Configs)
	var cfg *config.Topic
	for index, state := range topic.Partitions {
		id := metadata.PartitionID{TopicID: topic.ID, Index: int32(index)}
		if !reconfigured && old.Partition(id.Index) == state {
			continue
		}
		if !slices.Contains(state.Replicas, m.options.NodeID) {
			m.drop(id)
			continue
		}
		if cfg == nil {
			cfg = settings.Topic(topic.Configs)
		}
		if p := m.hosted(id); p != nil && cfg.Compact && m.mustCopyAfresh(state) && !slices.Contains(p.state.Adding, m.options.NodeID) {
			m.drop(id) // as a skipped image would have
		}
		m.host(log.ID{Topic: topic.Name, TopicID: topic.ID, Partition: id.Index}, state, cfg)
	}
}

func (m *Manager) host(logID log.ID, state *metadata.Partition, cfg *config.Topic) {
	id := metadata.PartitionID{TopicID: logID.TopicID, Index: logID.Partition}
	p := m.hosted(id)
	if p == nil {
		p = &Partition{manager: m, id: id, topic: logID.Topic, log: m.options.Store.Log(logID, cfg), config: cfg}
	}
	last, applied := p.update(state, cfg)
	if !applied {
		return
	}
	replicated := state.Leader == m.options.NodeID && len(state.Replicas) > 1
	m.mu.Lock()
	m.partitions[id] = p
	if replicated {
		m.replicated[p] = struct{}{}
	} else {
		delete(m.replicated, p)
	}
	m.mu.Unlock()

	if last == nil && p.log.Offline() { // it failed before LogsFailed could find it
		p.fail()
	}
	if replicated && !m.checkingLag {
		m.checkingLag = true
		m.spawn(m.checkLag)
	}
	if last == nil || last.LeaderEpoch != state.LeaderEpoch || last.Leader != state.Leader {
		m.unfollow(p)
		if state.Leader != m.options.NodeID && state.Leader != metadata.NoLeader {
			m.follow(p, state)
		}
	}
}

// drop deletes a replica, if this broker has it.
func (m *Manager) drop(id metadata.PartitionID) {
	p := m.hosted(id)
	if p == nil {
		return
	}
	m.mu.Lock()
	delete(m.partitions, id)
	delete(m.replicated, p)
	m.mu.Unlock()
	m.unfollow(p)
	p.retire()
	m.deleteLog(log.ID{Topic: p.topic, TopicID: id.TopicID, Partition: id.Index})
}

func (m *Manager) follow(p *Partition, state *metadata.Partition) {
	f := m.fetchers[state.Leader]
	if f == nil {
		f = m.startFetcher(state.Leader)
		m.fetchers[state.Leader] = f
	}
	p.fetcher = f
	f.stage(p, state.LeaderEpoch)
}

func (m *Manager) unfollow(p *Partition) {
	if p.fetcher != nil {
		p.fetcher.stage(p, notFollowed)
		p.fetcher = nil
	}
}

// applyFetchers hands each fetcher all that one image changed for it.
func (m *Manager) applyFetchers(im *metadata.Image) {
	for leader, f := range m.fetchers {
		if f.assigned == 0 {
			f.stop()
			delete(m.fetchers, leader)
		} else {
			f.publish(routeTo(im.Broker(leader), m.options.InterBrokerListener))
		}
	}
}
