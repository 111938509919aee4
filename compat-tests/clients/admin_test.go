package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// An admin manages one topic, and groups that read it. Its lists are in any order.
// A refusal of create wraps an error of package kerr.
type admin interface {
	brokers() ([]string, error) // ID@HOST:PORT
	create(partitions int32, replicas int16, key, value string) error
	grow(total int32) error
	partitions() ([]string, error) // as from placement
	set(key, value string) error
	get(key string) ([]string, error) // only the value
	trim(offset int64) error          // deletes the records of partition 0 before offset
	delete() error

	groups() ([]string, error)
	members(group string) ([]string, error) // their ids
	offsets(group string) ([]string, error) // PARTITION:OFFSET
	deleteGroup(group string) error
}

func placement(partition, leader int32, replicas []int32) string {
	return fmt.Sprintf("%d:%d:%s", partition, leader, strings.Join(each(replicas, func(id int32) string { return fmt.Sprint(id) }), ","))
}

func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func TestAdminManagesTopicsAndGroups(t *testing.T) {
	clients := slices.DeleteFunc(allClients(t), func(c namedClient) bool { return c.openAdmin == nil })
	onOneAndThree(t, func(t *testing.T, cluster *broker.Cluster) {
		sideBySide(t, clients, func(t *testing.T, c namedClient) {
			managed := topic{brokers: cluster.Addrs(), name: c.name + "-managed"}
			a := audit{t, managed, newClient(t, managed.brokers), c.openAdmin(t, managed)}
			a.says("the brokers", a.admin.brokers, brokerList(cluster)...)
			a.createAndChangeTopic()
			a.fill()
			switch c.name {
			case "kafka-go": // It decodes only subscriptions as old as its own, and cannot delete records.
				a.deleteGroup(a.inspectGroup(c))
			case "aiokafka": // It cannot delete a group.
				a.inspectGroup(franz{})
				a.trim()
			default:
				a.deleteGroup(a.inspectGroup(franz{}))
				a.trim()
			}
			must.OK(t, a.admin.delete())
			awaitPlacements(t, a.witness, managed, 0)
		})
	})
}

func brokerList(cluster *broker.Cluster) []string {
	return each(cluster.Nodes(), func(n *broker.Node) string { return fmt.Sprintf("%d@%s", n.ID, n.Addr()) })
}

// An audit checks what an admin does and says against what a witness sees.
type audit struct {
	t       *testing.T
	topic   topic
	witness *kgo.Client
	admin   admin
}

// says waits for an answer, since a library may ask a broker that lags, or its own cache.
func (a audit) says(what string, ask func() ([]string, error), want ...string) {
	a.t.Helper()
	expect.Eventually(a.t, patience, func(context.Context) error {
		got, err := ask()
		must.OK(a.t, err)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("it gives %s as %q, want %q", what, got, want)
		}
		return nil
	})
}

func (a audit) createAndChangeTopic() {
	const key = "retention.ms"
	replicas := int16(len(a.topic.brokers))
	if err := a.admin.create(2, replicas, key, "soon"); !errors.Is(err, kerr.InvalidConfig) {
		a.t.Fatalf("creating a topic with a bad setting gave %v, want %v", err, kerr.InvalidConfig)
	}
	must.OK(a.t, a.admin.create(2, replicas, key, "7200000"))
	a.says("the partitions", a.admin.partitions, awaitPlacements(a.t, a.witness, a.topic, 2)...)
	a.hasSetting(key, "7200000")

	must.OK(a.t, a.admin.set(key, "3600000"))
	a.hasSetting(key, "3600000")
	must.OK(a.t, a.admin.grow(partitions))
	a.says("the partitions", a.admin.partitions, awaitPlacements(a.t, a.witness, a.topic, partitions)...)
}

// awaitPlacements waits until every broker knows of count partitions, each with a replica on all.
func awaitPlacements(t *testing.T, witness *kgo.Client, of topic, count int) (placements []string) {
	t.Helper()
	for id := range len(of.brokers) {
		expect.Eventually(t, patience, func(ctx context.Context) error {
			request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &of.name}}}
			response, err := request.RequestWith(ctx, witness.Broker(id+1))
			if err != nil {
				return err
			}
			placements = nil
			for _, p := range response.Topics[0].Partitions {
				if len(p.Replicas) != len(of.brokers) {
					return fmt.Errorf("partition %d has the replicas %v", p.Partition, p.Replicas)
				}
				placements = append(placements, placement(p.Partition, p.Leader, p.Replicas))
			}
			if len(placements) != count {
				return fmt.Errorf("broker %d knows the partitions %q, want %d", id+1, placements, count)
			}
			return nil
		})
	}
	return placements
}

func (a audit) hasSetting(key, want string) {
	a.t.Helper()
	a.says(key+", by the witness,", func() ([]string, error) {
		return franzAdmin{expect.Within(a.t, patience), kadm.NewClient(a.witness), a.topic.name}.get(key)
	}, want)
	a.says(key, func() ([]string, error) { return a.admin.get(key) }, want)
}

// fill gives partition p 10+p records.
func (a audit) fill() {
	producer := newClient(a.t, a.topic.brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	var records []*kgo.Record
	for p := range int32(partitions) {
		for range 10 + p {
			records = append(records, &kgo.Record{Topic: a.topic.name, Partition: p})
		}
	}
	must.OK(a.t, producer.ProduceSync(expect.Within(a.t, patience), records...).FirstErr())
}

// inspectGroup returns a group that the member has left.
func (a audit) inspectGroup(member consumer) string {
	group, witness := a.topic.name+"-readers", kadm.NewClient(a.witness)
	leave := join(a.t, member, a.topic, group, func(record) {})
	awaitCommits(a.t, witness, a.topic, group)
	described, err := witness.DescribeGroups(expect.Within(a.t, patience), group)
	must.OK(a.t, errors.Join(err, described.Error()))
	a.says("the members", func() ([]string, error) { return a.admin.members(group) }, described[group].Members[0].MemberID)
	a.says("the offsets", func() ([]string, error) { return a.admin.offsets(group) }, "0:10", "1:11", "2:12", "3:13")
	a.says("the groups", a.ownGroups, group)

	leave()
	a.says("the members", func() ([]string, error) { return a.admin.members(group) })
	return group
}

func (a audit) ownGroups() ([]string, error) {
	groups, err := a.admin.groups()
	return slices.DeleteFunc(groups, func(group string) bool { return !strings.HasPrefix(group, a.topic.name) }), err
}

func (a audit) deleteGroup(group string) {
	must.OK(a.t, a.admin.deleteGroup(group))
	left, err := kadm.NewClient(a.witness).ListGroups(expect.Within(a.t, patience))
	must.OK(a.t, err)
	if _, found := left[group]; found {
		a.t.Errorf("%s is still there", group)
	}
	a.says("the groups", a.ownGroups)
}

func (a audit) trim() {
	must.OK(a.t, a.admin.trim(7))
	starts, err := kadm.NewClient(a.witness).ListStartOffsets(expect.Within(a.t, patience), a.topic.name)
	must.OK(a.t, errors.Join(err, starts.Error()))
	if first, second := starts[a.topic.name][0].Offset, starts[a.topic.name][1].Offset; first != 7 || second != 0 {
		a.t.Errorf("partitions 0 and 1 start at %d and %d, want 7 and 0", first, second)
	}
}
