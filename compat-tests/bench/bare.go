//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// bareAhead is how many appends may await their answers, as for an idempotent producer.
const bareAhead = 5

func bareRequest(kind byte, size, offset int) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{kind}, uint32(size)), uint32(offset))
}

// bareLoad moves as many bytes as a load does, in pieces of the same sizes.
type bareLoad struct {
	node    *broker.Node
	batch   []byte
	batches int
}

func newBareLoad(node *broker.Node, sizeMiB int) (*bareLoad, error) {
	if sizeMiB*mib > math.MaxUint32 {
		return nil, errors.New("the bare server takes less than 4 GiB")
	}
	return &bareLoad{node, noise()[:bulkBatchBytes], sizeMiB * mib / bulkBatchBytes}, nil
}

func (l *bareLoad) remove(context.Context) error {
	return os.Remove(filepath.Join(l.node.DataDir, "log"))
}

func (l *bareLoad) produce(context.Context) error {
	conn, err := net.Dial("tcp", l.node.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	request := append(bareRequest('A', len(l.batch), 0), l.batch...)
	want := crc32.Checksum(l.batch, crc32.MakeTable(crc32.Castagnoli))
	for i := range l.batches + bareAhead {
		if i >= bareAhead {
			var got uint32
			if err := binary.Read(conn, binary.BigEndian, &got); err != nil || got != want {
				return errors.Join(fmt.Errorf("the bare server's checksum is %x, not %x", got, want), err)
			}
		}
		if i < l.batches {
			if _, err := conn.Write(request); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *bareLoad) fetch(context.Context) error {
	conn, err := net.Dial("tcp", l.node.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	const perFetch = bulkFetchBytes / bulkBatchBytes
	got := make([]byte, len(l.batch))
	for i := range l.batches {
		if i%perFetch == 0 {
			if _, err := conn.Write(bareRequest('S', min(perFetch, l.batches-i)*len(got), i*len(got))); err != nil {
				return err
			}
		}
		if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, l.batch) {
			return errors.Join(fmt.Errorf("the bare server's batch %d is wrong", i), err)
		}
	}
	return nil
}
