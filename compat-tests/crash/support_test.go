package crash

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// patience bounds each wait.
const patience = time.Minute

var seedFlag = flag.Uint64("seed", 0, "seed of the moments to kill; 0 picks one")

func seeded(t *testing.T) *rand.Rand {
	seed := *seedFlag
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("-seed=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

func patiently(t *testing.T) context.Context { return expect.Within(t, patience) }

// newKlamm prepares a node without launching it.
func newKlamm(t *testing.T, settings map[string]string) *broker.Node {
	return broker.NewForTest(t, broker.Config{Kind: broker.Klamm, Settings: settings}).Node(1)
}

// newClient returns a client that is quick to come back after a kill.
func newClient(t *testing.T, node *broker.Node, opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(node.Addr()),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
		// The usual 20 would be used up, at that pace, while a coordinator loads.
		kgo.RequestRetries(math.MaxInt32),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.AlwaysRetryEOF(),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, opts...)...)
	must.OK(t, err)
	t.Cleanup(client.Close)
	return client
}

// readPartitions returns each partition's values, indexed by offset. A gap in the offsets fails the test.
func readPartitions(t *testing.T, node *broker.Node, topic string) map[int32][]string {
	t.Helper()
	ctx := patiently(t)
	client := newClient(t, node, kgo.ConsumeTopics(topic))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	must.OK(t, err)
	must.OK(t, ends.Error())
	left := int64(0)
	ends.Each(func(end kadm.ListedOffset) { left += end.Offset })

	values := map[int32][]string{}
	for left > 0 {
		fetches := client.PollFetches(ctx)
		must.OK(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if want := int64(len(values[r.Partition])); r.Offset != want {
				t.Fatalf("%s-%d has offset %d where %d is due", topic, r.Partition, r.Offset, want)
			}
			values[r.Partition] = append(values[r.Partition], string(r.Value))
			left--
		}
	}
	return values
}
