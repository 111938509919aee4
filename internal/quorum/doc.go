// Package quorum keeps the controllers' replicated log with etcd's Raft. Its
// entries and snapshots are opaque bytes.
//
// # On disk
//
// All state is in one file of the package's own, not in a partition log: Raft
// needs its term, vote, entries and snapshot to change in one step, with one
// sync, and must be told of damage that a partition log would cut away and
// fetch again. The file is a header, then frames, each a checksummed
// raftpb.Message that holds the hard state and new entries; the first may hold
// a snapshot. A new snapshot replaces the whole file by a rename. Every frame
// is synced before the next is written, so only the last can be torn. A bad
// frame with a good one after it is damage, and the file is then left as it is.
//
// Nothing is sent, applied or reported before what it depends on is synced, and
// nothing is synced earlier, so a lone voter's whole election is one write.
// After a failed write the node stops.
//
// # Identity
//
// A member's Raft id derives from its node id, its folder's id and a random
// number in the file's header. A node that lost its folder, or only the file,
// is a new member and never votes as its former self.
//
// # Goroutines
//
// One goroutine owns Raft, the file and the state machine; methods hand it
// closures. One more for each other member sends its messages.
package quorum
