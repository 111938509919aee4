package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestShareConsumersAcceptReleaseAndReject(t *testing.T) {
	// A job says how to acknowledge each delivery, and must get just so many. The last runs into the limit.
	jobs := []string{"ACCEPT", "REJECT", "RELEASE ACCEPT", "RELEASE RELEASE REJECT", "RELEASE RELEASE RELEASE RELEASE RELEASE"}
	const group = "workers"
	line := compileJava(t, "Worker")
	worker := program{consumer: func(from topic, group string) []string {
		return slices.Concat(line, []string{from.name, from.bootstrap(), "group.id=" + group})
	}}
	onOneBroker(t, func(t *testing.T, cluster *broker.Cluster) {
		queue := createTopic(t, cluster, "jobs", 1)
		client := newClient(t, queue.brokers, kgo.DefaultProduceTopic(queue.name))
		shareFromEarliest(t, client, group)

		log := deliveryLog{counts: map[int64][]int{}, served: map[int]bool{}}
		leaveFirst, leaveSecond := join(t, worker, queue, group, log.of(t, 1)), join(t, worker, queue, group, log.of(t, 2))
		var sent []string
		expect.Eventually(t, patience, func(ctx context.Context) error {
			for _, job := range jobs {
				must.OK(t, client.ProduceSync(ctx, kgo.KeyStringRecord("job", job)).FirstErr())
			}
			sent = append(sent, jobs...)
			return log.bothServed()
		})
		awaitShareStart(t, client, group, int64(len(sent)))
		leaveFirst()
		leaveSecond()

		for offset, job := range sent {
			want := []int{1, 2, 3, 4, 5}[:len(strings.Fields(job))]
			if got := slices.Sorted(slices.Values(log.counts[int64(offset)])); !slices.Equal(got, want) {
				t.Fatalf("%q at offset %d came with delivery counts %v, want %v", job, offset, got, want)
			}
		}
	})
}

// A deliveryLog is what the members of a share group were given.
type deliveryLog struct {
	mu     sync.Mutex
	counts map[int64][]int // the delivery counts with which each offset came
	served map[int]bool    // by member
}

func (l *deliveryLog) of(t *testing.T, member int) func(record) {
	return func(r record) {
		count, err := strconv.Atoi(r.value)
		if err != nil {
			t.Error(err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.counts[r.offset], l.served[member] = append(l.counts[r.offset], count), true
	}
}

func (l *deliveryLog) bothServed() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.served) < 2 {
		return fmt.Errorf("%d of 2 members got records", len(l.served))
	}
	return nil
}

func shareFromEarliest(t *testing.T, client *kgo.Client, group string) {
	request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	response, err := request.RequestWith(expect.Within(t, patience), client)
	must.OK(t, err)
	must.OK(t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
}

// awaitShareStart waits until the group is done with all records of its only partition below an offset.
func awaitShareStart(t *testing.T, client *kgo.Client, group string, want int64) {
	t.Helper()
	expect.Eventually(t, patience, func(ctx context.Context) error {
		// Kafka stores a new start offset only with the next acknowledgement.
		must.OK(t, client.ProduceSync(ctx, kgo.KeyStringRecord("filler", "ACCEPT")).FirstErr())
		request := kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}}
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		described := response.Groups[0]
		if len(described.Topics) == 0 {
			return errors.Join(fmt.Errorf("%s has no offsets", group), kerr.ErrorForCode(described.ErrorCode))
		}
		if got := described.Topics[0].Partitions[0].StartOffset; got < want {
			return fmt.Errorf("%s starts at offset %d, want %d or more", group, got, want)
		}
		return nil
	})
}
