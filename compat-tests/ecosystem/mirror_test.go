package ecosystem

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const orderPartitions = 3

// This follows docs/migration.md, and takes MirrorMaker's settings from there.
func TestMirrorMakerMovesTopicsAndGroupsFromKafka(t *testing.T) {
	from, to := startCluster(t, broker.Config{Kind: broker.Kafka}), startTested(t)
	from.createTopic("users", 1, map[string]*string{"cleanup.policy": new("compact"), "min.compaction.lag.ms": new("3600000")})
	from.createTopic("orders", orderPartitions, map[string]*string{"retention.ms": new("86400000")})
	user, tombstone := &kgo.Record{Topic: "users", Key: []byte("a"), Value: []byte("1")}, &kgo.Record{Topic: "users", Key: []byte("b")}
	from.produce(user, tombstone)

	// Deleted and aborted records are not copied, so the same record has another offset on each side.
	from.produce(orders("deleted", 10)...)
	deleted, err := from.admin.DeleteRecords(expect.Within(t, patience), from.ends("orders").of("orders"))
	must.OK(t, err)
	must.OK(t, deleted.Error())
	abort(from, orders("aborted", 5))
	early, middle, late := orders("early", 100), orders("middle", 100), orders("late", 100)
	from.produce(early...)
	from.commit("behind", "orders", from.ends("orders"))
	from.produce(middle...)
	consumer := from.read("orders", kgo.ConsumerGroup("caught-up"))
	consumer.atLeast(len(early) + len(middle))
	must.OK(t, consumer.client.CommitUncommittedOffsets(expect.Within(t, patience)))
	consumer.client.Close()

	startProgram(t, "MirrorMaker", java(t, connectJars(t), "org.apache.kafka.connect.mirror.MirrorMaker", documentedSettings(from, to))...)
	to.awaitSettings("orders", map[string]string{"retention.ms": "86400000"})
	to.awaitSettings("users", map[string]string{"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000"})
	sameRecords(t, to.read("users").atLeast(2), []*kgo.Record{user, tombstone})
	copied := to.read("orders")
	copied.atLeast(len(early) + len(middle))
	to.awaitNoLag("caught-up", "orders")
	awaitOffsets(to, "behind")

	// What changes while MirrorMaker runs is copied too.
	from.produce(late...)
	altered, err := from.admin.AlterTopicConfigs(expect.Within(t, patience), []kadm.AlterConfig{{Name: "retention.ms", Value: new("172800000")}}, "orders")
	must.OK(t, err)
	must.OK(t, altered[0].Err)
	to.awaitSettings("orders", map[string]string{"retention.ms": "172800000"})
	all := slices.Concat(early, middle, late)
	sameRecords(t, copied.atLeast(len(all)), all)

	sameRecords(t, resume(to, "caught-up", kgo.NewOffset().AtEnd()), late)
	unread := slices.Concat(middle, late)
	resumed := slices.DeleteFunc(resume(to, "behind", kgo.NewOffset().AtStart()), func(r *kgo.Record) bool { return string(r.Key) == "early" })
	sameRecords(t, resumed, unread) // A group with lag may see records again, and misses none.

	topics, err := from.admin.ListTopics(expect.Within(t, patience))
	must.OK(t, err)
	if names := topics.Names(); !slices.Equal(names, []string{"orders", "users"}) {
		t.Errorf("Kafka has the topics %v, want none of MirrorMaker's", names)
	}
}

// documentedSettings saves the manual's settings, with the addresses of two clusters for its examples.
func documentedSettings(from, to *cluster) string {
	manual, err := os.ReadFile("../../docs/migration.md")
	must.OK(from.t, err)
	block := regexp.MustCompile("(?s)```properties\n(.*?)```").FindSubmatch(manual)
	if block == nil {
		from.t.Fatal("the manual has no properties block")
	}
	settings := string(block[1])
	for alias, c := range map[string]*cluster{"kafka": from, "klamm": to} {
		line := regexp.MustCompile(`(?m)^(` + alias + `\.bootstrap\.servers = ).*$`)
		if !line.MatchString(settings) {
			from.t.Fatalf("the manual gives no address for %s", alias)
		}
		settings = line.ReplaceAllString(settings, "${1}"+c.bootstrap())
	}
	return save(from.t, "mm2.properties", settings)
}

// orders returns count records for each partition.
func orders(key string, count int) []*kgo.Record {
	var records []*kgo.Record
	for i := range count * orderPartitions {
		records = append(records, &kgo.Record{
			Topic: "orders", Partition: int32(i % orderPartitions), Key: []byte(key), Value: fmt.Append(nil, i),
			Headers: []kgo.RecordHeader{{Key: "trace", Value: fmt.Append(nil, key, i)}}, Timestamp: time.Now().Add(-time.Hour),
		})
	}
	return records
}

func abort(c *cluster, records []*kgo.Record) {
	client := c.newClient(kgo.TransactionalID("aborter"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must.OK(c.t, client.BeginTransaction())
	must.OK(c.t, client.ProduceSync(expect.Within(c.t, patience), records...).FirstErr())
	must.OK(c.t, client.EndTransaction(expect.Within(c.t, patience), kgo.TryAbort))
}

// awaitOffsets waits for one partition's offset. MirrorMaker skips notes of where records went while ten
// are on their way, and copies no offset that lies before a partition's first note.
func awaitOffsets(c *cluster, group string) {
	c.t.Helper()
	expect.Eventually(c.t, patience, func(ctx context.Context) error {
		committed, err := c.committed(ctx, group, "orders")
		if err == nil && len(committed) == 0 {
			return fmt.Errorf("%s has no offsets", group)
		}
		return err
	})
}

// resume returns what a new member of a group reads, up to the end of each partition.
func resume(c *cluster, group string, withoutOffset kgo.Offset) []*kgo.Record {
	c.t.Helper()
	ends := c.ends("orders")
	member := c.read("orders", kgo.ConsumerGroup(group), kgo.ConsumeResetOffset(withoutOffset))
	member.until(func() error {
		reached := positions{}
		for _, r := range member.records {
			reached[r.Partition] = r.Offset + 1
		}
		if !cmp.Equal(reached, ends) {
			return fmt.Errorf("%s has reached %v of %v", group, reached, ends)
		}
		return nil
	})
	return member.records
}

// sameRecords compares each partition's records in order, in all but their offsets.
func sameRecords(t *testing.T, got, want []*kgo.Record) {
	t.Helper()
	describe := func(records []*kgo.Record) map[int32][]string {
		lines := map[int32][]string{}
		for _, r := range records {
			line := fmt.Sprintf("%s=%s null:%t %q at %d", r.Key, r.Value, r.Value == nil, r.Headers, r.Timestamp.UnixMilli())
			lines[r.Partition] = append(lines[r.Partition], line)
		}
		return lines
	}
	if diff := cmp.Diff(describe(want), describe(got)); diff != "" {
		t.Errorf("the records differ (-want +got):\n%s", diff)
	}
}
