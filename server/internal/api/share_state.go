package api

import (
	"cmp"
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/coordinator/share"
	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/reconcile"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// shareState routes an API of the share coordinator.
func (b *Broker) shareState(key kmsg.Key, maxVersion int16) route {
	return route{
		key: key.Int16(), max: maxVersion, maxBytes: longLists, newRequest: key.Request,
		respond: func(ctx context.Context, _ *session.Request, req kmsg.Request) kmsg.Response {
			return b.Shares.ServeState(ctx, req)
		},
	}
}

func (b *Broker) checkShareVersion() error {
	if b.Views.View().Image.Feature(metadata.ShareVersion) == 0 {
		return wire.Errorf(kerr.UnsupportedVersion, "share groups are off, because the cluster's %s is 0", metadata.ShareVersion)
	}
	return nil
}

func shareCoordinatorKey(version int16, key string) (string, error) {
	if version < 6 {
		return "", wire.Errorf(kerr.InvalidRequest, "finding a share coordinator needs FindCoordinator v6")
	}
	return share.CanonicalKey(key)
}

// CreateShareStateTopic creates __share_group_state, if it can do so soon.
func (b *Broker) CreateShareStateTopic(ctx context.Context) {
	b.createImplicitly(ctx, b.shareStateTopic(b.Views.View()))
}

// shareStateTopic has no retention and is not compacted: its coordinators delete the
// records that their snapshots have replaced.
func (b *Broker) shareStateTopic(view *reconcile.View) config.TopicSpec {
	s := view.Settings.ShareState
	replicas := cmp.Or(s.ReplicationFactor, min(usualInternalReplicas, b.expectedBrokers(view.Image)))
	return config.TopicSpec{
		Name:       metadata.ShareStateTopic,
		Partitions: int32(s.Partitions),
		Replicas:   int16(replicas),
		Configs: map[string]string{
			"cleanup.policy":      "delete",
			"compression.type":    "producer",
			"min.insync.replicas": strconv.Itoa(cmp.Or(s.MinISR, min(usualInternalISR, replicas))),
			"retention.bytes":     "-1",
			"retention.ms":        "-1",
			"segment.bytes":       strconv.Itoa(s.SegmentBytes),
		},
	}
}
