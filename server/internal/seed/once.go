package seed

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/server/internal/node"
)

const (
	// appliedFile, in a node's metadata folder, holds the id of the cluster that has had its seed.
	appliedFile = "seed.applied"
	// syncsAtOnce lets several logs share a sync of the disk.
	syncsAtOnce = 16
)

func appliedPath(n *node.Node) string { return filepath.Join(n.Config.MetadataDir, appliedFile) }

// isSpent reports whether the cluster is past its seeding. Outside dev mode a restart must not
// undo what was done since: a revoked ACL, a deleted topic, a new password, a longer retention.
func (a *application) isSpent() (bool, error) {
	if a.first.Node.Dev {
		return false, nil
	}
	image := a.first.Control.Image()
	// The note is on the node that came first. This one may be new, or have a new disk.
	if a.partOfCluster() && node.HasTopics(image) {
		a.logger.Info("the seed is left out: without --dev, a cluster of several processes takes one only while it has no topic")
		_ = a.noteApplied() // A broker may run without this folder, and the topics say the same.
		return true, nil
	}
	for _, n := range a.nodes {
		id, err := disk.ReadFile(n.FS(), appliedPath(n))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		if strings.TrimSpace(string(id)) == image.ClusterID() {
			a.logger.Info("the seed is left out, edits included: without --dev it is applied only once", "note", appliedPath(n))
			return true, nil
		}
	}
	return false, nil
}

// syncRecords must precede noteApplied, after which nothing would bring back what a power cut takes.
func (a *application) syncRecords() error {
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	image := a.first.Control.Image()
	for _, t := range a.topics {
		existing := image.Topic(t.spec.Name)
		for index, records := range t.records {
			if existing == nil || len(records) == 0 {
				continue
			}
			id := log.ID{Topic: existing.Name, TopicID: existing.ID, Partition: int32(index)}
			for _, n := range a.nodes {
				syncs.Go(func() error { return n.Broker().Store.Sync(id) })
			}
		}
	}
	return syncs.Wait()
}

func (a *application) noteApplied() error {
	for _, n := range a.nodes {
		if err := disk.WriteAtomic(n.FS(), appliedPath(n), []byte(a.first.Control.Image().ClusterID()+"\n")); err != nil {
			return err
		}
	}
	return nil
}
