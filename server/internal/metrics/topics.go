package metrics

import (
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/tally"
	"github.com/klamm-broker/klamm/server/internal/web"
)

// census counts partitions on one broker. Each is judged by its leader alone, so
// that a sum over the brokers counts it once.
type census struct{ replicas, led, underReplicated, underMinISR int }

// add returns the topic's replicas on the broker, and the smallest ISR of those that it leads.
func (c *census) add(t *metadata.Topic, broker int32, settings *config.Broker) (replicas, smallestISR int) {
	smallestISR, minISR := math.MaxInt, 0
	for _, p := range t.Partitions {
		if slices.Contains(p.Replicas, broker) {
			replicas++
		}
		if p.Leader != broker {
			continue
		}
		c.led++
		if smallestISR = min(smallestISR, len(p.ISR)); len(p.ISR) == len(p.Replicas) {
			continue
		}
		if len(p.ISR) < len(p.Replicas)-len(p.Adding) {
			c.underReplicated++
		}
		if minISR == 0 {
			minISR = settings.Topic(t.Configs).MinInsyncReplicas
		}
		if len(p.ISR) < minISR {
			c.underMinISR++
		}
	}
	c.replicas += replicas
	return replicas, smallestISR
}

func readTopics(_ context.Context, n *node.Node, s *sheet) (err error) {
	b := n.Broker()
	view := b.Views.View()
	bytesIn := s.counter("topic_produced_bytes_total", "Bytes of the batches that producers have appended to a topic.", "topic")
	recordsIn := s.counter("topic_produced_records_total", "Records that producers have appended to a topic.", "topic")
	bytesOut := s.counter("topic_consumed_bytes_total", "Bytes of a topic's batches sent to consumers.", "topic")
	isr := s.gauge("topic_in_sync_replicas", "The smallest ISR among a topic's partitions that the broker leads.", "topic")
	var all census
	var shown int
	for t := range view.Image.Topics() {
		replicas, smallestISR := all.add(t, n.Config.ID, view.Settings)
		counted := b.Tally.Topic(t.ID)
		if replicas == 0 || counted == nil {
			continue
		}
		if shown++; shown > maxNamed {
			err = errTooMany
			continue
		}
		bytesIn.set(float64(counted.BytesIn.Load()), t.Name)
		recordsIn.set(float64(counted.RecordsIn.Load()), t.Name)
		bytesOut.set(float64(counted.BytesOut.Load()), t.Name)
		if smallestISR != math.MaxInt {
			isr.set(float64(smallestISR), t.Name)
		}
	}
	s.gauge("replicas", "Replicas on the broker.").set(float64(all.replicas))
	s.gauge("led_partitions", "Partitions that the broker leads.").set(float64(all.led))
	s.gauge("under_replicated_partitions", "Led partitions with a replica that is not in sync.").set(float64(all.underReplicated))
	s.gauge("under_min_isr_partitions", "Led partitions with too small an ISR for acks=all.").set(float64(all.underMinISR))
	return err
}

type traffic struct {
	BytesIn   int64 `json:"bytes_in"`
	RecordsIn int64 `json:"records_in"`
	BytesOut  int64 `json:"bytes_out"`
}

func (t traffic) plus(more traffic) traffic {
	return traffic{t.BytesIn + more.BytesIn, t.RecordsIn + more.RecordsIn, t.BytesOut + more.BytesOut}
}

func trafficOf(counted *tally.Traffic) traffic {
	if counted == nil {
		return traffic{}
	}
	return traffic{counted.BytesIn.Load(), counted.RecordsIn.Load(), counted.BytesOut.Load()}
}

// serveTraffic sums the brokers of this process, for the topics that have had any.
func (e *exporter) serveTraffic(w http.ResponseWriter, _ *http.Request, c *web.Caller) error {
	answer := struct {
		Time    int64              `json:"time_ms"`
		Brokers []int32            `json:"brokers"`
		Total   traffic            `json:"total"`
		Topics  map[string]traffic `json:"topics"`
	}{Time: time.Now().UnixMilli(), Brokers: []int32{}, Topics: map[string]traffic{}}
	for _, n := range e.brokers() {
		answer.Brokers = append(answer.Brokers, n.Config.ID)
		for t := range n.Broker().Views.View().Image.Topics() {
			if more := trafficOf(n.Broker().Tally.Topic(t.ID)); more != (traffic{}) && c.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, t.Name) {
				answer.Topics[t.Name], answer.Total = answer.Topics[t.Name].plus(more), answer.Total.plus(more)
			}
		}
	}
	return web.WriteJSON(w, http.StatusOK, answer)
}
