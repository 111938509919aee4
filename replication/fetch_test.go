package replication_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/replication"
	"github.com/klamm-broker/klamm/wire"
)

const pollTime = time.Minute

// longPoll is a fetch running in the background.
type longPoll struct {
	t      *testing.T
	result chan []answer
	hangUp context.CancelFunc
}

func (tp *topic) poll(id int32, o replication.FetchOptions, targets ...replication.FetchTarget) *longPoll {
	o.MaxWait = pollTime
	ctx, hangUp := context.WithCancel(tp.t.Context())
	l := &longPoll{t: tp.t, result: make(chan []answer, 1), hangUp: hangUp}
	go func() { l.result <- tp.brokers[id].fetch(ctx, o, targets...) }()
	synctest.Wait()
	return l
}

func (l *longPoll) wantWaiting() {
	l.t.Helper()
	synctest.Wait()
	if len(l.result) > 0 {
		l.t.Fatalf("the fetch ended early, with %+v", <-l.result)
	}
}

func (l *longPoll) answers() []answer {
	l.t.Helper()
	synctest.Wait()
	if len(l.result) == 0 {
		l.t.Fatal("the fetch is still waiting")
	}
	return <-l.result
}

func TestAConsumerWakesWhenARecordIsCommitted(t *testing.T) {
	for _, broker := range []int32{1, 2} {
		t.Run(fmt.Sprint("on broker ", broker), func(t *testing.T) {
			withTopic(t, func(t *testing.T, tp *topic) {
				poll := tp.poll(broker, consumer(), tp.at(0))
				thaw := tp.freeze(3)
				tp.write(1, "a")
				poll.wantWaiting()
				thaw()
				got := poll.answers()[0]
				wantValues(t, got.values, "a")
				wantEqual(t, "the high watermark", got.HighWatermark, 1)
			})
		})
	}
}

func TestAFetchWaitsForItsMinimumAndRereadsOnlyWhatChanged(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		const partitions = 100
		tp := c.createWide("t", partitions, nil, 1)
		var targets []replication.FetchTarget
		for index := range int32(partitions) {
			tp.partition(index).produce("a")
			targets = append(targets, tp.partition(index).at(0))
		}
		o := consumer()
		o.MinBytes = (partitions + 3) * len(batchOf("a"))
		poll := tp.poll(1, o, targets...)

		before := c.brokers[1].fs.Stats().Reads
		tp.partition(7).produce("b", "c")
		poll.wantWaiting()
		if reads := c.brokers[1].fs.Stats().Reads - before; reads >= partitions {
			t.Errorf("two appends to one partition cost %d reads", reads)
		}
		tp.partition(99).produce("d")
		got := poll.answers()
		wantValues(t, got[0].values, "a")
		wantValues(t, got[7].values, "a", "b", "c")
		wantValues(t, got[99].values, "a", "d")
	})
}

func TestALongPollEnds(t *testing.T) {
	cases := map[string]struct {
		cause func(*topic, *longPoll)
		want  error
	}{
		"at its deadline":         {func(*topic, *longPoll) { pass(pollTime) }, nil},
		"when the client is gone": {func(_ *topic, l *longPoll) { l.hangUp() }, nil},
		"with a new leader":       {func(tp *topic, _ *longPoll) { tp.elect(2) }, kerr.FencedLeaderEpoch},
		"with its topic":          {func(tp *topic, _ *longPoll) { tp.delete() }, kerr.NotLeaderForPartition},
		"with its broker":         {func(tp *topic, _ *longPoll) { tp.brokers[1].halt() }, kerr.NotLeaderForPartition},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			withTopic(t, func(t *testing.T, tp *topic) {
				target := tp.at(0)
				target.CurrentLeaderEpoch = tp.state().LeaderEpoch
				poll := tp.poll(1, consumer(), target)
				poll.wantWaiting()
				c.cause(tp, poll)
				wantError(t, poll.answers()[0].err, c.want)
			})
		})
	}
}

func TestALongPollWithoutAnEpochEndsWithANewLeader(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		old := consumer()
		old.LeaderOnly = true
		anyReplica, leaderOnly := tp.poll(1, consumer(), tp.at(0)), tp.poll(1, old, tp.at(0))
		tp.elect(2)
		must.OK(t, anyReplica.answers()[0].err)
		wantError(t, leaderOnly.answers()[0].err, kerr.NotLeaderForPartition)
	})
}

func TestAFetchThatCannotGainByWaitingReturnsAtOnce(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		tp := c.createWide("t", 2, nil, 1)
		tp.produce("a", "b", "c")
		idle := tp.partition(1).at(0)

		got := tp.poll(1, consumer(), idle, tp.at(4)).answers()[1]
		wantError(t, got.err, kerr.OffsetOutOfRange)
		wantEqual(t, "the bounds", [3]int64{got.HighWatermark, got.LastStableOffset, got.LogStartOffset}, [3]int64{-1, -1, -1})

		diverged := tp.at(9)
		diverged.LastFetchedEpoch = 0
		got = tp.poll(1, consumer(), idle, diverged).answers()[1]
		must.OK(t, got.err)
		wantEqual(t, "the divergence", *got.Diverging, wire.EpochEnd{Epoch: 0, EndOffset: 3})

		diverged.LastFetchedEpoch = 5
		wantError(t, tp.poll(1, consumer(), diverged).answers()[0].err, kerr.OffsetOutOfRange)

		noMinimum := consumer()
		noMinimum.MinBytes = 0
		must.OK(t, tp.poll(1, noMinimum, idle).answers()[0].err)
	})
}

func TestOnlyTheFirstBatchOfAnAnswerMayPassTheLimits(t *testing.T) {
	withCluster(t, 1, nil, func(t *testing.T, c *cluster) {
		tp := c.createWide("t", 3, nil, 1)
		tp.partition(1).produce("a", "b")
		tp.partition(2).produce("c")
		targets := []replication.FetchTarget{tp.at(0), tp.partition(1).at(0), tp.partition(2).at(0)}
		o := consumer()
		o.MaxBytes = 1
		got := tp.poll(1, o, targets...).answers()
		wantValues(t, got[1].values, "a")
		wantEqual(t, "the bytes of the last partition", got[2].Records.Length, 0)
		wantEqual(t, "its high watermark", got[2].HighWatermark, 1)

		targets[1].MaxBytes = 1
		got = tp.poll(1, consumer(), targets...).answers()
		wantValues(t, got[1].values, "a")
		wantValues(t, got[2].values, "c")
	})
}

func TestReadCommittedStopsAtAnOpenTransaction(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		var open wire.BatchBuilder
		open.SetProducer(7, 0, 0, true)
		open.Add(time.Now().UnixMilli(), nil, []byte("aborted"))
		tp.send(1, open.Build()).want(nil)
		tp.produce("plain")
		query := replication.OffsetQuery{Timestamp: -1, CurrentLeaderEpoch: -1, ReplicaID: -1, ReadCommitted: true}
		found, err := tp.on(1).ListOffset(query)
		must.OK(t, err)
		wantEqual(t, "the latest offset", found.Offset, 0)

		o := consumer()
		o.ReadCommitted = true
		poll := tp.poll(2, o, tp.at(0))
		poll.wantWaiting()
		l, err := tp.brokers[1].manager.Leadership(tp.id, tp.state().LeaderEpoch)
		must.OK(t, err)
		must.OK(t, l.Append(wire.NewMarkerBatch(7, 0, wire.Marker{}, time.Now().UnixMilli())))
		got := poll.answers()[0]
		wantEqual(t, "the last stable offset", got.LastStableOffset, 3)
		wantEqual(t, "the aborted transactions", fmt.Sprint(got.Aborted), "[{7 0}]")
	})
}

func TestAConsumerIsSentToAnInSyncReplicaInItsRack(t *testing.T) {
	selector := settings{"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}
	withCluster(t, 4, selector, func(t *testing.T, c *cluster) {
		tp := c.create("t", nil, 1, 2, 3)
		tp.produce("a")
		c.fence(3)
		inRack := func(rack string) replication.FetchOptions {
			o := consumer()
			o.Rack = rack
			return o
		}
		for _, rack := range []string{"", "rack-1", "rack-3", "rack-4"} {
			got := tp.fetch(1, inRack(rack), tp.at(0))
			wantEqual(t, "the preferred replica for "+rack, got.PreferredReadReplica, -1)
			wantValues(t, got.values, "a")
		}
		got := tp.poll(1, inRack("rack-2"), tp.at(0)).answers()[0]
		wantEqual(t, "the preferred replica", got.PreferredReadReplica, 2)
		wantValues(t, got.values)
		wantValues(t, tp.fetch(2, inRack("rack-2"), tp.at(0)).values, "a")

		c.freeze(2)
		tp.write(1, "b")
		wantEqual(t, "the preferred replica past its end", tp.fetch(1, inRack("rack-2"), tp.at(2)).PreferredReadReplica, -1)
	})
}

func TestRacksAreIgnoredWithoutASelector(t *testing.T) {
	withTopic(t, func(t *testing.T, tp *topic) {
		o := consumer()
		o.Rack = "rack-2"
		wantEqual(t, "the preferred replica", tp.fetch(1, o, tp.at(0)).PreferredReadReplica, -1)
	})
}

func TestSlowReadersSeeOneStateOfALogThatGrowsShrinksAndGoes(t *testing.T) {
	withCluster(t, 2, nil, func(t *testing.T, c *cluster) {
		tp := c.create("t", settings{"segment.bytes": "1048576"}, 1, 2)
		padding := strings.Repeat(" ", 100<<10)
		var readers sync.WaitGroup
		for reader := range int32(4) {
			readers.Go(func() { readSlowly(t, tp, reader%2+1, time.Duration(reader)*7*time.Millisecond) })
		}
		for offset := range 60 {
			_, err := tp.on(1).Append(batchOf(fmt.Sprint(offset, padding)), false)
			must.OK(t, err)
			if offset%12 == 11 {
				_, err = tp.on(1).DeleteRecords(-1)
				must.OK(t, err)
			}
			time.Sleep(time.Millisecond)
		}
		tp.delete()
		readers.Wait()
	})
}

func readSlowly(t *testing.T, tp *topic, broker int32, delay time.Duration) {
	o := consumer()
	o.MaxWait = pollTime
	for offset := int64(0); ; {
		fetched := tp.brokers[broker].manager.Fetch(t.Context(), o, []replication.FetchTarget{tp.at(offset)})
		time.Sleep(delay)
		got := readAnswer(t, fetched[0])
		switch {
		case got.ErrorCode == kerr.OffsetOutOfRange.Code:
			offset++
			time.Sleep(time.Millisecond)
		case got.ErrorCode == kerr.NotLeaderForPartition.Code:
			return
		case got.err != nil || offset < got.LogStartOffset || offset+int64(len(got.values)) > got.HighWatermark:
			t.Errorf("%d records from offset %d came with %+v", len(got.values), offset, got.FetchPartition)
			return
		}
		for _, value := range got.values {
			if value = strings.TrimSpace(value); value != fmt.Sprint(offset) {
				t.Errorf("offset %d holds %q", offset, value)
			}
			offset++
		}
	}
}
