package metrics

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-broker/klamm/log"
	"github.com/klamm-broker/klamm/server/internal/node"
)

// unread is a connection whose other end reads nothing.
type unread struct {
	net.Conn
	header http.Header
}

func (u unread) Header() http.Header { return u.header }
func (unread) WriteHeader(int)       {}

func TestScrapersThatDoNotReadLoseTheirTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &exporter{scrapes: make(chan struct{}, maxScrapes), Options: Options{
			Nodes: func() []*node.Node { return nil }, Readiness: func() map[int32]error { return nil }, Logger: slog.New(slog.DiscardHandler),
		}}
		scrape := func(w http.ResponseWriter) error {
			return e.scrape(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), nil)
		}
		var stalled sync.WaitGroup
		for range maxScrapes {
			conn, _ := net.Pipe()
			stalled.Go(func() { _ = scrape(unread{conn, http.Header{}}) })
		}
		synctest.Wait()
		began := time.Now()
		if scrape(httptest.NewRecorder()) == nil {
			t.Error("a scrape over the limit was served")
		}
		if stalled.Wait(); time.Since(began) != sendTimeout || len(e.scrapes) > 0 {
			t.Errorf("after %v, %d turns are held", time.Since(began), len(e.scrapes))
		}
	})
}

func TestLogSizesAreCapped(t *testing.T) {
	var dir log.DirInfo
	for i := range maxNamed + 1 {
		dir.Logs = append(dir.Logs, log.LogInfo{ID: log.ID{Topic: strconv.Itoa(i)}, Size: 1})
	}
	s := newSheet(1)
	const total = 1
	if err := addLogSizes(s, []log.DirInfo{dir}); !errors.Is(err, errTooMany) || len(s.samples) != total+maxNamed {
		t.Errorf("%d series, and the error %v", len(s.samples), err)
	}
}
