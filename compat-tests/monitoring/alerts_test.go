package monitoring

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

// story gives a series for half an hour of health, and then for half an hour of trouble.
type story struct{ series, well, ill string }

func steady(series string, well, ill float64) story {
	return story{series, fmt.Sprintf("%v+0x29", well), fmt.Sprintf("%v+0x30", ill)}
}

func TestEachAlertFiresInTroubleAndOnlyThen(t *testing.T) {
	t.Parallel()
	const (
		job    = `{job="klamm"}`
		bucket = `klamm_request_duration_seconds_bucket{job="klamm",api="Produce",le="%s"}`
	)
	stories := map[string][]story{
		"KlammDown":               {steady("up"+job, 1, 0)},
		"KlammNotReady":           {steady("klamm_ready"+job, 1, 0)},
		"KlammNoActiveController": {steady(`klamm_active_controller{node="1"}`, 1, 0), steady(`klamm_active_controller{node="2"}`, 0, 0)},
		"KlammOfflinePartitions":  {steady("klamm_cluster_offline_partitions"+job, 0, 1)},
		"KlammUnderMinISR":        {steady("klamm_under_min_isr_partitions"+job, 0, 1)},
		"KlammUnderReplicated":    {steady("klamm_under_replicated_partitions"+job, 0, 1)},
		"KlammDiskFailed":         {steady("klamm_disk_failed"+job, 0, 1)},
		"KlammDiskAlmostFull":     {steady("klamm_disk_free_bytes"+job, 11, 9), steady("klamm_disk_size_bytes"+job, 100, 100)},
		"KlammGroupLagGrowing":    {{`klamm_group_lag_records{group="g",topic="t"}`, "90000-1000x29", "61000+1000x30"}},
		"KlammLongTransaction":    {steady("klamm_oldest_transaction_seconds"+job, 60, 700)},
		"KlammFewFileDescriptors": {steady("process_open_fds"+job, 70, 90), steady("process_max_fds"+job, 100, 100)},
		"KlammMetricsMissing":     {steady("klamm_scrape_incomplete"+job, 0, 1)},
		"KlammSlowProduce": {
			{fmt.Sprintf(bucket, "1"), "0+100x29", "2950+50x30"},
			{fmt.Sprintf(bucket, "2.5"), "0+100x29", "3000+100x30"},
			{fmt.Sprintf(bucket, "+Inf"), "0+100x29", "3000+100x30"},
		},
	}
	rules := shipped(t, "alerts.yml")
	text, err := os.ReadFile(rules)
	must.OK(t, err)
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(string(text), -1)
	if len(alerts) != len(stories) {
		t.Fatalf("%d alerts and %d stories", len(alerts), len(stories))
	}
	var tests []map[string]any
	for _, alert := range alerts {
		var input []map[string]string
		for _, s := range stories[alert[1]] {
			input = append(input, map[string]string{"series": s.series, "values": s.well + " " + s.ill})
		}
		tests = append(tests, map[string]any{"interval": "1m", "input_series": input, "promql_expr_test": []map[string]any{
			{"expr": "ALERTS", "eval_time": "29m"},
			{
				"expr": `count by (alertname) (ALERTS{alertstate="firing"})`, "eval_time": "59m",
				"exp_samples": []map[string]any{{"labels": fmt.Sprintf("{alertname=%q}", alert[1]), "value": 1}},
			},
		}})
	}
	promtool(t, "", "check", "rules", rules)
	promtool(t, "", "test", "rules", writeYAML(t, map[string]any{"rule_files": []string{rules}, "tests": tests}))
}
