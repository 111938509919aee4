package node

import (
	"fmt"
	"slices"

	"github.com/klamm-broker/klamm/internal/datadir"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
)

// checkLogsBelong refuses metadata that cannot be what the broker's logs were
// written under. Acting on it would delete every log that it lacks.
func (n *Node) checkLogsBelong() error {
	image, stored := n.control.Image(), n.broker.Store.Stored()
	known := func(id log.ID) bool { return image.TopicByID(id.TopicID) != nil }
	switch missing := n.folders.Placements() - image.Placements(n.Config.ID); {
	case len(stored) == 0:
		return nil
	case image.Broker(n.Config.ID) == nil && !slices.ContainsFunc(stored, known):
		return fmt.Errorf("log.dirs holds %d partitions, but the cluster's metadata knows neither them nor this broker; "+
			"restore the metadata folder, or empty log.dirs to start without them", len(stored))
	case missing > 0:
		return fmt.Errorf("the cluster's metadata is older than what this broker has acted on: it lacks %d of the replicas that were placed here; "+
			"restore newer metadata, or remove %s from the node's data folders to start and DELETE those partitions", missing, datadir.PlacementsFile)
	}
	return nil
}

// placementRecorder returns what to call with each image before the broker acts
// on it, so that the next run can tell whether its metadata is as new.
func (n *Node) placementRecorder() func(*metadata.Image) {
	recorded := n.folders.Placements()
	return func(image *metadata.Image) {
		count := image.Placements(n.Config.ID)
		if count == recorded {
			return
		}
		recorded = count
		if err := n.folders.SetPlacements(count); err != nil {
			n.logger.Warn("cannot record how new the metadata is; an older copy of it might go unnoticed", "error", err)
		}
	}
}
