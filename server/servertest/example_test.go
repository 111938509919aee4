package servertest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/server/servertest"
)

// inTest runs what would be the body of a test.
func inTest(body func(t testing.TB)) { fmt.Print(runAsTest(body).failure) }

func order(t testing.TB, client *kgo.Client, value string) *kgo.Record {
	record, err := client.ProduceSync(context.Background(), &kgo.Record{Topic: "orders", Value: []byte(value)}).First()
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func connectTo(t testing.TB, cluster *servertest.Cluster, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Addrs()...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func Example() {
	inTest(func(t testing.TB) {
		cluster := servertest.Start(t, servertest.Topic("orders", 1))
		client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ConsumeTopics("orders"))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()

		order(t, client, "two apples")
		fmt.Printf("%s\n", client.PollFetches(context.Background()).Records()[0].Value)
	})
	// Output: two apples
}

func ExampleUser() {
	inTest(func(t testing.TB) {
		cluster := servertest.Start(t, servertest.TLS(), servertest.User("ann", "secret"), servertest.Topic("orders", 1))
		login := scram.Auth{User: "ann", Pass: "secret"}.AsSha512Mechanism()
		client := connectTo(t, cluster, kgo.DialTLSConfig(cluster.TLSConfig()), kgo.SASL(login))
		fmt.Println("offset", order(t, client, "a pear").Offset)
	})
	// Output: offset 0
}

func ExampleCluster_CrashBroker() {
	inTest(func(t testing.TB) {
		cluster := servertest.Start(t, servertest.Brokers(3), servertest.Topic("orders", 1))
		cluster.MoveLeader("orders", 0, 3)
		fmt.Println("offset", order(t, connectTo(t, cluster), "before").Offset)

		cluster.CrashBroker(3)
		fmt.Println("offset", order(t, connectTo(t, cluster), "after").Offset)
		cluster.RestartBroker(3)
	})
	// Output:
	// offset 0
	// offset 1
}

func ExampleCluster_Reset() {
	inTest(func(t testing.TB) {
		cluster := servertest.Start(t, servertest.Seed(`
topics:
  - name: orders
    records:
      - value: seeded`))
		client := connectTo(t, cluster)
		fmt.Println("offset", order(t, client, "first test").Offset)

		cluster.Reset()
		fmt.Println("offset", order(t, client, "second test").Offset)
	})
	// Output:
	// offset 1
	// offset 1
}
