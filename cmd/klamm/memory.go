package main

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

// followMemoryCap tells the runtime, and through it the broker's budgets, of a cap on the
// process. A quarter is left for what the runtime does not count, such as socket buffers.
func followMemoryCap() {
	if limit := memoryCap(os.DirFS("/")); limit < math.MaxInt64 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 4 * 3)
	}
}

// memoryCap returns the lowest of Linux's caps, or math.MaxInt64: that on the data segment,
// and those of the process's control group and its parents.
func memoryCap(root fs.FS) int64 {
	const none = 1 << 60 // version 1 of control groups writes a huge number
	read := func(name string) string {
		data, _ := fs.ReadFile(root, name)
		return string(data)
	}
	lowest := int64(math.MaxInt64)
	consider := func(text string, usableEighths int64) {
		number, _, _ := strings.Cut(strings.TrimSpace(text), " ")
		if n, err := strconv.ParseInt(number, 10, 64); err == nil && n > 0 && n < none {
			lowest = min(lowest, n/8*usableEighths)
		}
	}
	_, dataLimit, _ := strings.Cut(read("proc/self/limits"), "Max data size")
	consider(dataLimit, 5) // it also counts memory that was given back, and unused stacks
	for line := range strings.Lines(read("proc/self/cgroup")) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(line, ":")
		file := map[string]string{"": "memory.max", "memory": "memory.limit_in_bytes"}[controller]
		// A container sees its own group as the root, whatever the path says.
		for group = path.Join("/", group); file != ""; group = path.Dir(group) {
			if consider(read(path.Join("sys/fs/cgroup", controller, group, file)), 8); group == "/" {
				break
			}
		}
	}
	return lowest
}
