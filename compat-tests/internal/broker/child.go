package broker

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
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

// RunChild is StartChild, and waits for the end.
func RunChild(cmd *exec.Cmd) error {
	exited, err := StartChild(cmd)
	if err != nil {
		return err
	}
	return <-exited
}

// output runs cmd and returns what it printed; a failure quotes both of its streams.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := RunChild(cmd); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), nil
}
