//go:build linux

package monitoring

import (
	"net"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

func TestProcessMetricsAgreeWithTheKernel(t *testing.T) {
	t.Parallel()
	nodes, addrs := withHTTP(t, broker.Combined)
	launched := time.Now().Unix()
	node := broker.StartForTest(t, broker.Config{Kind: broker.Klamm, Nodes: nodes}).Node(1)
	process := must.Get(procfs.NewProc(node.PID()))(t)
	const idlers = 100
	for range idlers {
		conn := must.Get(new(net.Dialer).DialContext(t.Context(), "tcp", node.Addr()))(t)
		defer conn.Close()
	}
	awaitPage(t, addrs[0], "/metrics", 200, `klamm_connections{listener="PLAINTEXT",node="1"} `+strconv.Itoa(idlers)+"\n")

	before := must.Get(process.Stat())(t)
	page := wholeScrape(t, addrs[0])
	after := must.Get(process.Stat())(t)
	open, limits := must.Get(process.FileDescriptorsLen())(t), must.Get(process.Limits())(t)

	const ticks = 0.02 // what the kernel's user and system times may lose by rounding down
	for name, want := range map[string]struct{ least, most float64 }{
		"process_start_time_seconds":    {float64(launched), float64(time.Now().Unix() + 1)},
		"process_cpu_seconds_total":     {before.CPUTime(), after.CPUTime() + ticks},
		"process_resident_memory_bytes": {float64(before.ResidentMemory()) * 0.75, float64(after.ResidentMemory()) * 1.25},
		"process_open_fds":              {float64(open - idlers/10), float64(open + idlers/10)},
		"process_max_fds":               {float64(limits.OpenFiles), float64(limits.OpenFiles)},
	} {
		found := regexp.MustCompile(`(?m)^` + name + ` (.*)$`).FindStringSubmatch(page)
		if found == nil {
			t.Errorf("%s is not served", name)
		} else if got := must.Get(strconv.ParseFloat(found[1], 64))(t); got < want.least || got > want.most {
			t.Errorf("%s is %v, want %v to %v", name, got, want.least, want.most)
		}
	}
}
