package console

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// BenchmarkTopicsPage has 1,000 topics of 3 partitions. Each time is in
// milliseconds, and all but the answer's include the layout of the page.
func BenchmarkTopicsPage(bench *testing.B) {
	s := serve(bench, "1")
	var names []string
	var records []*kgo.Record
	for i := range 1000 {
		names = append(names, fmt.Sprintf("topic-%03d", i))
		records = append(records, &kgo.Record{Topic: names[i], Value: make([]byte, i)})
	}
	s.createTopics(3, names...)
	s.produce(s.client(), records...)
	b := openTab(bench, s.URL)
	b.load("topics")
	b.see("tr", "topic-000")
	totals := map[string]float64{}
	for bench.Loop() {
		b.visit("quotas")
		b.see("main", "No quotas")
		times, err := call[map[string]float64](b, `async () => {
			const timed = async (act) => {
				const began = performance.now();
				await act();
				document.body.getBoundingClientRect();
				return performance.now() - began;
			};
			const type = (value) => Object.assign(document.querySelector("[name=filter]"), { value }).dispatchEvent(new Event("input"));
			return {
				answer: await timed(async () => (await fetch("api/console/topics")).text()),
				open: await timed(() => new Promise((done) => {
					new MutationObserver((_, observer) => document.querySelector("tbody a") && done(observer.disconnect())).observe(document.body, { childList: true, subtree: true });
					location.hash = "#/topics";
				})),
				filter: await timed(() => type("topic-7")),
				sort: (type(""), await timed(() => [...document.querySelectorAll("th button")].at(-1).click())),
			};
		}`)
		check(bench, err)
		for name, time := range times {
			totals[name] += time
		}
	}
	for name, total := range totals {
		bench.ReportMetric(total/float64(bench.N), name+"-ms")
	}
}
