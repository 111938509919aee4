package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// patience bounds each wait.
const patience = 2 * time.Minute

// await polls a state of the cluster until it is as wanted: brokers learn of a change one by one.
func await[T any](o *operator, what string, want T, get func() (T, error)) {
	o.Helper()
	expect.Eventually(o.T, patience, func(context.Context) error {
		got, err := get()
		if err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		if !reflect.DeepEqual(got, want) {
			return fmt.Errorf("%s: got %v, want %v", what, got, want)
		}
		return nil
	})
}

// awaitOnAll is await for the answer of each running broker.
func awaitOnAll[T any](o *operator, what string, want T, get func(kmsg.Requestor) (T, error)) {
	o.Helper()
	for _, n := range o.cluster.Nodes() {
		if n.Running() {
			await(o, fmt.Sprint(what, " on ", n), want, func() (T, error) { return get(o.client.Broker(int(n.ID))) })
		}
	}
}

func (o *operator) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(o.cluster.Addrs()...), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchMaxWait(250*time.Millisecond))...)
	must.OK(o.T, err)
	o.Cleanup(client.Close)
	return client
}

// createTopic makes a partition for each list of replicas.
func (o *operator) createTopic(name string, replicas ...[]int32) {
	o.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for p, ids := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(p), Replicas: ids})
	}
	request := kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: int32(patience.Milliseconds())}
	response, err := request.RequestWith(o.ctx, o.client)
	must.OK(o.T, err)
	must.OK(o.T, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	o.awaitReplicas(name, replicas...)
}

func (o *operator) awaitReplicas(topic string, want ...[]int32) {
	o.Helper()
	awaitPartitions(o, topic, "the replicas", func(p kmsg.MetadataResponseTopicPartition) []int32 { return p.Replicas }, want...)
}

func (o *operator) awaitLeaders(topic string, want ...int32) {
	o.Helper()
	awaitPartitions(o, topic, "the leaders", func(p kmsg.MetadataResponseTopicPartition) int32 { return p.Leader }, want...)
}

// awaitPartitions waits until all brokers agree on one fact of each partition. None means no topic.
func awaitPartitions[T any](o *operator, topic, what string, fact func(kmsg.MetadataResponseTopicPartition) T, want ...T) {
	o.Helper()
	awaitOnAll(o, what+" of "+topic, want, func(b kmsg.Requestor) ([]T, error) {
		request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
		response, err := request.RequestWith(o.ctx, b)
		if err != nil || len(response.Topics[0].Partitions) == 0 {
			return nil, err
		}
		facts := make([]T, len(response.Topics[0].Partitions))
		for _, p := range response.Topics[0].Partitions {
			facts[p.Partition] = fact(p)
		}
		return facts, nil
	})
}

// setting returns a value that was set at run time, or else "".
func (o *operator) setting(b kmsg.Requestor, kind kmsg.ConfigResourceType, name, key string) (string, error) {
	request := kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	response, err := request.RequestWith(o.ctx, b)
	if err != nil {
		return "", err
	}
	for _, c := range response.Resources[0].Configs {
		if c.Name == key && c.Value != nil && c.Source != kmsg.ConfigSourceDefaultConfig && c.Source != kmsg.ConfigSourceStaticBrokerConfig {
			return *c.Value, nil
		}
	}
	return "", kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func (o *operator) awaitSetting(kind kmsg.ConfigResourceType, name, key, want string) {
	o.Helper()
	if kind == kmsg.ConfigResourceTypeBroker && name != "" { // The client sends this to the broker that is named.
		await(o, key, want, func() (string, error) { return o.setting(o.client, kind, name, key) })
		return
	}
	awaitOnAll(o, key, want, func(b kmsg.Requestor) (string, error) { return o.setting(b, kind, name, key) })
}

// fill writes as many records to each partition as its count says, a minute apart.
// It returns the time of the first ones. Their values are PARTITION-OFFSET.
func (o *operator) fill(topic string, counts ...int) time.Time {
	o.Helper()
	start := time.Now().UTC().Truncate(time.Second).Add(-24 * time.Hour)
	var records []*kgo.Record
	for p, count := range counts {
		for i := range count {
			records = append(records, &kgo.Record{
				Topic: topic, Partition: int32(p), Value: fmt.Appendf(nil, "%d-%d", p, i), Timestamp: start.Add(time.Duration(i) * time.Minute),
			})
		}
	}
	must.OK(o.T, o.client.ProduceSync(o.ctx, records...).FirstErr())
	return start
}

// read returns count records from the start of a topic.
func (o *operator) read(topic string, count int, opts ...kgo.Opt) (records []*kgo.Record) {
	o.Helper()
	ctx := expect.Within(o.T, patience)
	for reader := o.newClient(append(opts, kgo.ConsumeTopics(topic))...); len(records) < count; {
		fetches := reader.PollRecords(ctx, count-len(records))
		must.OK(o.T, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// awaitOffsets waits for each partition's result of a method such as ListEndOffsets.
func (o *operator) awaitOffsets(list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string, want ...int64) {
	o.Helper()
	await(o, "the offsets of "+topic, want, func() (offsets []int64, err error) {
		listed, err := list(o.ctx, topic)
		for p := range int32(len(listed[topic])) {
			offsets = append(offsets, listed[topic][p].Offset)
		}
		return offsets, cmp.Or(err, listed.Error())
	})
}

// awaitCommits takes each offset as TOPIC:PARTITION:OFFSET, in order and with spaces between.
func (o *operator) awaitCommits(group, want string) {
	o.Helper()
	await(o, "the offsets of "+group, want, func() (string, error) {
		fetched, err := o.admin.FetchOffsets(o.ctx, group)
		var offsets []string
		for _, c := range fetched.Sorted() {
			offsets = append(offsets, fmt.Sprintf("%s:%d:%d", c.Topic, c.Partition, c.At))
		}
		return strings.Join(offsets, " "), errors.Join(err, fetched.Error())
	})
}

func (o *operator) awaitGroup(group string, exists bool) {
	o.Helper()
	await(o, "whether "+group+" exists", exists, func() (bool, error) {
		listed, err := o.admin.ListGroups(o.ctx)
		_, found := listed[group]
		return found, err
	})
}
