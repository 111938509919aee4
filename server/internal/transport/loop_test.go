//go:build linux || darwin

package transport

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/panjf2000/gnet/v2/pkg/logging"
)

type hostLogger struct {
	silentLogger
	lines atomic.Int32
}

func (l *hostLogger) Infof(string, ...any) { l.lines.Add(1) }

// It is not parallel, since the logger is global.
func TestAProgramKeepsItsGnetLogger(t *testing.T) {
	defer logging.SetDefaultLoggerAndFlusher(logging.GetDefaultLogger(), logging.GetDefaultFlusher())
	host := new(hostLogger)
	logging.SetDefaultLoggerAndFlusher(host, nil)
	var loops sync.WaitGroup
	for range 8 {
		loops.Go(func() {
			l, err := startEventLoop(new(sync.WaitGroup))
			if err != nil {
				t.Error(err)
				return
			}
			l.stop()
		})
	}
	loops.Wait()
	if logging.Infof("the program's own"); host.lines.Load() != 1 {
		t.Errorf("its logger got %d lines", host.lines.Load())
	}
}
