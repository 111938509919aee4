package server_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
	"github.com/klamm-broker/klamm/wire"
)

// call sends one request, at the version set on it, over a connection of its own.
func call(t *testing.T, s *server.Server, req kmsg.Request) (kmsg.Response, error) {
	return direct(t, s.Addrs()[0]).Call(bounded(t), req)
}

func describeConfigs(kind kmsg.ConfigResourceType, names []string) kmsg.Request {
	req := &kmsg.DescribeConfigsRequest{Version: 4}
	for _, name := range names {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: name})
	}
	return req
}

func TestARequestCannotMultiplyItsAnswerByRepeatingItself(t *testing.T) {
	t.Parallel()
	s := start(t, options(t, 1, nil))
	for name, request := range map[string]func(n int) kmsg.Request{
		"a group to describe": func(n int) kmsg.Request {
			return &kmsg.DescribeGroupsRequest{Version: 5, Groups: slices.Repeat([]string{"g"}, n)}
		},
		"a transaction to describe": func(n int) kmsg.Request {
			return &kmsg.DescribeTransactionsRequest{TransactionalIDs: slices.Repeat([]string{"t"}, n)}
		},
		"a partition's producers": func(n int) kmsg.Request {
			return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: make([]int32, n)}}}
		},
		"a group's offsets": func(n int) kmsg.Request {
			return &kmsg.OffsetFetchRequest{Version: 8, Groups: slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "g"}}, n)}
		},
		"a partition's offset": func(n int) kmsg.Request {
			topics := []kmsg.OffsetFetchRequestGroupTopic{{TopicID: [16]byte{1}, Partitions: make([]int32, n)}}
			return &kmsg.OffsetFetchRequest{Version: 10, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", Topics: topics}}}
		},
		"a partition's offset in an old version": func(n int) kmsg.Request {
			topics := []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}
			return &kmsg.OffsetFetchRequest{Version: 7, Group: "g", Topics: slices.Repeat(topics, n)}
		},
		"a topic's settings": func(n int) kmsg.Request {
			return describeConfigs(kmsg.ConfigResourceTypeTopic, slices.Repeat([]string{"t"}, n))
		},
		"a broker's settings under several spellings": func(n int) kmsg.Request {
			var names []string
			for zeros := range n {
				names = append(names, strings.Repeat("0", zeros)+"1")
			}
			return describeConfigs(kmsg.ConfigResourceTypeBroker, names)
		},
		"the settings of made-up groups": func(n int) kmsg.Request {
			return describeConfigs(kmsg.ConfigResourceTypeGroupConfig, numbered(0, 2500*n))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := call(t, s, request(5)); err == nil {
				t.Error("a request past the limit was answered")
			}
			must.Get(call(t, s, request(4)))(t)
		})
	}
}

func TestOneProduceNamesALimitedNumberOfBadRecords(t *testing.T) {
	t.Parallel()
	s := start(t, options(t, 1, nil))
	must.Get(admin(t, s).CreateTopic(bounded(t), 3, 1, map[string]*string{"cleanup.policy": new("compact")}, "keyed"))(t)
	topic := kmsg.ProduceRequestTopic{Topic: "keyed"}
	for index := range int32(3) {
		var keyless wire.BatchBuilder
		for range 6000 {
			keyless.Add(time.Now().UnixMilli(), nil, nil)
		}
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: keyless.Build()})
	}
	resp := must.Get(call(t, s, &kmsg.ProduceRequest{Version: 11, Acks: 1, Topics: []kmsg.ProduceRequestTopic{topic}}))(t)
	for i, want := range []int{6000, 4000, 0} {
		if p := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[i]; p.ErrorCode != kerr.InvalidRecord.Code || len(p.ErrorRecords) != want {
			t.Errorf("partition %d has error %d and names %d records, want INVALID_RECORD and %d", i, p.ErrorCode, len(p.ErrorRecords), want)
		}
	}
}

func TestAnUnknownTopicNeitherEndsALongPollNorHidesOtherPartitions(t *testing.T) {
	t.Parallel()
	s := start(t, options(t, 1, nil))
	must.Get(admin(t, s).CreateTopics(bounded(t), 1, 1, nil, "idle", "busy"))(t)
	req := &kmsg.FetchRequest{Version: 12, ReplicaID: -1, ReplicaState: kmsg.NewFetchRequestReplicaState(), MaxWaitMillis: 30_000, MinBytes: 1, MaxBytes: 1 << 20, SessionEpoch: -1}
	for _, name := range []string{"idle", "unknown", "busy"} {
		p := kmsg.NewFetchRequestTopicPartition()
		p.PartitionMaxBytes = 1 << 20
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: name, Partitions: []kmsg.FetchRequestTopicPartition{p}})
	}
	producer := connect(t, s.Addrs())
	producer.Produce(bounded(t), &kgo.Record{Topic: "busy"}, nil) // it must connect first, so the fetch is ahead
	for _, topic := range must.Get(call(t, s, req))(t).(*kmsg.FetchResponse).Topics {
		p := topic.Partitions[0]
		if (p.ErrorCode == kerr.UnknownTopicOrPartition.Code) != (topic.Topic == "unknown") || (len(p.RecordBatches) > 0) != (topic.Topic == "busy") {
			t.Errorf("topic %q has error %d and %d bytes", topic.Topic, p.ErrorCode, len(p.RecordBatches))
		}
	}
}
