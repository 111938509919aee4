package server_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

func TestRecordsTopicsAndOffsetsSurviveARestart(t *testing.T) {
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			t.Parallel()
			o := options(t, brokers, map[string]string{"num.partitions": "4", "default.replication.factor": fmt.Sprint(brokers)})
			for run := range 3 {
				s := start(t, o)
				values := numbered(run*1000, (run+1)*1000)
				producer := connect(t, s.Addrs(), kgo.AllowAutoTopicCreation())
				produce(t, producer, "orders", values)
				producer.Close()

				member := connect(t, s.Addrs(), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
				expect(t, member, values)
				must.OK(t, member.CommitUncommittedOffsets(bounded(t)))
				member.Close()
				must.OK(t, s.Close())
			}
		})
	}
}

func TestOffsetsTopicFitsTheCluster(t *testing.T) {
	for brokers, replicas := range map[int]int{1: 1, 2: 2, 4: 3} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			t.Parallel()
			adm := admin(t, start(t, options(t, brokers, nil)))
			must.OK(t, adm.FindGroupCoordinators(bounded(t), "g").Error())
			offsets := must.Get(adm.ListTopicsWithInternal(bounded(t)))(t)["__consumer_offsets"].Partitions
			if len(offsets) != 50 || offsets.NumReplicas() != replicas {
				t.Fatalf("%d partitions of %d replicas, want 50 of %d", len(offsets), offsets.NumReplicas(), replicas)
			}
		})
	}
}

func TestEveryBrokerKnowsATopicOnceItsCreationIsAnswered(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, options(t, 3, nil)).Addrs())
	for _, topic := range numbered(0, 10) {
		must.Get(kadm.NewClient(client).CreateTopic(bounded(t), 3, 3, nil, topic))(t)
		for id := 1; id <= 3; id++ {
			req := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
			if got := must.Get(req.RequestWith(bounded(t), client.Broker(id)))(t).Topics[0]; len(got.Partitions) != 3 {
				t.Fatalf("broker %d answers for %s with error %d", id, topic, got.ErrorCode)
			}
		}
	}
}

func TestWildcardListenerAdvertisesTheAddressThatTheClientReached(t *testing.T) {
	t.Parallel()
	s := start(t, options(t, 1, map[string]string{"listeners": "PLAINTEXT://0.0.0.0:0"}))
	_, port, err := net.SplitHostPort(s.Addrs()[0])
	must.OK(t, err)
	reached := net.JoinHostPort("127.0.0.1", port)
	broker := must.Get(kadm.NewClient(connect(t, []string{reached})).ListBrokers(bounded(t)))(t)[0]
	if got := fmt.Sprintf("%s:%d", broker.Host, broker.Port); got != reached {
		t.Fatalf("advertised %s, want %s", got, reached)
	}
}

func TestNewPartitionsGoToTheFolderWithFewest(t *testing.T) {
	t.Parallel()
	s := start(t, options(t, 1, map[string]string{"log.dirs": t.TempDir() + "," + t.TempDir(), "create.topics": "spread:6:1"}))
	produce(t, connect(t, s.Addrs()), "spread", numbered(0, 100))
	dirs := must.Get(admin(t, s).DescribeBrokerLogDirs(bounded(t), 1, nil))(t)
	if len(dirs) != 2 {
		t.Fatalf("described %d folders, want 2", len(dirs))
	}
	for path, dir := range dirs {
		onDisk := must.Get(filepath.Glob(filepath.Join(path, "spread-*")))(t)
		if described := len(dir.Topics["spread"]); described != 3 || len(onDisk) != 3 {
			t.Errorf("%s describes %d partitions and holds %d, want 3", path, described, len(onDisk))
		}
	}
}

func TestStartIsRefusedWithOneLineAndTouchesNoData(t *testing.T) {
	t.Parallel()
	running := options(t, 1, nil)
	taken := start(t, running).Addrs()[0]
	kafkas := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(kafkas, "meta.properties"), []byte("version=1\nnode.id=1\n"), 0o644))

	for name, c := range map[string]struct {
		key, value, cause string
	}{
		"bad setting":      {"num.partitions", "many", "num.partitions"},
		"security setting": {"authorizer.class.name", "org.example.Authorizer", "authorizer.class.name"},
		"port in use":      {"listeners", "PLAINTEXT://" + taken, taken},
		"locked folder":    {"metadata.log.dir", running.Settings["log.dirs"], "locked"},
		"Kafka's folder":   {"metadata.log.dir", kafkas, "Apache Kafka"},
	} {
		t.Run(name, func(t *testing.T) {
			o := options(t, 1, map[string]string{c.key: c.value})
			s, err := server.Start(bounded(t), o)
			if err == nil {
				s.Close()
				t.Fatal("it started")
			}
			if !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "\n") {
				t.Errorf("error %q is not one line that names %q", err, c.cause)
			}
			if made := must.Get(os.ReadDir(o.Settings["log.dirs"]))(t); len(made) > 0 {
				t.Errorf("it made %v", made)
			}
		})
	}
}
