//go:build unix

package metrics

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klamm-broker/klamm/internal/disk"
)

func cpuTime() (time.Duration, error) {
	var usage unix.Rusage
	err := unix.Getrusage(unix.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), err
}

func addResources(s *sheet) {
	s.gauge("process_max_fds", "File descriptors that the process may have open.").set(float64(disk.MaxOpenFiles()))
	if open, err := openDescriptors(); err == nil {
		s.gauge("process_open_fds", "Open file descriptors.").set(float64(open))
	}
	if resident, err := residentBytes(); err == nil {
		s.gauge("process_resident_memory_bytes", "The resident set, with the mapped pages of the binary.").set(float64(resident))
	}
}

func openDescriptors() (int, error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	return len(names) - 1, err // dir is among them
}

// residentBytes works on Linux alone.
func residentBytes() (int64, error) {
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var mappedPages, residentPages int64
	_, err = fmt.Sscan(string(text), &mappedPages, &residentPages)
	return residentPages * int64(os.Getpagesize()), err
}
