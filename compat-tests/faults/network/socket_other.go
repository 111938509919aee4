//go:build !linux

package network

import (
	"errors"
	"net"
)

func farInode(net.Conn) (uint32, error) {
	return 0, errors.New("only Linux tells which process an encrypted connection is from")
}
