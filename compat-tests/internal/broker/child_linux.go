package broker

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}

// awaitEffect waits after SIGSTOP until every thread has stopped. On a busy machine some run on for a while.
func awaitEffect(child *os.Process, signal os.Signal) error {
	if signal != syscall.SIGSTOP {
		return nil
	}
	return unix.Waitid(unix.P_PID, child.Pid, new(unix.Siginfo), unix.WSTOPPED|unix.WNOWAIT, nil)
}
