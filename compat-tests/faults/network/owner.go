package network

import (
	"fmt"
	"net"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// Encrypted says that the cluster's traffic cannot be read. The proxies then pass bytes on as
// they come, and ask Linux which node's process a connection is from.
func (n *Network) Encrypted(cluster *broker.Cluster) { n.encrypted.Store(cluster) }

func processesOf(cluster *broker.Cluster) map[int32]int {
	pids := map[int32]int{}
	for _, node := range cluster.Nodes() {
		pids[node.ID] = node.PID()
	}
	return pids
}

// ownerOf returns someNode for a caller that has already gone.
func ownerOf(pids map[int32]int, conn net.Conn) int32 {
	inode, err := farInode(conn)
	if err != nil {
		panic(err) // Every fault would silently hit every node.
	}
	for node, pid := range pids {
		if process, err := procfs.NewProc(pid); err == nil {
			if files, _ := process.FileDescriptorTargets(); slices.Contains(files, fmt.Sprintf("socket:[%d]", inode)) {
				return node
			}
		}
	}
	return someNode
}
