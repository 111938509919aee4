package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// process is one run of a node.
type process struct {
	*os.Process
	done chan struct{}
	// These are set before done is closed.
	state *os.ProcessState
	err   error
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (n *Node) current() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// forget records that the end of p was asked for, or has been reported.
func (n *Node) forget(p *process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == p {
		n.process = nil
	}
}

// Launch starts the node's process, without waiting for it to serve.
func (n *Node) Launch() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process.running() {
		return fmt.Errorf("%s is already running", n)
	}
	log, err := os.OpenFile(n.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	entry := "serve"
	if n.cluster.Kind == Kafka {
		entry = "kafka.Kafka"
	}
	cmd := n.command(context.Background(), n.cluster.config.Launcher, entry, n.PropertiesFile)
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := StartChild(cmd)
	if err != nil {
		return errors.Join(fmt.Errorf("launching %s: %w", n, err), log.Close())
	}
	p := &process{Process: cmd.Process, done: make(chan struct{})}
	go func() {
		p.err = <-exited
		p.state = cmd.ProcessState
		close(p.done)
	}()
	n.process = p
	return log.Close()
}

// Start is Launch and WaitReady. The context bounds the wait, not the life of the process.
func (n *Node) Start(ctx context.Context) error {
	if err := n.Launch(); err != nil {
		return err
	}
	return n.WaitReady(ctx)
}

// Restart is Stop and Start.
func (n *Node) Restart(ctx context.Context) error {
	if err := n.Stop(ctx); err != nil {
		return err
	}
	return n.Start(ctx)
}

// Stop sends SIGTERM and waits for a clean exit. If the context ends first, it kills the node and fails.
// Like Kill, it does nothing to a stopped node, and reports one that had exited by itself.
func (n *Node) Stop(ctx context.Context) error {
	p, err := n.signalEnd(syscall.SIGTERM)
	if p == nil {
		return err
	}
	select {
	case <-p.done:
	case <-ctx.Done():
		return errors.Join(fmt.Errorf("%s did not stop: %w\n%s", n, ctx.Err(), n.LogTail()), n.Kill())
	}
	n.forget(p)
	const javaAfterSIGTERM = 128 + int(syscall.SIGTERM)
	if p.err == nil || n.cluster.Kind == Kafka && p.state.ExitCode() == javaAfterSIGTERM {
		return nil
	}
	return n.exitError(p)
}

// Kill sends SIGKILL and waits until the process is gone.
func (n *Node) Kill() error {
	p, err := n.signalEnd(syscall.SIGKILL)
	if p == nil {
		return err
	}
	<-p.done
	n.forget(p)
	return nil
}

// signalEnd returns the process that it signalled, or nil if none was running.
func (n *Node) signalEnd(signal os.Signal) (*process, error) {
	p := n.current()
	if p == nil {
		return nil, nil
	}
	switch err := p.Signal(signal); {
	case errors.Is(err, os.ErrProcessDone):
		<-p.done
		n.forget(p)
		return nil, n.exitError(p)
	case err != nil:
		return nil, fmt.Errorf("signalling %s: %w", n, err)
	}
	return p, nil
}

func (n *Node) exitError(p *process) error {
	return fmt.Errorf("%s ended unexpectedly: %s\n%s", n, p.state, n.LogTail())
}

// Signal sends any signal to the node, such as SIGSTOP or SIGCONT.
// After SIGSTOP, on Linux, it returns once the node is frozen.
func (n *Node) Signal(signal os.Signal) error {
	p := n.current()
	if p == nil {
		return fmt.Errorf("%s is not running", n)
	}
	if err := p.Signal(signal); err != nil {
		return err
	}
	return awaitEffect(p.Process, signal)
}

// Running reports whether the node has a process, frozen or not.
func (n *Node) Running() bool { return n.current().running() }

// PID returns the id of the node's process, or 0 if it has none.
func (n *Node) PID() int {
	if p := n.current(); p.running() {
		return p.Pid
	}
	return 0
}
