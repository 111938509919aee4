package controller

import (
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/internal/peer"
	"github.com/klamm-broker/klamm/wire"
)

const producerIDBlockSize = 1000

// registered returns the broker if epoch is that of its latest registration.
func (b *batch) registered(id int32, epoch int64) (*metadata.Broker, error) {
	broker := b.Image.Broker(id)
	if broker == nil || broker.Epoch != epoch {
		return nil, wire.Errorf(kerr.StaleBrokerEpoch, "broker %d is not registered with epoch %d", id, epoch)
	}
	return broker, nil
}

func (b *batch) register(req *kmsg.BrokerRegistrationRequest) (kmsg.Response, error) {
	if req.ClusterID != b.Image.ClusterID() {
		return nil, wire.Errorf(kerr.InconsistentClusterID, "the broker belongs to cluster %q, not %q", req.ClusterID, b.Image.ClusterID())
	}
	if req.BrokerID < 0 {
		return nil, wire.Errorf(kerr.InvalidRegistration, "broker id %d is negative", req.BrokerID)
	}
	former := b.Image.Broker(req.BrokerID)
	if former != nil && former.Incarnation == req.IncarnationID {
		b.session(former.ID).heard = b.Now
		return &kmsg.BrokerRegistrationResponse{BrokerEpoch: former.Epoch}, nil
	}
	// Folders are locked while in use, so holding one proves the former process gone.
	keptFolders := countKeptFolders(former, req.LogDirs)
	if former != nil && keptFolders == 0 && b.sessionEnd(former.ID).After(b.Now) {
		return nil, wire.Errorf(kerr.DuplicateBrokerRegistration, "another running broker has the id %d", req.BrokerID)
	}
	missing, err := peer.MissingLogsIn(req)
	if err != nil {
		return nil, wire.Errorf(kerr.InvalidRegistration, "the list of missing logs cannot be read: %v", err)
	}

	broker := newBroker(req, b.nextBrokerEpoch())
	b.pinMinISR()
	b.stage(metadata.BrokerRecord{Broker: broker})
	b.c.sessions[broker.ID] = &session{heard: b.Now}

	lostFolder := former == nil || keptFolders < len(former.Folders)
	clean := !lostFolder && req.PreviousBrokerEpoch == former.Epoch
	lostAll := keptFolders == 0 || lostFolder && missing.NoneKnown
	lost := tally(missing.Logs, func(l peer.MissingLog) metadata.PartitionID {
		return metadata.PartitionID{TopicID: l.TopicID, Index: l.Partition}
	})
	b.revisit(hostedBy(broker.ID), func(d *draft) {
		d.Offline = without(d.Offline, broker.ID)
		if clean {
			return
		}
		d.distrust(broker.ID)
		// A last candidate that came back without its log would erase every other
		// copy. Any replica's log is better than none, but see longestLog for why
		// it may be worse than a short one.
		if (lostAll || lost[d.id] > 0) && len(d.ISR)+len(d.ELR) == 0 && slices.Equal(d.LastKnownELR, []int32{broker.ID}) {
			d.LastKnownELR = d.Replicas
		}
	})
	return &kmsg.BrokerRegistrationResponse{BrokerEpoch: broker.Epoch}, nil
}

func countKeptFolders(former *metadata.Broker, folders [][16]byte) int {
	if former == nil {
		return 0
	}
	kept := 0
	for _, id := range former.Folders {
		if slices.Contains(folders, id) {
			kept++
		}
	}
	return kept
}

func newBroker(req *kmsg.BrokerRegistrationRequest, epoch int64) metadata.Broker {
	broker := metadata.Broker{
		ID:          req.BrokerID,
		Epoch:       epoch,
		Rack:        req.Rack,
		Fenced:      true,
		Incarnation: req.IncarnationID,
		Folders:     req.LogDirs,
	}
	for _, l := range req.Listeners {
		broker.Endpoints = append(broker.Endpoints,
			metadata.Endpoint{Listener: l.Name, Host: l.Host, Port: int32(l.Port), Protocol: l.SecurityProtocol})
	}
	return broker
}

// nextBrokerEpoch follows the log's index, so that it also exceeds the epochs
// of brokers that have been unregistered.
func (b *batch) nextBrokerEpoch() int64 {
	epoch := int64(b.Image.Index())
	for _, broker := range b.Image.Brokers() {
		epoch = max(epoch, broker.Epoch)
	}
	return epoch + 1
}

// pinMinISR makes this node's min.insync.replicas the cluster's default, as
// Kafka does. The ELR is sound only if leaders and controllers agree on it,
// whatever their files say.
func (b *batch) pinMinISR() {
	if _, pinned := b.Image.ClusterConfigs()[minISRKey]; pinned {
		return
	}
	configs := map[string]string{minISRKey: strconv.Itoa(b.Settings.Topic(nil).MinInsyncReplicas)}
	maps.Copy(configs, b.Image.ClusterConfigs())
	b.stage(metadata.BrokerConfigRecord{BrokerID: metadata.ClusterDefault, Configs: configs})
}

func (b *batch) unregister(req *kmsg.UnregisterBrokerRequest) (kmsg.Response, error) {
	if b.Image.Broker(req.BrokerID) == nil {
		return nil, wire.Errorf(kerr.BrokerIDNotRegistered, "broker %d is not registered", req.BrokerID)
	}
	b.stage(metadata.RemoveBrokerRecord{ID: req.BrokerID})
	delete(b.c.sessions, req.BrokerID)
	b.revisit(hostedBy(req.BrokerID), func(d *draft) { d.distrust(req.BrokerID) })
	return kmsg.NewPtrUnregisterBrokerResponse(), nil
}

func (b *batch) allocateProducerIDs(req *kmsg.AllocateProducerIDsRequest) (kmsg.Response, error) {
	if _, err := b.registered(req.BrokerID, req.BrokerEpoch); err != nil {
		return nil, err
	}
	first := b.Image.NextProducerID()
	b.records = append(b.records, metadata.ProducerIDsRecord{Next: first + producerIDBlockSize})
	return &kmsg.AllocateProducerIDsResponse{ProducerIDStart: first, ProducerIDLen: producerIDBlockSize}, nil
}
