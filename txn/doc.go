// Package txn coordinates transactions. It is a part of the broker; to embed one,
// use package server.
//
// A transactional id lives in one partition of __transaction_state, and the broker
// that leads the partition coordinates it. Each such partition is a shard whose
// machine holds its ids. A transaction ends in three moves: its decision is
// committed there, a marker is committed on each of its partitions, and then it is
// recorded as complete. Whoever loads a decision without its completion sends the
// markers again.
//
// Each method that takes a request blocks until it has the whole answer for the
// request's version. A request must not be reused.
//
// Lock order: Coordinator.mu, then the shards' locks. The lock of a link is taken
// last of all.
package txn
