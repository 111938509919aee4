package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// A transactor is a producer with a transactional id.
type transactor interface {
	// write begins a transaction that holds the values, each its own key, and the position.
	write(values []string, read position) error
	commit() error
	abort() error
}

// A position is how far a group has read partition 0 of a topic.
type position struct {
	group, topic string
	offset       int64
}

const valuesPerTransaction = 40

func TestTransactionsCommitAbortAndFence(t *testing.T) {
	clients := slices.DeleteFunc(allClients(t), func(c namedClient) bool { return c.openTransactor == nil })
	onOneAndThree(t, func(t *testing.T, cluster *broker.Cluster) {
		input := createTopic(t, cluster, "input", 1)
		must.OK(t, franz{}.produce(expect.Within(t, patience), input, uncompressed, slices.Values(make([]message, 10))))
		sideBySide(t, clients, func(t *testing.T, c namedClient) {
			output := createTopic(t, cluster, c.name+"-output", partitions)
			l := &ledger{
				t: t, admin: newAdmin(t, cluster), output: output, producer: c.openTransactor(t, output, output.name),
				read: position{group: output.name, topic: input.name}, sendsOffsets: c.name != "kcat", committedOffset: -1,
			}
			l.write("first")
			l.commit()
			l.write("aborted")
			must.OK(t, l.producer.abort())
			l.checkEnded()
			l.write("second")
			l.commit()

			l.write("late")
			_, _, err := newClient(t, output.brokers, kgo.TransactionalID(output.name)).ProducerID(expect.Within(t, patience))
			must.OK(t, err)
			if err := l.producer.commit(); err == nil || !saysFenced(err) {
				t.Errorf("a commit after another producer took the id gave: %v", err)
			}
			l.checkEnded()
			l.checkReaders(c)
		})
	})
}

// saysFenced knows the words of all libraries for PRODUCER_FENCED and INVALID_PRODUCER_EPOCH.
func saysFenced(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, "fence") || strings.Contains(text, "old epoch")
}

// A ledger follows one producer's transactions, and checks the broker against them.
type ledger struct {
	t            *testing.T
	admin        *kadm.Client
	output       topic
	producer     transactor
	read         position
	sendsOffsets bool

	written, committed []string
	committedOffset    int64
}

// write leaves a transaction open, and checks that it is stored but hidden.
func (l *ledger) write(name string) {
	l.t.Helper()
	before := endOffsets(l.t, l.admin, l.output)
	for i := range valuesPerTransaction {
		l.written = append(l.written, fmt.Sprint(name, "-", i))
	}
	l.read.offset++
	must.OK(l.t, l.producer.write(l.written[len(l.written)-valuesPerTransaction:], l.read))
	l.checkValues("an uncommitted reader", storedValues(l.t, l.output, len(l.written)), l.written)
	must.OK(l.t, l.stableAt(expect.Within(l.t, patience), before))
	must.OK(l.t, l.offsetIsCommitted(expect.Within(l.t, patience)))
}

func (l *ledger) commit() {
	l.t.Helper()
	must.OK(l.t, l.producer.commit())
	l.committed = append(l.committed, l.written[len(l.written)-valuesPerTransaction:]...)
	if l.sendsOffsets {
		l.committedOffset = l.read.offset
	}
	l.checkEnded()
}

// checkEnded waits for the markers of the last transaction.
func (l *ledger) checkEnded() {
	l.t.Helper()
	expect.Eventually(l.t, patience, func(ctx context.Context) error {
		described, err := l.admin.DescribeTransactions(ctx, l.output.name)
		if state := described[l.output.name].State; state != "Empty" && !strings.HasPrefix(state, "Complete") {
			return errors.Join(fmt.Errorf("the transaction's state is %q", state), err)
		}
		return errors.Join(l.stableAt(ctx, endOffsets(l.t, l.admin, l.output)), l.offsetIsCommitted(ctx))
	})
}

func (l *ledger) stableAt(ctx context.Context, want map[int32]int64) error {
	stable, err := l.admin.ListCommittedOffsets(ctx, l.output.name)
	for partition, offset := range want {
		if got := stable[l.output.name][partition]; got.Offset != offset {
			return errors.Join(fmt.Errorf("partition %d is stable up to %d, want %d", partition, got.Offset, offset), err, got.Err)
		}
	}
	return err
}

func (l *ledger) offsetIsCommitted(ctx context.Context) error {
	offsets, err := l.admin.FetchOffsetsForTopics(ctx, l.read.group, l.read.topic)
	if got := offsets[l.read.topic][0].At; err == nil && got != l.committedOffset {
		return fmt.Errorf("the group's offset is %d, want %d", got, l.committedOffset)
	}
	return err
}

// checkReaders ends each partition with a plain record, and checks what franz-go and the client read as committed.
func (l *ledger) checkReaders(c consumer) {
	l.t.Helper()
	producer := newClient(l.t, l.output.brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for p := range int32(partitions) {
		last := &kgo.Record{Topic: l.output.name, Partition: p, Key: []byte("last"), Value: []byte("last")}
		must.OK(l.t, producer.ProduceSync(expect.Within(l.t, patience), last).FirstErr())
		l.committed = append(l.committed, "last")
	}
	from, group := l.output, l.output.name+"-readers"
	from.transactional = true
	l.checkValues("franz-go", storedValues(l.t, from, len(l.committed)), l.committed)

	var got []string
	leave := join(l.t, c, from, group, func(r record) { got = append(got, r.value) })
	awaitCommits(l.t, l.admin, from, group)
	leave()
	l.checkValues("the client's own consumer", got, l.committed)
}

func storedValues(t *testing.T, from topic, count int) (values []string) {
	for r := range stored(t, from, count) {
		values = append(values, r.value)
	}
	return values
}

func (l *ledger) checkValues(reader string, got, want []string) {
	l.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		l.t.Fatalf("%s got %q, want %q", reader, got, want)
	}
}
