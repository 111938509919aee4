package metrics

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/disk"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/tally"
)

// readCluster gives what every node knows, so that it is still told when the controller changes.
func readCluster(_ context.Context, n *node.Node, s *sheet) error {
	image := n.Control().Image()
	_, active := n.Control().Controllers()
	s.gauge("active_controller", "1 on the active controller.").set(flag(active == n.Config.ID))

	var fenced, topics, partitions, offline float64
	for _, b := range image.Brokers() {
		fenced += flag(b.Fenced)
	}
	for t := range image.Topics() {
		topics++
		for _, p := range t.Partitions {
			partitions++
			offline += flag(p.Leader == metadata.NoLeader)
		}
	}
	brokers := s.gauge("cluster_brokers", "Registered brokers, as this node sees them.", "state")
	brokers.set(float64(len(image.Brokers()))-fenced, "live")
	brokers.set(fenced, "fenced")
	s.gauge("cluster_topics", "Topics, as this node sees them.").set(topics)
	s.gauge("cluster_partitions", "Partitions, as this node sees them.").set(partitions)
	s.gauge("cluster_offline_partitions", "Partitions without a leader, as this node sees them.").set(offline)

	connections, open := s.gauge("connections", "Open connections.", "listener"), n.Connections()
	for _, socket := range n.Sockets {
		connections.set(float64(open[socket.Config.Name]), socket.Config.Name)
	}
	return nil
}

func readRequests(_ context.Context, n *node.Node, s *sheet) error {
	counters := &n.Broker().Tally
	durations := s.histogram("request_duration_seconds", "Time from a request's start to its answer, waits for records and replicas included.", "api")
	for key, latency := range counters.Latencies() {
		if histogram := cumulate(latency); histogram.GetSampleCount() > 0 {
			durations.add(&dto.Metric{Histogram: histogram}, key.Name())
		}
	}
	// Codes that have no name are counted as one.
	type labels struct{ api, name string }
	counts := map[labels]int64{}
	for e, count := range counters.Errors() {
		counts[labels{kmsg.NameForKey(e.Key), kerr.TypedErrorForCode(e.Code).Message}] += count
	}
	failures := s.counter("request_errors_total", "Error codes in answers; one answer may hold several.", "api", "error")
	for l, count := range counts {
		failures.set(float64(count), l.api, l.name)
	}
	s.counter("throttled_requests_total", "Requests after which a quota held their connection back.").set(float64(counters.Throttled.Load()))
	s.counter("throttled_seconds_total", "Time for which quotas held connections back.").set(time.Duration(counters.ThrottledNanos.Load()).Seconds())
	s.counter("produced_bytes_total", "Bytes of the batches that producers have appended.").set(float64(counters.Total.BytesIn.Load()))
	s.counter("produced_records_total", "Records that producers have appended.").set(float64(counters.Total.RecordsIn.Load()))
	s.counter("consumed_bytes_total", "Bytes of the batches sent to consumers.").set(float64(counters.Total.BytesOut.Load()))
	s.counter("replicated_bytes_total", "Bytes of the batches sent to followers.").set(float64(counters.BytesToFollowers.Load()))
	return nil
}

func cumulate(latency *tally.Latency) *dto.Histogram {
	var count uint64
	var buckets []*dto.Bucket
	for i := range latency.Buckets {
		if count += latency.Buckets[i].Load(); i < len(tally.LatencyBounds) {
			buckets = append(buckets, &dto.Bucket{UpperBound: new(tally.LatencyBounds[i].Seconds()), CumulativeCount: new(count)})
		}
	}
	return &dto.Histogram{SampleCount: &count, SampleSum: new(time.Duration(latency.Nanos.Load()).Seconds()), Bucket: buckets}
}

func readDisks(_ context.Context, n *node.Node, s *sheet) error {
	var dirs []log.DirInfo
	if n.Config.IsBroker {
		dirs = n.Broker().Store.DirsWithoutLoading()
	}
	if path := n.Config.MetadataDir; !slices.ContainsFunc(dirs, func(d log.DirInfo) bool { return d.Path == path }) {
		usage, err := disk.OS().Usage(path)
		dirs = append(dirs, log.DirInfo{Path: path, Err: err, TotalBytes: usage.TotalBytes, UsableBytes: usage.UsableBytes})
	}
	failed := s.gauge("disk_failed", "1 if a data folder has failed.", "folder")
	size := s.gauge("disk_size_bytes", "Size of a data folder's file system.", "folder")
	free := s.gauge("disk_free_bytes", "Room that is left for a data folder.", "folder")
	for _, d := range dirs {
		if failed.set(flag(d.Err != nil), d.Path); d.Err == nil {
			size.set(float64(d.TotalBytes), d.Path)
			free.set(float64(d.UsableBytes), d.Path)
		}
	}
	if !n.Config.IsBroker {
		return nil
	}
	return addLogSizes(s, dirs)
}

// addLogSizes leaves out a sum that would lack a log.
func addLogSizes(s *sheet, dirs []log.DirInfo) (err error) {
	var total int64
	byTopic, unknown := map[string]int64{}, map[string]bool{}
	for _, d := range dirs {
		for _, l := range d.Logs {
			if l.Size < 0 {
				unknown[l.Topic], err = true, errors.New("some logs have not been opened since the start")
			}
			byTopic[l.Topic] += l.Size
			total += l.Size
		}
	}
	if err == nil {
		s.gauge("log_size_bytes", "Size of all replicas on the broker.").set(float64(total))
	}
	sizes := s.gauge("topic_log_size_bytes", "Size of a topic's replicas on the broker.", "topic")
	for i, topic := range slices.Sorted(maps.Keys(byTopic)) {
		if i == maxNamed {
			return errTooMany
		}
		if !unknown[topic] {
			sizes.set(float64(byTopic[topic]), topic)
		}
	}
	return err
}
