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
