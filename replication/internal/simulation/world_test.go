package simulation

import (
	"container/heap"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/controller"
	"github.com/klamm-broker/klamm/internal/metadata"
)

const (
	brokerCount  = 5
	controllerID = 0 // its address in the network; brokers count from 1
	faultyTime   = 30 * time.Second
	healingTime  = 60 * time.Second
)

// What some run must reach for the checks to mean anything.
const (
	acknowledged    = "acknowledged a record"
	truncated       = "truncated a log"
	joined          = "proposed a larger ISR"
	lagged          = "proposed a smaller ISR"
	ineligible      = "refused an ineligible replica"
	lostData        = "lost data"
	electedFromELR  = "elected an eligible leader replica"
	electedByLogEnd = "elected by log end"
	reassigned      = "completed a reassignment"
)

// world is one cluster with one partition.
type world struct {
	t       *testing.T
	seed    uint64
	verbose bool
	bytes   *rand.ChaCha8
	random  *rand.Rand
	seen    map[string]int

	now       time.Time
	queue     eventQueue
	scheduled int
	network   network

	settings   *config.Broker
	minISR     int
	partition  metadata.PartitionID
	images     []*metadata.Image
	controller *controller.Controller // nil during a failover
	brokers    []*broker

	healed    bool
	ambushes  float64          // how often a fault strikes a replica as it is proposed
	damaged   map[*broker]bool // lost data that the cluster has not yet made up for
	produced  int
	committed []record // all that was ever below a high watermark
	acks      map[int64]record
	reader    reader
}

func simulate(t *testing.T, seed uint64, verbose bool) *world {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], seed)
	w := &world{
		t: t, seed: seed, verbose: verbose, bytes: rand.NewChaCha8(key), now: time.Unix(0, 0),
		seen: map[string]int{}, damaged: map[*broker]bool{}, acks: map[int64]record{},
	}
	w.random = rand.New(w.bytes)
	w.start()
	w.injectFaults()
	w.runFor(faultyTime)
	w.heal()
	w.demandConvergence()
	return w
}

func (w *world) start() {
	node, _, err := config.NewNode(map[string]string{
		"replica.lag.time.max.ms":                 "1000",
		"broker.heartbeat.interval.ms":            "300",
		"broker.session.timeout.ms":               "1500",
		"leader.imbalance.check.interval.seconds": "5",
	})
	if err != nil {
		w.fail("settings: %v", err)
	}
	w.settings = node.Broker(nil, nil)
	w.startController()
	for id := range int32(brokerCount) {
		b := &broker{world: w, id: id + 1, folder: w.uuid(), cleanEpoch: -1}
		w.brokers = append(w.brokers, b)
		b.start()
	}
	w.runFor(time.Second)
	w.createTopic()
	w.every(150*time.Millisecond, w.produce)
	w.every(100*time.Millisecond, w.read)
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("-seed %d, at %v: %s", w.seed, w.now.Sub(time.Unix(0, 0)), fmt.Sprintf(format, args...))
}

func (w *world) trace(format string, args ...any) {
	if w.verbose {
		w.t.Logf("%9.3f %s", w.now.Sub(time.Unix(0, 0)).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) uuid() (id [16]byte) {
	_, _ = w.bytes.Read(id[:]) // it never fails
	return id
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

func (w *world) broker(id int32) *broker { return w.brokers[id-1] }

type event struct {
	at    time.Time
	order int
	do    func()
}

type eventQueue []*event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(*event)) }

func (q eventQueue) Less(i, j int) bool {
	if c := q[i].at.Compare(q[j].at); c != 0 {
		return c < 0
	}
	return q[i].order < q[j].order
}

func (q *eventQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) {
	w.scheduled++
	heap.Push(&w.queue, &event{at: w.now.Add(d), order: w.scheduled, do: do})
}

// every repeats do at random intervals that average d.
func (w *world) every(d time.Duration, do func()) {
	w.after(w.upTo(2*d), func() {
		do()
		w.every(d, do)
	})
}

func (w *world) runFor(d time.Duration) {
	end := w.now.Add(d)
	for len(w.queue) > 0 && !w.queue[0].at.After(end) {
		e := heap.Pop(&w.queue).(*event)
		w.now = e.at
		e.do()
	}
	w.now = end
}

// network loses, delays, repeats and so reorders messages.
type network struct {
	loss, delay, repeat float64
	cut                 [brokerCount + 1][brokerCount + 1]bool // from, to
}

func (w *world) send(from, to int32, deliver func()) {
	if w.network.cut[from][to] || w.chance(w.network.loss) {
		return
	}
	latency := w.upTo(10 * time.Millisecond)
	if w.chance(w.network.delay) {
		latency = w.upTo(3 * time.Second)
	}
	w.after(latency, deliver)
	if w.chance(w.network.repeat) {
		w.after(w.upTo(5*time.Second), deliver)
	}
}
