package metrics

import (
	"runtime"
	"runtime/metrics"
	"time"
)

var started = time.Now()

// readProcess uses the names that Prometheus's clients have made usual, so that others' dashboards and alerts find them.
func readProcess() []sample {
	s := new(sheet)
	s.gauge("process_start_time_seconds", "When the process started, in Unix time.").set(float64(started.UnixMilli()) / 1000)
	if spent, err := cpuTime(); err == nil {
		s.counter("process_cpu_seconds_total", "CPU time of the process, the kernel's share included.").set(spent.Seconds())
	}
	addResources(s)

	s.gauge("go_goroutines", "Goroutines, without the runtime's own.").set(float64(runtime.NumGoroutine()))
	for key, f := range map[string]*family{
		"/memory/classes/total:bytes":        s.gauge("go_memstats_sys_bytes", "Memory that the runtime has mapped."),
		"/memory/classes/heap/objects:bytes": s.gauge("go_memstats_heap_alloc_bytes", "Size of the heap's objects, garbage included."),
		"/gc/heap/goal:bytes":                s.gauge("go_memstats_next_gc_bytes", "Size of the heap by which the next collection is to end."),
		"/gc/gomemlimit:bytes":               s.gauge("go_gc_gomemlimit_bytes", "The runtime's memory limit."),
		"/gc/heap/allocs:bytes":              s.counter("go_memstats_alloc_bytes_total", "Bytes allocated on the heap."),
	} {
		read := []metrics.Sample{{Name: key}}
		if metrics.Read(read); read[0].Value.Kind() == metrics.KindUint64 { // A later Go may drop a key.
			f.set(float64(read[0].Value.Uint64()))
		}
	}
	return s.samples
}
