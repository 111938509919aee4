package metrics

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"

	"github.com/klamm-broker/klamm/internal/order"
)

const (
	// maxNamed bounds a node's series of each metric that names a topic or a group.
	maxNamed      = 10_000
	maxLabelBytes = 256
)

var errTooMany = fmt.Errorf("a metric would have more than %d series", maxNamed)

// sample is a series, with the names that its reader must be allowed to describe.
type sample struct {
	family       *family
	metric       *dto.Metric
	topic, group *string
}

// sheet gathers series of one node, or of the process.
type sheet struct {
	prefix  string
	labels  []*dto.LabelPair // of every series
	samples []sample
}

func newSheet(nodeID int32) *sheet {
	return &sheet{prefix: "klamm_", labels: []*dto.LabelPair{{Name: new("node"), Value: new(strconv.Itoa(int(nodeID)))}}}
}

// family adds series of one metric to a sheet.
type family struct {
	sheet      *sheet
	kind       dto.MetricType
	name, help string
	labels     []string
}

func (s *sheet) gauge(name, help string, labels ...string) *family {
	return &family{s, dto.MetricType_GAUGE, s.prefix + name, help, labels}
}

func (s *sheet) counter(name, help string, labels ...string) *family {
	return &family{s, dto.MetricType_COUNTER, s.prefix + name, help, labels}
}

func (s *sheet) histogram(name, help string, labels ...string) *family {
	return &family{s, dto.MetricType_HISTOGRAM, s.prefix + name, help, labels}
}

// set adds a series of a gauge or a counter.
func (f *family) set(value float64, labels ...string) {
	if f.kind == dto.MetricType_COUNTER {
		f.add(&dto.Metric{Counter: &dto.Counter{Value: &value}}, labels...)
	} else {
		f.add(&dto.Metric{Gauge: &dto.Gauge{Value: &value}}, labels...)
	}
}

// add takes a value for each label, in any encoding and of any length.
func (f *family) add(metric *dto.Metric, labels ...string) {
	s := sample{family: f, metric: metric}
	metric.Label = slices.Clone(f.sheet.labels)
	for i, label := range labels {
		metric.Label = append(metric.Label, &dto.LabelPair{Name: &f.labels[i], Value: new(labelText(label))})
		switch f.labels[i] {
		case "topic":
			s.topic = &label
		case "group":
			s.group = &label
		}
	}
	order.Sort(metric.Label, func(a, b *dto.LabelPair) int { return strings.Compare(a.GetName(), b.GetName()) })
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
