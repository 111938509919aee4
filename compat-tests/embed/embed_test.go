package embed

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/server/servertest"
)

// A scope is a test within a benchmark: it ends when told to, and keeps no log.
type scope struct {
	*testing.B
	cleanups []func()
}

func (s *scope) Cleanup(f func())  { s.cleanups = append(s.cleanups, f) }
func (*scope) Logf(string, ...any) {}

func (s *scope) end() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
}

func (s *scope) check(err error) {
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scope) connect(addrs []string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.ProducerLinger(0), kgo.DisableClientMetrics())
	s.check(err)
	s.Cleanup(client.Close)
	return client
}

// write has a new client wait for the ack of one record in each topic.
func (s *scope) write(addrs []string, topics ...string) {
	var records []*kgo.Record
	for _, topic := range topics {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte("value")})
	}
	s.check(s.connect(addrs).ProduceSync(s.Context(), records...).FirstErr())
}

type times []time.Duration

func (t *times) measure(do func()) {
	began := time.Now()
	do()
	*t = append(*t, time.Since(began))
}

// report gives the median, in milliseconds.
func (t times) report(b *testing.B, name string) float64 {
	median := slices.Sorted(slices.Values(t))[len(t)/2].Seconds() * 1000
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median, name+"-ms")
	return median
}

func forBrokerCounts(b *testing.B, run func(b *testing.B, brokers int)) {
	for _, brokers := range []int{1, 3} {
		b.Run(fmt.Sprint("brokers=", brokers), func(b *testing.B) { run(b, brokers) })
	}
}

// The two sides take turns, so that both meet the same machine.
func BenchmarkStartToFirstAck(b *testing.B) {
	forBrokerCounts(b, func(b *testing.B, brokers int) {
		s := &scope{B: b}
		var klamm, peer times
		for b.Loop() {
			klamm.measure(func() {
				s.write(servertest.Start(s, servertest.Brokers(brokers), servertest.Topic("t", 1)).Addrs(), "t")
			})
			s.end()
			peer.measure(func() {
				cluster, err := kfake.NewCluster(kfake.NumBrokers(brokers), kfake.SeedTopics(1, "t"))
				s.check(err)
				s.Cleanup(cluster.Close)
				s.write(cluster.ListenAddrs(), "t")
			})
			s.end()
		}
		b.ReportMetric(klamm.report(b, "klamm")/peer.report(b, "kfake"), "klamm/kfake")
	})
}

// Each side begins with a cluster that a test has written to, in one topic or in all
// of them, and ends with 100 empty topics. Starting afresh is the stop of the used
// cluster, and then the start of a new one and one CreateTopics request.
func BenchmarkResetOf100Topics(b *testing.B) {
	for _, written := range []int{1, 100} {
		b.Run(fmt.Sprint("written=", written), func(b *testing.B) {
			forBrokerCounts(b, func(b *testing.B, brokers int) { resetOrStartAfresh(b, brokers, written) })
		})
	}
}

func resetOrStartAfresh(b *testing.B, brokers, written int) {
	var topics []string
	options := []servertest.Option{servertest.Brokers(brokers)}
	for i := range 100 {
		topics = append(topics, fmt.Sprint("topic", i))
		options = append(options, servertest.Topic(topics[i], 1))
	}
	whole, s := &scope{B: b}, &scope{B: b}
	defer whole.end()
	kept := servertest.Start(whole, options...)
	var reset, start, stop times
	for b.Loop() {
		s.write(kept.Addrs(), topics[:written]...)
		s.end()
		reset.measure(kept.Reset)
		kept.Reset() // It waits until the last one's logs are removed, which would slow the other side.

		var addrs []string
		start.measure(func() {
			addrs = servertest.Start(s, servertest.Brokers(brokers)).Addrs()
			created, err := kadm.NewClient(s.connect(addrs)).CreateTopics(b.Context(), 1, -1, nil, topics...)
			s.check(errors.Join(err, created.Error()))
		})
		s.write(addrs, topics[:written]...)
		stop.measure(s.end)
	}
	b.ReportMetric(reset.report(b, "reset")/(stop.report(b, "stop")+start.report(b, "start")), "reset/afresh")
}
