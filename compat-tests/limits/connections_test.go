//go:build linux

package limits

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
)

// fill connects until the broker refuses, and returns the connections that it took.
func (s site) fill(most int) (taken []net.Conn) {
	s.Helper()
	for range most {
		conn := s.dial()
		if !s.served(conn) {
			return taken
		}
		taken = append(taken, conn)
	}
	s.Fatalf("the broker took %d connections", most)
	return nil
}

func (s site) wantServedAgain() {
	s.Helper()
	s.eventually("a new connection to be served", func() bool {
		conn := s.dial()
		defer conn.Close()
		return s.served(conn)
	})
}

func TestClientsLeaveDescriptorsForLogsAndNodes(t *testing.T) {
	s := start(t, "ulimit -n 256", nil)
	normal := s.roundTrips()
	normal()
	s.createTopic("wide", 300)
	producer := s.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic("wide"))
	s.must(producer.ProduceSync(t.Context(), kgo.StringRecord("first")).FirstErr())

	taken := s.fill(256)
	s.wantLogged("file descriptors")
	var records []*kgo.Record
	for i := range int32(300) {
		records = append(records, &kgo.Record{Partition: i})
	}
	s.must(producer.ProduceSync(t.Context(), records...).FirstErr())
	normal()
	peer, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.node.Advertised(broker.Peer))
	if s.must(err); !s.served(peer) {
		t.Error("other nodes are locked out")
	}
	for _, conn := range append(taken, peer) {
		s.must(conn.Close())
	}
	s.wantServedAgain()
}

func TestABrokerWithoutDescriptorsRecovers(t *testing.T) {
	s := start(t, "true", nil)
	normal := s.roundTrips()
	normal()
	s.createTopic("unopened", 1)
	writer := s.dial()
	s.call(writer, &kmsg.ApiVersionsRequest{}, new(kmsg.ApiVersionsResponse)) // It has its descriptor.
	write := func() int16 {
		var resp kmsg.ProduceResponse
		s.call(writer, &kmsg.ProduceRequest{Version: 8, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
			{Topic: "unopened", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: broker.Batch(nil)}}},
		}}, &resp)
		return resp.Topics[0].Partitions[0].ErrorCode
	}

	// A limit that is lowered later is one that the broker has not planned for.
	var original unix.Rlimit
	s.must(unix.Prlimit(s.node.PID(), unix.RLIMIT_NOFILE, nil, &original))
	s.must(unix.Prlimit(s.node.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: original.Max}, nil))
	taken := s.fill(64)
	s.wantLogged("out of file descriptors")
	if code := write(); code != 0 && code != kerr.KafkaStorageError.Code {
		t.Errorf("a write without descriptors: %v", kerr.ErrorForCode(code))
	}
	for _, conn := range taken {
		s.must(conn.Close())
	}
	s.wantServedAgain()
	s.eventually("a write to succeed", func() bool { return write() == 0 })
	normal()
	if s.logged("level=ERROR") {
		t.Error("the broker logged an error")
	}
}

func TestConnectionLimitsChangeWhileServing(t *testing.T) {
	for _, key := range []string{"max.connections", "listener.name.plaintext.max.connections", "max.connections.per.ip"} {
		t.Run(key, func(t *testing.T) {
			s := start(t, "true", nil)
			admin, early := kadm.NewClient(s.client()), s.dial()
			set := func(limit int) {
				altered, err := admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: key, Value: new(fmt.Sprint(limit))}}, 1)
				s.must(err)
				s.must(altered[0].Err)
				s.catchUp(early)
			}
			set(10)
			s.fill(10)
			s.wantLogged(strings.TrimPrefix(key, "listener.name.plaintext."))
			set(20)
			if !s.served(s.dial()) {
				t.Error("the higher limit does not hold")
			}
		})
	}
}

func TestAnAddressOverItsConnectionRateIsRefused(t *testing.T) {
	s := start(t, "true", map[string]string{"quota.window.num": "3"})
	early := s.dial()
	s.catchUp(early) // It is in before the quota counts.
	altered, err := kadm.NewClient(s.client()).AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "ip", Name: new("127.0.0.1")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "connection_creation_rate", Value: 2}},
	}})
	s.must(err)
	s.must(altered[0].Err)
	s.catchUp(early)
	if taken := s.fill(100); len(taken) < 4 {
		t.Errorf("refused after %d connections", len(taken))
	}
	s.wantLogged("connection_creation_rate")
	s.wantServedAgain()
}

func TestTheClusterHasAtMostMaxPartitions(t *testing.T) {
	s := start(t, "true", map[string]string{"max.partitions": "10"})
	admin := kadm.NewClient(s.client())
	created, err := admin.CreateTopics(t.Context(), 6, 1, nil, "a", "b")
	if s.must(err); created["a"].Err != nil || !errors.Is(created["b"].Err, kerr.PolicyViolation) {
		t.Errorf("two topics of 6 partitions: %v and %v", created["a"].Err, created["b"].Err)
	}
	s.awaitTopic(s.dial(), "a")
	grown, err := admin.CreatePartitions(t.Context(), 5, "a")
	if s.must(err); !errors.Is(grown.Error(), kerr.PolicyViolation) {
		t.Errorf("growing to 11 partitions: %v", grown.Error())
	}
	s.wantLogged("max.partitions")
	_, err = admin.DeleteTopic(t.Context(), "a")
	s.must(err)
	s.createTopic("b", 10)
	s.must(admin.FindGroupCoordinators(t.Context(), "group").Error())
}
