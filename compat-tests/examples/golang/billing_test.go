// A test of a small shop, whose billing service sums up each customer's orders.
package billing

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/server/servertest"
)

// startBilling runs the service. stop ends it, and returns each customer's total.
func startBilling(t *testing.T, brokers []string) (stop func() map[string]int) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(100*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))
	must(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan map[string]int, 1)
	go func() {
		totals, nextOffset := map[string]int{}, int64(0) // After a failure, a record may be delivered again.
		for ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
				var order struct{ Cents int }
				if r.Offset >= nextOffset && json.Unmarshal(r.Value, &order) == nil {
					totals[string(r.Key)] += order.Cents
					nextOffset = r.Offset + 1
				}
				client.MarkCommitRecords(r)
			})
		}
		client.Close()
		result <- totals
	}()
	return func() map[string]int { cancel(); return <-result }
}

func TestEachOrderIsBilledOnce(t *testing.T) {
	seed, err := os.ReadFile("../seed.yaml")
	must(t, err)
	klamm := servertest.Start(t, servertest.Brokers(3), servertest.Seed(string(seed)))
	producer, err := kgo.NewClient(kgo.SeedBrokers(klamm.Addrs()...), kgo.MetadataMinAge(100*time.Millisecond))
	must(t, err)
	defer producer.Close()
	placeOrder := func(customer, order string) {
		must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: []byte(customer), Value: []byte(order)}).FirstErr())
	}
	stopBilling := startBilling(t, klamm.Addrs())

	// Broker 1 stores this order, but the producer never hears so, and sends it again.
	klamm.MoveLeader("orders", 0, 1)
	fault := klamm.AddFault(servertest.Fault{Topic: "orders", LoseAck: true, Count: 1})
	placeOrder("alice", `{"cents": 99}`)
	klamm.WaitFault(fault, 1)

	// It dies, and another broker takes over.
	klamm.CrashBroker(1)
	placeOrder("bob", `{"cents": 50}`)

	klamm.WaitNoLag("billing", "orders")
	expect(t, stopBilling(), map[string]int{"alice": 1299, "bob": 400})

	// All three brokers are back, with only the seed, and the group has no offsets.
	klamm.Reset()
	stopBilling = startBilling(t, klamm.Addrs())
	klamm.WaitNoLag("billing", "orders")
	expect(t, stopBilling(), map[string]int{"alice": 1200, "bob": 350})
}

func expect(t *testing.T, totals, want map[string]int) {
	t.Helper()
	if !maps.Equal(totals, want) {
		t.Errorf("the totals are %v, want %v", totals, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
