// Package reconcile hands each new metadata image to a broker's modules, in
// order, and only then shows it to request handlers. A client therefore never
// learns from a broker of a partition that the same broker cannot yet serve.
package reconcile

import (
	"context"
	"sync/atomic"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
)

// View is an image that the modules have acted on, with the settings it gives.
type View struct {
	Image    *metadata.Image
	Settings *config.Broker

	superseded chan struct{}
}

// Source yields committed images.
type Source interface {
	Image() *metadata.Image
	Settings() *config.Broker // as of Image
	Next(ctx context.Context, after *metadata.Image) (*metadata.Image, error)
}

// Reconciler keeps the modules in step with a Source.
type Reconciler struct {
	node   *config.Node
	source Source
	apply  func(*View)
	view   atomic.Pointer[View]
	stop   context.CancelFunc
	done   chan struct{}
}

// Start applies the source's current image, and then follows it in the
// background. Images that arrive while apply runs are merged into the newest.
func Start(node *config.Node, source Source, apply func(*View)) *Reconciler {
	ctx, stop := context.WithCancel(context.Background())
	r := &Reconciler{node: node, source: source, apply: apply, stop: stop, done: make(chan struct{})}
	r.advance(source.Image())
	go func() {
		defer close(r.done)
		for {
			image, err := source.Next(ctx, r.View().Image)
			if err != nil {
				return
			}
			r.advance(image)
		}
	}()
	return r
}

func (r *Reconciler) advance(image *metadata.Image) {
	last := r.View()
	next := &View{Image: image, superseded: make(chan struct{})}
	if last == nil || image.ConfigsChanged(last.Image) {
		if next.Settings = r.source.Settings(); r.source.Image() != image { // those may be of a later image
			next.Settings = r.node.Broker(image.ClusterConfigs(), image.BrokerConfigs(r.node.ID))
		}
	} else {
		next.Settings = last.Settings
	}
	r.apply(next)
	r.view.Store(next)
	if last != nil {
		close(last.superseded)
	}
}

// View returns the newest view.
func (r *Reconciler) View() *View { return r.view.Load() }

// Await waits until the view includes the metadata entry at index.
func (r *Reconciler) Await(ctx context.Context, index uint64) error {
	for {
		view := r.View()
		if view.Image.Index() >= index {
			return nil
		}
		select {
		case <-view.superseded:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Close returns once apply will not be called again.
func (r *Reconciler) Close() {
	r.stop()
	<-r.done
}
