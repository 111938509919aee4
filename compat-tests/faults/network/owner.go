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

// ownerOf returns someNode for a caller that has already gone.
func ownerOf(cluster *broker.Cluster, conn net.Conn) int32 {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		panic(err) // Every fault would silently hit every node.
	}
	sockets, err := proc.NetTCP()
	if err != nil {
		panic(err)
	}
	from, to := conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port
	for _, socket := range sockets {
		if socket.LocalPort != uint64(from) || socket.RemPort != uint64(to) {
			continue
		}
		for _, node := range cluster.Nodes() {
			if process, err := proc.Proc(node.PID()); err == nil {
				if files, _ := process.FileDescriptorTargets(); slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
					return node.ID
				}
			}
		}
	}
	return someNode
}
