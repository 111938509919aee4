package metrics

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/tally"
)

func TestAPageJoinsTheNodesSeriesAndIsPackedOnlyOnRequest(t *testing.T) {
	const want = `# HELP klamm_lag Behind.
# TYPE klamm_lag gauge
klamm_lag{group="g",node="1",topic="t"} 1
klamm_lag{group="g",node="2",topic="t"} 2
# HELP klamm_sent_total Sent.
# TYPE klamm_sent_total counter
klamm_sent_total{node="1"} 7
klamm_sent_total{node="2"} 7
`
	for accepted, packed := range map[string]bool{"": false, "gzip": true, "br, GZIP": true, "gzip;q=0": false, "zstd": false} {
		var samples []sample
		for _, id := range []int32{2, 1} {
			s := newSheet(id)
			s.counter("sent_total", "Sent.").set(7)
			s.gauge("lag", "Behind.", "topic", "group").set(float64(id), "t", "g")
			samples = append(samples, s.samples...)
		}
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil)
		r.Header.Set("Accept-Encoding", accepted)
		must.OK(t, writePage(w, r, samples))
		if (w.Header().Get("Content-Encoding") == "gzip") != packed || !strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain; version=0.0.4") {
			t.Fatalf("%q got the headers %v", accepted, w.Header())
		}
		body := io.Reader(w.Body)
		if packed {
			body = must.Get(gzip.NewReader(body))(t)
		}
		if diff := cmp.Diff(want, string(must.Get(io.ReadAll(body))(t))); diff != "" {
			t.Errorf("with %q: %s", accepted, diff)
		}
	}
}

func TestBucketsAreCumulative(t *testing.T) {
	var latency tally.Latency
	latency.Buckets[0].Store(1)
	latency.Buckets[2].Store(2)
	latency.Buckets[len(tally.LatencyBounds)].Store(4)
	latency.Nanos.Store(int64(1500 * time.Millisecond))
	s := new(sheet)
	s.histogram("wait", "").add(&dto.Metric{Histogram: cumulate(&latency)})
	var page strings.Builder
	must.OK(t, writeText(&page, s.samples))
	for _, want := range []string{
		`_bucket{le="0.0001"} 1`, `_bucket{le="0.00025"} 1`, `_bucket{le="0.0005"} 3`, `_bucket{le="30"} 3`, `_bucket{le="+Inf"} 7`, "_sum 1.5", "_count 7",
	} {
		if !strings.Contains(page.String(), "\nwait"+want+"\n") {
			t.Errorf("no wait%s in:\n%s", want, &page)
		}
	}
}
