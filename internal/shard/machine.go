package shard

import (
	"time"

	"github.com/klamm-broker/klamm/wire"
)

// Log is one partition in one leader epoch. All methods fail once that epoch ends.
type Log interface {
	// Replay visits every batch from the log's start to its end.
	Replay(visit func(wire.Batch) error) error
	// Append honours min.insync.replicas.
	Append(b wire.Batch) error
	// AwaitCommit calls done once, perhaps before it returns, when everything
	// now in the log is below the high watermark, or cannot be.
	AwaitCommit(timeout time.Duration, done func(error))
	MaxBatchBytes() int
}

// Machine is the state kept in one partition. Its methods, steps and timers
// never run at the same time.
type Machine interface {
	// Replay applies a stored batch, which may be transactional or a marker.
	// The batch is valid only during the call.
	Replay(b wire.Batch) error
	// Resume is the first step after the replay.
	Resume(s *Step)
	// DropDeletedTopics is a step that runs after Set.Apply has seen one or more topics go.
	DropDeletedTopics(s *Step)
}
