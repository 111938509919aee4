// Package shard runs a coordinator's state machine over the partitions of an
// internal topic that this broker leads.
//
// A request is a step: a function that changes the machine, writes records,
// answers and starts timers. A shard runs the steps in its mailbox, appends
// their records as one batch, and goes on while that commits. An answer is
// released once everything written before it is committed, so no client sees
// state that a failover could undo. When an append or a commit fails, the shard
// fails every waiting request and rebuilds the machine from the log.
//
// A shard has a goroutine only while it has work, and a request that finds it
// idle runs on the caller's own.
//
// Lock order: Set.mu, then Shard.mu. Neither is held while a machine or a Log
// runs.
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
	// Refresh is a step that runs after one or more calls of Set.Refresh.
	Refresh(s *Step)
}
