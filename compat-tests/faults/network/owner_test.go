package network

import (
	"net"
	"os"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestAConnectionIsTracedToItsProcess(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	must.OK(t, err)
	defer caller.Close()
	conn, err := listener.Accept()
	must.OK(t, err)
	defer conn.Close()
	if got := ownerOf(map[int32]int{1: 0, 2: os.Getpid(), 3: os.Getppid()}, conn); got != 2 {
		t.Errorf("got node %d, want 2", got)
	}
}
