// Package examples runs the example tests in its folders python and node. The one in
// golang is a package of its own.
package examples

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const patience = 5 * time.Minute

func TestPytest(t *testing.T) {
	t.Parallel()
	python, err := broker.Python(t.Context())
	must.OK(t, err)
	run(t, "1 passed", python, "-B", "-E", "-m", "pytest", "-p", "no:cacheprovider", "python")
}

func TestNode(t *testing.T) {
	t.Parallel()
	modules, err := broker.NodeModules(t.Context())
	must.OK(t, err)
	run(t, "# pass 1", "env", "NODE_PATH="+modules, "node", "--test", "--test-reporter=tap", "node/billing.test.cjs")
}

// run gives a test runner the broker on its PATH. A runner that finds no test may
// succeed, so its summary is checked too.
func run(t *testing.T, summary string, line ...string) {
	binary, err := broker.KlammBinary(t.Context())
	must.OK(t, err)
	bin := t.TempDir()
	must.OK(t, os.Symlink(binary, filepath.Join(bin, "klamm")))

	var output bytes.Buffer
	cmd := exec.CommandContext(expect.Within(t, patience), line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "TMPDIR="+t.TempDir())
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	// A runner that hangs must take its broker with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	exited, err := broker.StartChild(cmd)
	must.OK(t, err)
	if err := <-exited; err != nil || !bytes.Contains(output.Bytes(), []byte(summary)) {
		t.Fatalf("%s: %v\n%s", cmd, err, &output)
	}
}
