package ecosystem

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

const tailLines = 60

// A program runs until it is killed or the test ends. If it ends by itself, the test fails.
type program struct {
	t       *testing.T
	logFile string
	kill    func()
}

func startProgram(t *testing.T, name string, line ...string) *program {
	dir := t.TempDir()
	log, err := os.Create(filepath.Join(dir, "output.log"))
	must.OK(t, err)
	defer log.Close()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	p := &program{t: t, logFile: log.Name(), kill: func() {
		cancel()
		running.Wait()
	}}
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			lines := slices.Collect(strings.Lines(p.output()))
			t.Logf("--- last output of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-tailLines):], ""))
		}
	})
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	exited, err := broker.StartChild(cmd)
	must.OK(t, err)
	running.Go(func() {
		if err := <-exited; ctx.Err() == nil {
			t.Errorf("%s ended with: %v", name, err)
		}
	})
	return p
}

func (p *program) output() string {
	text, err := os.ReadFile(p.logFile)
	must.OK(p.t, err)
	return string(text)
}

// java returns the command line of a small JVM that logs only warnings.
func java(t *testing.T, classpath string, args ...string) []string {
	return slices.Concat([]string{"java"}, broker.QuickJVM(), []string{
		"-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.io.tmpdir=" + t.TempDir(), "-cp", classpath,
	}, args)
}

func connectJars(t *testing.T) string {
	jars, err := broker.ConnectClasspath(t.Context())
	must.OK(t, err)
	return jars
}

// save writes a file into a new folder, and returns its path.
func save(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
