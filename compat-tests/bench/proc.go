//go:build linux

package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const mib = 1 << 20

// cpuTime returns the user and system time of all threads of a process.
func cpuTime(pid int) (time.Duration, error) {
	const scheduled = 2 // with the pid, names the clock that clock_getcpuclockid(3) returns
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|scheduled), &used)
	return time.Duration(used.Nano()), err
}

// residentMiB returns a process's resident memory now and at its peak.
func residentMiB(pid int) (now, peak float64, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmRSS) / mib, float64(status.VmHWM) / mib, err
}

func describeHardware() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return "", err
	}
	var system unix.Utsname
	err = unix.Uname(&system)
	return fmt.Sprintf("%d cores of %s, %.0f GiB, Linux %s on %s, %s", runtime.NumCPU(), cpus[0].ModelName,
		float64(*memory.MemTotal)/mib, unix.ByteSliceToString(system.Release[:]), runtime.GOARCH, runtime.Version()), err
}
