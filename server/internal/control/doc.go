// Package control runs a node's part in the cluster: the quorum and the active
// controller on controllers, and on every node the metadata image, requests to
// the active controller, and its broker's membership.
//
// # Finding the cluster
//
// A node that knows no leader says Hello to every controller that it knows of.
// The leader answers by letting it in or refusing it. A broker-only node then
// long-polls committed entries, and keeps none on disk. A controller becomes a
// Raft learner; it takes the place of a silent voter with its node id, and
// otherwise waits for AddRaftVoter.
//
// A new cluster is formed by the listed voter with the lowest id, once it has
// both greeted and been greeted by every other, all without a log and with the
// same list. That is one atomic write on one node; the others get the log from
// Raft, so no crash can leave a formation half done.
//
// A node stops when the leader of its own cluster says that its id is in use.
// A different cluster id or voter list stops it only before it was accepted,
// and only if a majority of its configured controllers disagrees with it.
//
// # Failure
//
// Controllers hold an idle connection to the leader and to each unfenced broker.
// Proof of a death (see peer.Watch) starts an election or fences the broker at
// once. Silence does so only after a timeout, in which this process's own stalls
// do not count.
//
// # Locks
//
// Each mutex guards one small table, and none is held while taking another.
package control
