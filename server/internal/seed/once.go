package seed

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/server/internal/node"
)

// appliedFile, in a node's metadata folder, holds the id of the cluster that has had its seed.
const appliedFile = "seed.applied"

func appliedPath(n *node.Node) string { return filepath.Join(n.Config.MetadataDir, appliedFile) }

// isSpent reports whether the cluster is past its seeding. Outside dev mode a restart must not
// undo what was done since: a revoked ACL, a deleted topic, a new password, a longer retention.
func (a *application) isSpent() (bool, error) {
	if a.first.Node.Dev {
		return false, nil
	}
	image := a.first.Control.Image()
	if a.partOfCluster() {
		// The note is on the node that came first. This one may be new, or have a new disk.
		for range image.Topics() {
			a.logger.Info("the seed is left out: without --dev, a cluster of several processes takes one only while it has no topic")
			_ = a.noteApplied() // A broker may run without this folder, and the topics say the same.
			return true, nil
		}
	}
	for _, n := range a.nodes {
		id, err := disk.ReadFile(disk.OS(), appliedPath(n))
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

func (a *application) noteApplied() error {
	if a.first.Node.Dev {
		return nil
	}
	for _, n := range a.nodes {
		if err := disk.WriteAtomic(disk.OS(), appliedPath(n), []byte(a.first.Control.Image().ClusterID()+"\n")); err != nil {
			return err
		}
	}
	return nil
}
