//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

const (
	requestConnections = 64
	requestPartitions  = 8
	requestsEach       = 2000
)

func requestsScenario() scenario {
	return scenario{
		name: "requests",
		method: fmt.Sprintf("Each of %d connections produces one %d-byte record a request, with acks=all, to one of %d partitions, "+
			"and waits for the answer, %d times. Three such passes warm the broker up. The bare server only answers.",
			requestConnections, smallValueSize, requestPartitions, requestsEach),
		peers: []broker.Kind{kfake, bare},
		rows: []row{
			{"Small produces, rate", "1000/s", nil},
			{"Small produces, per broker CPU", "1000/s", atLeastTimes(3, broker.Kafka)},
		},
		warm: warmRequests,
	}
}

func warmRequests(ctx context.Context, t *trial) (pass, error) {
	if err := t.start(ctx, broker.Config{}); err != nil {
		return nil, err
	}
	return pass(t.sendRequests).after(ctx, 3)
}

func (t *trial) sendRequests(ctx context.Context) ([]float64, error) {
	node, topic, value := t.cluster.Node(1), t.newTopic(), noise()[:smallValueSize]
	converse := func(int) error { return pingPong(node, value) }
	if t.kind != bare {
		if err := createWideTopic(ctx, node, topic, requestPartitions, 1, nil); err != nil {
			return nil, err
		}
		converse = func(number int) error { return produceEach(node, topic, int32(number%requestPartitions), value) }
	}
	c, err := t.timed(ctx, func(context.Context) error { return sideBySide(requestConnections, converse) })
	const count = requestConnections * requestsEach
	values := []float64{count / c.wall.Seconds() / 1000, count / c.cpu.Seconds() / 1000}
	if err != nil || t.kind == bare {
		return values, err
	}
	return values, errors.Join(checkAllEqual(ctx, node, topic, value, count), deleteTopic(ctx, node, topic))
}

// repeat sends a request count times on a new connection, and has receive read each answer.
func repeat(node *broker.Node, count int, request func(number int) []byte, receive func(*bufio.Reader) error) error {
	conn, err := net.Dial("tcp", node.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	in := bufio.NewReader(conn)
	for number := 0; number < count && err == nil; number++ {
		if _, err = conn.Write(request(number)); err == nil {
			err = receive(in)
		}
	}
	return err
}

// decoding returns what reads an answer without tagged fields into response, and then calls code.
func decoding(response kmsg.Response, code func() int16) func(*bufio.Reader) error {
	frame := make([]byte, 8)
	return func(in *bufio.Reader) error {
		if _, err := io.ReadFull(in, frame[:8]); err != nil {
			return err
		}
		size := int(binary.BigEndian.Uint32(frame)) - 4
		frame = slices.Grow(frame[:0], size)[:size]
		if _, err := io.ReadFull(in, frame); err != nil {
			return err
		}
		if err := response.ReadFrom(frame); err != nil {
			return err
		}
		return kerr.ErrorForCode(code())
	}
}

func produceEach(node *broker.Node, topic string, partition int32, value []byte) error {
	request := encode(produceRequest(topic, partition, value))
	response := &kmsg.ProduceResponse{Version: produceVersion}
	return repeat(node, requestsEach, func(int) []byte { return request },
		decoding(response, func() int16 { return response.Topics[0].Partitions[0].ErrorCode }))
}

func pingPong(node *broker.Node, value []byte) error {
	request := append(bareRequest('P', len(value), 0), value...)
	return repeat(node, requestsEach, func(int) []byte { return request }, func(in *bufio.Reader) error {
		_, err := in.Discard(4)
		return err
	})
}

func checkAllEqual(ctx context.Context, node *broker.Node, topic string, value []byte, count int64) error {
	consumer, err := newClient(node, kgo.ConsumeTopics(topic), kgo.DisableFetchSessions())
	if err != nil {
		return err
	}
	defer consumer.Close()
	return readEach(ctx, consumer, count, func(number int64, r *kgo.Record) error {
		if number >= count || !bytes.Equal(r.Value, value) {
			return fmt.Errorf("%s has a stray record at offset %d of partition %d", topic, r.Offset, r.Partition)
		}
		return nil
	})
}
