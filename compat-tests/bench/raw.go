//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// A rawClient asks one broker one thing at a time, with no handshake, retry or back-off, so that what
// is timed is the broker. Its requests have the last versions without tagged fields.
type rawClient struct {
	addr    string
	timeout time.Duration // of a request, with any dial that it needs
	conn    net.Conn
}

func (c *rawClient) close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// ask drops the connection on a failure, so that a late answer is never taken for the next one's.
func (c *rawClient) ask(request kmsg.Request, response kmsg.Response) (err error) {
	deadline := time.Now().Add(c.timeout)
	if c.conn == nil {
		if c.conn, err = net.DialTimeout("tcp", c.addr, c.timeout); err != nil {
			return err
		}
	}
	if err = c.conn.SetDeadline(deadline); err == nil {
		err = exchange(c.conn, request, response)
	}
	if err != nil {
		c.close()
	}
	return err
}

func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, request, 0)
}

func exchange(conn net.Conn, request kmsg.Request, response kmsg.Response) error {
	if _, err := conn.Write(encode(request)); err != nil {
		return err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return err
	}
	body, err := io.ReadAll(io.LimitReader(conn, int64(header.Size)-4))
	if err != nil {
		return err
	}
	response.SetVersion(request.GetVersion())
	return response.ReadFrom(body)
}

// createTopic makes a topic of one partition, which the first of the replicas, if any are given, leads.
// It takes a topic that exists for the work of an earlier try.
func (c *rawClient) createTopic(topic string, replicas ...int32) error {
	spec := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: 1, ReplicationFactor: 1}
	if len(replicas) > 0 {
		spec.NumPartitions, spec.ReplicationFactor = -1, -1
		spec.ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}}
	}
	var response kmsg.CreateTopicsResponse
	err := c.ask(&kmsg.CreateTopicsRequest{
		Version: 4, TimeoutMillis: int32(c.timeout.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{spec},
	}, &response)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	return nil
}

const produceVersion = 8

func produceRequest(topic string, partition int32, value []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{
		Version: produceVersion, Acks: -1, TimeoutMillis: 30_000,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: broker.Batch(value)}},
		}},
	}
}

// produce writes one record to partition 0 with acks=all, and returns its offset.
func (c *rawClient) produce(topic, value string) (int64, error) {
	var response kmsg.ProduceResponse
	request := produceRequest(topic, 0, []byte(value))
	request.TimeoutMillis = int32(c.timeout.Milliseconds())
	if err := c.ask(request, &response); err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
}

// batchFrom returns the base offset of the batch with which a fetch from an offset of partition 0 begins.
func (c *rawClient) batchFrom(topic string, offset int64) (int64, error) {
	var response kmsg.FetchResponse
	err := c.ask(&kmsg.FetchRequest{
		Version: 11, ReplicaID: -1, MaxBytes: 1, SessionEpoch: -1,
		Topics: []kmsg.FetchRequestTopic{{
			Topic:      topic,
			Partitions: []kmsg.FetchRequestTopicPartition{{CurrentLeaderEpoch: -1, FetchOffset: offset, PartitionMaxBytes: 1}},
		}},
	}, &response)
	if err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return 0, err
	}
	var batch kmsg.RecordBatch
	err = batch.ReadFrom(answer.RecordBatches)
	return batch.FirstOffset, err
}

// describe returns the broker's view of partition 0, if that has a leader.
func (c *rawClient) describe(topic string) (partition kmsg.MetadataResponseTopicPartition, err error) {
	var response kmsg.MetadataResponse
	if err := c.ask(&kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}, &response); err != nil {
		return partition, err
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
		return partition, err
	}
	if partition = response.Topics[0].Partitions[0]; partition.Leader < 0 {
		return partition, fmt.Errorf("%s has no leader", topic)
	}
	return partition, nil
}
