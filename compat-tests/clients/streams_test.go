package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// fatalWord makes the first instance hang in the middle of a transaction.
const fatalWord = "fatal"

// Three of Kafka take long to start, so this runs on Kafka only with KLAMM_BROKERS=kafka.
func TestStreamsCountsExactlyThroughKills(t *testing.T) {
	kinds, err := broker.Kinds()
	must.OK(t, err)
	program := compileJava(t, "Count")
	cluster := broker.StartForTest(t, broker.Config{
		Kind: kinds[len(kinds)-1], Nodes: make([]broker.NodeConfig, 3),
		Settings: map[string]string{
			"min.insync.replicas": "2",
			"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",
		},
	})
	c := &wordCount{
		t: t, program: program, sent: map[string]int{},
		words: createTopic(t, cluster, "words", partitions), totals: createTopic(t, cluster, "totals", partitions),
	}
	c.producer = newClient(t, cluster.Addrs(), kgo.DefaultProduceTopic(c.words.name), kgo.AlwaysRetryEOF())
	committed, written := c.follow(kgo.ReadCommitted()), c.follow(kgo.ReadUncommitted())

	kill := c.startInstance(fatalWord)
	c.sendWhile(func() { committed.awaitMore(1000) })
	c.send(fatalWord)
	written.await("a total of the fatal word", func() bool { return len(written.totals[fatalWord]) > 0 })
	kill()

	// The second instance has no files of the first, and restores the counts from the changelog.
	c.startInstance("")
	committed.awaitTotals(c.sent)
	c.sendWhile(func() {
		committed.awaitMore(500)
		must.OK(t, cluster.Node(busyCoordinator(t, newAdmin(t, cluster))).Kill())
		c.send("after")
		committed.await("a total from after the kill", func() bool { return len(committed.totals["after"]) > 0 })
		committed.awaitMore(500)
	})
	committed.awaitTotals(c.sent)
	committed.checkExact(c.sent)
	written.await("the aborted total and its repetition", func() bool { return len(written.totals[fatalWord]) > 1 })
}

// A wordCount is the Count program with its input and output.
type wordCount struct {
	t             *testing.T
	program       []string
	words, totals topic
	producer      *kgo.Client

	sending sync.Mutex
	sent    map[string]int
}

// startInstance runs Count until kill is called or the test ends.
func (c *wordCount) startInstance(hangAt string) (kill func()) {
	line := slices.Concat(c.program, []string{
		c.words.name, c.totals.name, hangAt,
		"bootstrap.servers=" + strings.Join(c.words.brokers, ","), "application.id=count", "state.dir=" + c.t.TempDir(),
		"processing.guarantee=exactly_once_v2", "replication.factor=3",
		"statestore.cache.max.bytes=0", // A cache would leave totals out.
		fmt.Sprint("heartbeat.interval.ms=", heartbeatInterval.Milliseconds()),
		fmt.Sprint("session.timeout.ms=", sessionTimeout.Milliseconds()),
	})
	ctx, cancel := context.WithCancel(c.t.Context())
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Stderr = &stderr
	exited, err := broker.StartChild(cmd)
	var running sync.WaitGroup
	kill = func() {
		cancel()
		running.Wait()
	}
	c.t.Cleanup(func() {
		if kill(); c.t.Failed() {
			c.t.Logf("an instance printed:\n%s", &stderr)
		}
	})
	must.OK(c.t, err)
	running.Go(func() {
		if err := <-exited; ctx.Err() == nil {
			c.t.Errorf("an instance ended with: %v", err)
		}
	})
	return kill
}

func (c *wordCount) send(words ...string) {
	c.sending.Lock()
	defer c.sending.Unlock()
	var records []*kgo.Record
	for _, word := range words {
		c.sent[word]++
		records = append(records, kgo.StringRecord(word))
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if err := c.producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
		c.t.Error(err)
	}
}

// sendWhile keeps words flowing for as long as work runs.
func (c *wordCount) sendWhile(work func()) {
	var words []string
	for i := range 20 {
		words = append(words, fmt.Sprint("word-", i))
	}
	ctx, cancel := context.WithCancel(c.t.Context())
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	sending.Go(func() {
		for tick := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-tick {
			c.send(words...)
		}
	})
	work()
}

// busyCoordinator returns a broker that coordinates an open transaction.
func busyCoordinator(t *testing.T, admin *kadm.Client) (id int32) {
	expect.Eventually(t, patience, func(ctx context.Context) error {
		open, err := admin.ListTransactions(ctx, nil, []string{"Ongoing"})
		if len(open) == 0 {
			return errors.Join(errors.New("no transaction is open"), err)
		}
		id = open.Sorted()[0].Coordinator
		return nil
	})
	return id
}

// A tally reads the output of Count.
type tally struct {
	t      *testing.T
	reader *kgo.Client
	totals map[string][]int // of each word, in the order read
	count  int
}

func (c *wordCount) follow(level kgo.IsolationLevel) *tally {
	reader := newClient(c.t, c.totals.brokers, kgo.ConsumeTopics(c.totals.name), kgo.FetchIsolationLevel(level), kgo.FetchMaxWait(fetchWait))
	return &tally{t: c.t, reader: reader, totals: map[string][]int{}}
}

// await reads until done.
func (y *tally) await(what string, done func() bool) {
	y.t.Helper()
	expect.Eventually(y.t, patience, func(context.Context) error {
		fetches := y.reader.PollFetches(nil) //nolint:staticcheck // A nil context asks for what is buffered.
		must.OK(y.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			total, err := strconv.Atoi(string(r.Value))
			must.OK(y.t, err)
			y.totals[string(r.Key)] = append(y.totals[string(r.Key)], total)
			y.count++
		}
		if !done() {
			return fmt.Errorf("waiting for %s, with %v", what, y.latest())
		}
		return nil
	})
}

func (y *tally) awaitMore(count int) {
	y.t.Helper()
	want := y.count + count
	y.await(fmt.Sprint(want, " totals"), func() bool { return y.count >= want })
}

// awaitTotals reads until each word's total is as high as wanted.
func (y *tally) awaitTotals(want map[string]int) {
	y.t.Helper()
	y.await(fmt.Sprint(want), func() bool {
		return maps.EqualFunc(y.latest(), want, func(got, want int) bool { return got >= want })
	})
}

func (y *tally) latest() map[string]int {
	latest := map[string]int{}
	for word, totals := range y.totals {
		latest[word] = totals[len(totals)-1]
	}
	return latest
}

// checkExact checks that each word's totals rose by one at a time, from 1 to how often it was sent.
func (y *tally) checkExact(sent map[string]int) {
	y.t.Helper()
	for word, totals := range y.totals {
		for i, total := range totals {
			if total != i+1 {
				y.t.Errorf("total number %d of %s is %d", i+1, word, total)
				break
			}
		}
	}
	if got := y.latest(); !maps.Equal(got, sent) {
		y.t.Errorf("the totals are %v, want %v", got, sent)
	}
}
