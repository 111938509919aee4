package metrics

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxNamed bounds a node's series of each metric that names a topic or a group.
	maxNamed      = 10_000
	maxLabelBytes = 256
)

var errTooMany = fmt.Errorf("a metric would have more than %d series", maxNamed)

// sample is a series, with the names that its reader must be allowed to describe.
type sample struct {
	prometheus.Metric
	topic, group *string
}

// visible is a collector of what one scraper may see.
type visible struct {
	samples []sample
	sees    sight
}

// Describe names nothing, which leaves the series free to come and go.
func (visible) Describe(chan<- *prometheus.Desc) {}

func (v visible) Collect(to chan<- prometheus.Metric) {
	allows := func(resource kmsg.ACLResourceType, name *string) bool {
		return name == nil || v.sees != nil && v.sees(resource, *name)
	}
	for _, s := range v.samples {
		if allows(kmsg.ACLResourceTypeTopic, s.topic) && allows(kmsg.ACLResourceTypeGroup, s.group) {
			to <- s.Metric
		}
	}
}

// sheet gathers series of one node.
type sheet struct {
	node    prometheus.Labels
	samples []sample
}

func newSheet(nodeID int32) *sheet {
	return &sheet{node: prometheus.Labels{"node": strconv.Itoa(int(nodeID))}}
}

// family adds series of one metric to a sheet.
type family struct {
	sheet  *sheet
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	labels []string
}

func (s *sheet) describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("klamm_"+name, help, labels, s.node)
}

func (s *sheet) gauge(name, help string, labels ...string) family {
	return family{s, s.describe(name, help, labels...), prometheus.GaugeValue, labels}
}

func (s *sheet) counter(name, help string, labels ...string) family {
	return family{s, s.describe(name, help, labels...), prometheus.CounterValue, labels}
}

// set takes a value for each label, in any encoding and of any length.
func (f family) set(value float64, labels ...string) {
	var s sample
	texts := make([]string, len(labels))
	for i, label := range labels {
		texts[i] = labelText(label)
		switch f.labels[i] {
		case "topic":
			s.topic = &label
		case "group":
			s.group = &label
		}
	}
	s.Metric = prometheus.MustNewConstMetric(f.desc, f.kind, value, texts...)
	f.sheet.samples = append(f.sheet.samples, s)
}

// labelText makes a name short and UTF-8. Different names stay different, since
// one that is changed ends in a mark and its hash.
func labelText(name string) string {
	const mark = "…"
	if len(name) <= maxLabelBytes && utf8.ValidString(name) && !strings.Contains(name, mark) {
		return name
	}
	hash := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s%s%x", strings.ToValidUTF8(name[:min(len(name), maxLabelBytes)], "?"), mark, hash[:12])
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
