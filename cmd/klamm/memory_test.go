package main

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestTheLowestMemoryCapIsFound(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		math.MaxInt64: {
			"proc/self/limits": "Max data size             unlimited            unlimited            bytes\nMax stack size  8388608",
			"proc/self/cgroup": "4:memory:/\n0::/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		},
		50:  {"proc/self/limits": "Max data size             80                   200                  bytes\n"},
		200: {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "200\n"},
		320: {"proc/self/cgroup": "5:cpu:/\n4:memory:/docker/1\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "320\n"},
	} {
		root := fstest.MapFS{}
		for name, content := range files {
			root[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if got := memoryCap(root); got != want {
			t.Errorf("%v: got %d, want %d", files, got, want)
		}
	}
}
