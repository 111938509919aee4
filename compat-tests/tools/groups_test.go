package tools

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/must"
)

// joinAndCommit makes a member that stays in its group, and has committed an offset for each partition.
func (o *operator) joinAndCommit(group, topic string, offsets []int64, opts ...kgo.Opt) *kgo.Client {
	o.Helper()
	member := o.newClient(append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ClientID("reader"))...)
	must.OK(o.T, member.PollFetches(o.ctx).Err())
	var last []*kgo.Record
	for p, offset := range offsets {
		last = append(last, &kgo.Record{Topic: topic, Partition: int32(p), Offset: offset - 1})
	}
	must.OK(o.T, member.CommitRecords(o.ctx, last...))
	return member
}

func TestConsumerGroupsDescribesBothProtocols(t *testing.T) {
	onShared(t, func(o *operator) {
		o.createTopic("bills", []int32{1}, []int32{2})
		o.fill("bills", 10, 20)
		classic, _ := o.joinAndCommit("old", "bills", []int64{3, 15}).GroupMetadata()
		consumer, _ := o.joinAndCommit("new", "bills", []int64{10, 1}, kgo.ServerSideBalancer()).GroupMetadata()

		o.run(consumerGroups, "--list --state --type").has("old Classic Stable").has("new Consumer Stable")
		o.run(groups, "--list").has("old Classic consumer").has("new Consumer consumer")
		o.run(consumerGroups, "--describe --group old --group new").
			has("old bills 0 3 10 7 %s /127.0.0.1 reader", classic).
			has("old bills 1 15 20 5 %s /127.0.0.1 reader", classic).
			has("new bills 0 10 10 0 %s /127.0.0.1 reader", consumer).
			has("new bills 1 1 20 19 %s /127.0.0.1 reader", consumer)
		o.run(consumerGroups, "--describe --group old --group new --members --verbose").
			has("old %s /127.0.0.1 reader 2 - bills:0,1 - -", classic).
			has("new %s /127.0.0.1 reader 2 … bills:0,1 … bills:0,1", consumer)
		coordinator := o.admin.FindGroupCoordinators(o.ctx, "old")["old"].NodeID
		o.run(consumerGroups, "--describe --group old --state").
			has("old %s (%d) cooperative-sticky Stable 1", o.cluster.Node(coordinator).Addr(), coordinator)
	})
}

func TestConsumerGroupsResetsAndDeletes(t *testing.T) {
	onShared(t, func(o *operator) {
		o.createTopic("replayed", []int32{2}, []int32{3})
		start := o.fill("replayed", 10, 20)
		member := o.joinAndCommit("replay", "replayed", []int64{8, 15})
		const reset = "--group replay --reset-offsets --topic replayed"
		o.run(consumerGroups, "%s --to-earliest --execute", reset).has("Error: …Stable…")
		member.Close()
		o.run(consumerGroups, "%s --to-latest --dry-run", reset).has("replay replayed 0 10").has("replay replayed 1 20")
		o.awaitCommits("replay", "replayed:0:8 replayed:1:15")

		o.run(consumerGroups, "%s --shift-by -3 --execute", reset)
		o.awaitCommits("replay", "replayed:0:5 replayed:1:12")
		o.run(consumerGroups, "%s --to-datetime %s --execute", reset, start.Add(14*time.Minute).Format("2006-01-02T15:04:05.000Z"))
		o.awaitCommits("replay", "replayed:0:10 replayed:1:14")
		o.run(consumerGroups, "--group replay --delete-offsets --topic replayed:0").has("replayed 0 Successful")
		o.awaitCommits("replay", "replayed:1:14")
		o.run(consumerGroups, "--group replay --delete").has("…('replay') was successful.")
		o.awaitGroup("replay", false)
	})
}

func TestShareGroupsAndTheirConsoleConsumer(t *testing.T) {
	onShared(t, func(o *operator) {
		o.createTopic("jobs", []int32{2, 3})
		o.fill("jobs", 5)
		o.run(configs, "--entity-type groups --entity-name workers --alter --add-config share.auto.offset.reset=earliest")
		o.awaitSetting(kmsg.ConfigResourceTypeGroupConfig, "workers", "share.auto.offset.reset", "earliest")
		o.run(consoleShare, "--topic jobs --group workers --max-messages 5").is("0-0", "0-1", "0-2", "0-3", "0-4")
		o.run(shareGroups, "--list --state").has("workers Empty")

		o.run(shareGroups, "--group workers --reset-offsets --topic jobs --to-offset 3 --execute").has("workers jobs 0 3")
		o.awaitShareStarts("workers", 3)
		o.run(shareGroups, "--group workers --describe").has("workers jobs 0 3 2")
		o.run(consoleShare, "--topic jobs --group workers --max-messages 2").is("0-3", "0-4")

		o.run(shareGroups, "--group workers --delete-offsets --topic jobs").has("jobs Successful")
		o.awaitShareStarts("workers")
		o.run(shareGroups, "--group workers --delete").has("…('workers') was successful.")
		o.awaitGroup("workers", false)
	})
}

func (o *operator) awaitShareStarts(group string, want ...int64) {
	o.Helper()
	await(o, "the start offsets of "+group, want, func() (starts []int64, err error) {
		request := kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}}
		response, err := request.RequestWith(o.ctx, o.client)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.Groups[0].Topics {
			for _, p := range topic.Partitions {
				starts, err = append(starts, p.StartOffset), errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
		return starts, errors.Join(err, kerr.ErrorForCode(response.Groups[0].ErrorCode))
	})
}
