package replication

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/peer"
)

const controllerTimeout = 5 * time.Second

// tellController ignores the answer: only the image shows what took effect.
func (m *Manager) tellController(req kmsg.Request) {
	ctx, cancel := context.WithTimeout(m.closing, controllerTimeout)
	defer cancel()
	if _, err := m.options.Controller(ctx, req); err != nil && m.closing.Err() == nil {
		m.options.Logger.Warn("cannot tell the controller about replicas; will try again", "error", err)
	}
}

func (m *Manager) sendProposals(partitions []*Partition) (sent []*Partition) {
	byTopic := map[[16]byte][]kmsg.AlterPartitionRequestTopicPartition{}
	for _, p := range partitions {
		if proposal, ok := p.proposal(); ok {
			byTopic[p.id.TopicID] = append(byTopic[p.id.TopicID], proposal)
			sent = append(sent, p)
		}
	}
	if sent == nil {
		return nil
	}
	req := &kmsg.AlterPartitionRequest{BrokerID: m.options.NodeID, BrokerEpoch: m.view.Load().brokerEpoch}
	req.Version = req.MaxVersion()
	for id, proposals := range byTopic {
		req.Topics = append(req.Topics, kmsg.AlterPartitionRequestTopic{TopicID: id, Partitions: proposals})
	}
	m.tellController(req)
	return sent
}

func (p *Partition) proposal() (_ kmsg.AlterPartitionRequestTopicPartition, ok bool) {
	p.mu.Lock()
	defer p.unlock()
	if p.leader == nil || p.leader.Pending() == nil {
		return kmsg.AlterPartitionRequestTopicPartition{}, false
	}
	return p.leader.Pending().Request(p.id.Index), true
}

func (m *Manager) sendReports(partitions []*Partition) (sent []*Partition) {
	req := &peer.ReplicaReportRequest{BrokerID: m.options.NodeID, BrokerEpoch: m.view.Load().brokerEpoch}
	for _, p := range partitions {
		report, owed, err := p.report()
		if owed {
			sent = append(sent, p)
		}
		if owed && err == nil {
			req.Replicas = append(req.Replicas, report)
		}
	}
	if req.Replicas != nil {
		m.tellController(req)
	}
	return sent
}

func (p *Partition) failed() bool { return errors.Is(p.offline, kerr.KafkaStorageError) }

// owesReport reports whether the controller lacks something that only this replica knows.
func (p *Partition) owesReport() bool {
	self := p.manager.options.NodeID
	if p.failed() {
		return !slices.Contains(p.state.Offline, self)
	}
	return p.offline == nil && p.state.AwaitsLogEnds() && slices.Contains(p.state.LastKnownELR, self)
}

func (p *Partition) report() (report peer.ReplicaReport, owed bool, err error) {
	p.mu.Lock()
	defer p.unlock()
	if !p.owesReport() {
		return report, false, nil
	}
	report = peer.ReplicaReport{TopicID: p.id.TopicID, Partition: p.id.Index, LeaderEpoch: p.state.LeaderEpoch, Failed: p.failed()}
	if report.Failed {
		return report, true, nil
	}
	at, err := p.logEnd()
	report.LastRecordEpoch, report.EndOffset = at.lastEpoch, at.end
	return report, true, err
}
