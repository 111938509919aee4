package broker

import (
	"os/exec"
	"runtime"
)

// StartChild starts cmd so that, on Linux, it is killed when this process dies.
// The channel delivers the result of cmd.Wait, which the caller must not call.
func StartChild(cmd *exec.Cmd) (<-chan error, error) {
	dieWithParent(cmd)
	started, exited := make(chan error, 1), make(chan error, 1)
	go func() {
		// The signal comes when the forking thread ends, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			exited <- cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return exited, nil
}
