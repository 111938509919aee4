package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/session"
	"github.com/klamm-broker/klamm/wire"
)

// shareState routes an API of the share coordinator.
func (b *Broker) shareState(key kmsg.Key, maxVersion int16) route {
	r := newRoute(key.Request, 0, maxVersion, longLists)
	r.respond = func(ctx context.Context, _ *session.Request, req kmsg.Request) kmsg.Response {
		return b.Shares.ServeState(ctx, req)
	}
	return r
}

func (b *Broker) checkShareVersion() error {
	if b.Views.View().Image.Feature(metadata.ShareVersion) == 0 {
		return wire.Errorf(kerr.UnsupportedVersion, "share groups are off, because the cluster's %s is 0", metadata.ShareVersion)
	}
	return nil
}
