package broker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
)

// Below every system's ephemeral range, so that no outgoing connection takes a stopped node's port.
const firstPort, portCount = 10000, 10000

// Port is a free loopback TCP port that no other user of this package is given until Release.
type Port struct {
	// A UDP socket of the same number is the reservation: every process sees it, and it ends with ours.
	reservation *net.UDPConn
}

// ReservePort finds and reserves a port.
func ReservePort() (*Port, error) {
	var err error
	for _, i := range rand.Perm(portCount) {
		var port *Port
		if port, err = reserve(uint16(firstPort + i)); err == nil {
			return port, nil
		}
	}
	return nil, fmt.Errorf("no free port from %d to %d: %w", firstPort, firstPort+portCount-1, err)
}

func reserve(number uint16) (*Port, error) {
	addr := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), number)
	reservation, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return nil, err
	}
	// Dial rather than listen: a child forked meanwhile would briefly keep a trial listener alive.
	if conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(addr)); err == nil {
		return nil, errors.Join(fmt.Errorf("%s is in use", addr), conn.Close(), reservation.Close())
	}
	return &Port{reservation}, nil
}

// Addr returns the port as host:port.
func (p *Port) Addr() string { return p.reservation.LocalAddr().String() }

// Release ends the reservation.
func (p *Port) Release() { _ = p.reservation.Close() }
