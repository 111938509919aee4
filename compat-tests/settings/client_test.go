package settings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

func (s *site) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(opts, []kgo.Opt{
		kgo.SeedBrokers(s.clientAddrs()[0]), kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		// With pauses this short, the default counts would run out while a topic is made or a coordinator loads.
		kgo.RequestRetries(math.MaxInt32), kgo.UnknownTopicRetries(-1),
	})...)
	must.OK(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// serves checks that the nodes are one cluster at the advertised addresses, that no key was unknown to them,
// and that a client can write in a transaction, read and commit. It returns that client.
func (s *site) serves(login ...kgo.Opt) *kadm.Client {
	s.t.Helper()
	client := s.newClient(append(login, kgo.AllowAutoTopicCreation(), kgo.TransactionalID("writer"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))...)
	admin := kadm.NewClient(client)
	s.awaitBrokers(client)

	must.OK(s.t, client.BeginTransaction())
	must.OK(s.t, client.ProduceSync(s.ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr())
	must.OK(s.t, client.EndTransaction(s.ctx, kgo.TryCommit))
	client.AddConsumeTopics("greetings")
	fetches := client.PollRecords(s.ctx, 1)
	must.OK(s.t, fetches.Err())
	read := fetches.Records()[0]
	if string(read.Value) != "hello" {
		s.t.Errorf("read %q, want hello", read.Value)
	}

	must.OK(s.t, admin.CommitAllOffsets(s.ctx, "readers", kadm.OffsetsFromRecords(*read)))
	committed, err := admin.FetchOffsets(s.ctx, "readers")
	must.OK(s.t, cmp.Or(err, committed.Error()))
	if at := committed["greetings"][read.Partition].At; at != read.Offset+1 {
		s.t.Errorf("the committed offset is %d, want %d", at, read.Offset+1)
	}

	for _, n := range s.nodes {
		if strings.Contains(n.output(s.t), "neither Klamm nor Kafka") {
			s.t.Error("a node took a setting for a mistake")
		}
	}
	return admin
}

func (s *site) awaitBrokers(client *kgo.Client) {
	s.t.Helper()
	s.eventually(func() error {
		cluster, err := kmsg.NewPtrMetadataRequest().RequestWith(s.ctx, client) // kadm would answer from a cache.
		if err != nil {
			return err
		}
		var addrs []string
		for _, b := range cluster.Brokers {
			addrs = append(addrs, fmt.Sprint(b.Host, ":", b.Port))
		}
		if slices.Sort(addrs); !slices.Equal(addrs, s.clientAddrs()) {
			return fmt.Errorf("the brokers are at %v, want %v", addrs, s.clientAddrs())
		}
		return nil
	})
}

// givenSettings returns the settings that a broker reports as given at its start.
func (s *site) givenSettings(admin *kadm.Client, id int32) map[string]string {
	described, err := admin.DescribeBrokerConfigs(s.ctx, id)
	must.OK(s.t, err)
	must.OK(s.t, described[0].Err)
	given := map[string]string{}
	for _, setting := range described[0].Configs {
		if setting.Source == kmsg.ConfigSourceStaticBrokerConfig {
			given[setting.Key] = setting.MaybeValue()
		}
	}
	return given
}
