package console

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
)

// cpu returns the milliseconds that the page's main thread has spent on tasks.
func (b *tab) cpu() float64 {
	result, err := chromedp.Call(b.ctx, performance.GetMetrics, cdp.Empty{})
	must.OK(b.tb, err)
	return 1000 * result.Metrics[slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
}

// cpu returns the milliseconds that the broker has used.
func (s *site) cpu() float64 {
	process, err := procfs.NewProc(s.pid)
	must.OK(s.tb, err)
	stat, err := process.Stat()
	must.OK(s.tb, err)
	return 1000 * stat.CPUTime()
}

// BenchmarkTopicsPage has 1,000 topics of 3 partitions. It reports CPU time,
// which depends little on what else the machine does. Each step ends with a frame.
func BenchmarkTopicsPage(bench *testing.B) {
	s := serve(bench, "1")
	var names []string
	var records []*kgo.Record
	for i := range 1000 {
		names = append(names, fmt.Sprintf("topic-%03d", i))
		records = append(records, &kgo.Record{Topic: names[i], Value: make([]byte, i)})
	}
	s.createTopics(3, names...)
	s.produce(s.client(kgo.ProducerBatchCompression(kgo.NoCompression())), records...)
	b := openTab(bench, s.URL)
	b.load("topics")
	b.see("tr", "topic-000")
	_, err := chromedp.Call(b.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
	must.OK(bench, err)

	const filter = `Object.assign(document.querySelector("[name=filter]"), { value: %q }).dispatchEvent(new Event("input"))`
	steps := [][2]string{
		{"open", `await new Promise((done) => {
			new MutationObserver((_, observer) => document.querySelector("tbody a") && done(observer.disconnect())).observe(document.body, { childList: true, subtree: true });
			location.hash = "#/topics";
		})`},
		{"filter", fmt.Sprintf(filter, "topic-7")},
		{"unfilter", fmt.Sprintf(filter, "")},
		{"sort", `[...document.querySelectorAll("th button")].at(-1).click()`},
	}
	totals := map[string]float64{"broker": -s.cpu()}
	for bench.Loop() {
		b.visit("nowhere")
		for _, step := range steps {
			before := b.cpu()
			_, err := call[bool](b, `async () => { `+step[1]+`; return new Promise((done) => requestAnimationFrame(() => setTimeout(done, 0, true))); }`)
			must.OK(bench, err)
			totals[step[0]] += b.cpu() - before
		}
	}
	totals["broker"] += s.cpu()
	for name, total := range totals {
		bench.ReportMetric(total/float64(bench.N), name+"-cpu-ms")
	}
}
