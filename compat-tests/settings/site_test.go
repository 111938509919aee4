package settings

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const patience = time.Minute

// klammBinary builds once, as even a build with nothing to do takes longer than a test.
var klammBinary = sync.OnceValues(func() (string, error) { return broker.KlammBinary(context.Background()) })

func sample(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	must.OK(t, err)
	return string(text)
}

// A site is where the nodes of one sample run. Its context ends when one of them does.
type site struct {
	t      *testing.T
	binary string
	ctx    context.Context
	cancel context.CancelCauseFunc
	values map[string]string // for each ${name} but ${dir}
	nodes  []*node
}

type node struct {
	dir   string
	ended chan struct{}
	err   error // set before ended is closed
}

func newSite(t *testing.T) *site {
	t.Parallel()
	binary, err := klammBinary() // before the clock starts, as a first build may take minutes
	must.OK(t, err)
	s := &site{t: t, binary: binary, values: map[string]string{}}
	s.ctx, s.cancel = context.WithCancelCause(expect.Within(t, patience))
	return s
}

// fill replaces each ${name}, and reserves a port for a new one.
func (s *site) fill(text, dir string) string {
	return os.Expand(text, func(name string) string {
		if name == "dir" {
			return dir
		}
		if s.values[name] == "" {
			_, port, err := net.SplitHostPort(broker.FreeAddr(s.t))
			must.OK(s.t, err)
			s.values[name] = port
		}
		return s.values[name]
	})
}

// startFile starts a node from a properties file, which save has written in its own way.
func (s *site) startFile(text string, save func(string) string) *node {
	dir := s.t.TempDir()
	path := filepath.Join(dir, "réglages du serveur.properties")
	must.OK(s.t, os.WriteFile(path, []byte(save(s.fill(text, dir))), 0o600))
	return s.start(dir, nil, path)
}

// startCompose starts each node of a .env sample.
func (s *site) startCompose(text string, flags ...string) {
	sections := regexp.MustCompile(`(?m)^\[.*\]$`).Split(text, -1)
	for _, own := range sections[1:] {
		dir := s.t.TempDir()
		environ := strings.FieldsFunc(s.fill(sections[0]+own, dir), func(r rune) bool { return r == '\n' })
		s.start(dir, environ, strings.Fields(s.fill(strings.Join(flags, " "), dir))...)
	}
}

func (s *site) start(dir string, environ []string, args ...string) *node {
	log, err := os.Create(filepath.Join(dir, "output.log"))
	must.OK(s.t, err)
	defer log.Close()
	cmd := exec.CommandContext(s.t.Context(), s.binary, slices.Concat([]string{"serve", "--http", "off"}, args)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = append([]string{}, environ...) // Not nil, which would be this process's.
	exited, err := broker.StartChild(cmd)
	must.OK(s.t, err)

	n := &node{dir: dir, ended: make(chan struct{})}
	s.nodes = append(s.nodes, n)
	go func() {
		n.err = <-exited
		s.cancel(errors.Join(errors.New("a node ended"), n.err))
		close(n.ended)
	}()
	s.t.Cleanup(func() {
		if <-n.ended; s.t.Failed() {
			s.t.Logf("a node printed:\n%s", n.output(s.t))
		}
	})
	return n
}

func (n *node) output(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(n.dir, "output.log"))
	must.OK(t, err)
	return string(text)
}

// clientAddrs returns where the brokers are to be advertised: on localhost, at ${client1} and so on.
func (s *site) clientAddrs() []string {
	var addrs []string
	for i := 1; s.values[fmt.Sprint("client", i)] != ""; i++ {
		addrs = append(addrs, "localhost:"+s.values[fmt.Sprint("client", i)])
	}
	slices.Sort(addrs)
	return addrs
}

func (s *site) eventually(check func() error) {
	s.t.Helper()
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		err := check()
		if err == nil {
			return
		}
		if s.ctx.Err() != nil {
			s.t.Fatalf("%v: %v", context.Cause(s.ctx), err)
		}
	}
}
