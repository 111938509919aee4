package transport

import (
	"context"
	"io"
	"runtime"
	"testing"

	"github.com/klamm-broker/klamm/server/internal/session"
)

func TestLargeRangesGoBySendfile(t *testing.T) {
	sizes := []int{100, 64<<10 - 1, 64 << 10, 0, 9 << 20, 60 << 10, 60 << 10, 60 << 10, 60 << 10, 60 << 10, 1}
	onBothDrivers(t, func(t *testing.T, f *fixture) {
		onDisk, inMemory := newSegment(t, 10<<20), newSegment(t, 10<<20)
		inMemory.copyOnly = true
		segments := []*segment{onDisk, inMemory}
		var total int64
		f.serve(func(_ context.Context, r *session.Request) session.Reply {
			response := segments[r.Header.CorrelationID].fetch(r, sizes...)
			total += response.Size()
			return session.Reply{Response: response}
		})
		c := f.dial()
		c.send(request(keyPlain, 0, nil), request(keyPlain, 1, nil))
		c.expectFetch(0, onDisk, sizes...)
		c.expectFetch(1, inMemory, sizes...)
		f.wantLog()

		want := Stats{CopiedBytes: total}
		if !f.portable && (runtime.GOOS == "linux" || runtime.GOOS == "darwin") {
			want.SendfileBytes = 64<<10 + 9<<20
			want.CopiedBytes -= want.SendfileBytes
		}
		if got := f.transport.Stats(); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestAFileCutShortClosesTheConnection(t *testing.T) {
	for name, size := range map[string]int{"small": 2000, "large": 200 << 10} {
		t.Run(name, func(t *testing.T) {
			onBothDrivers(t, func(t *testing.T, f *fixture) {
				records := newSegment(t, 1000)
				f.serve(func(_ context.Context, r *session.Request) session.Reply {
					return session.Reply{Response: records.fetch(r, size, 10)}
				})
				c := f.dial()
				c.send(request(keyPlain, 0, nil))
				if n, _ := io.Copy(io.Discard, c); n >= int64(size) {
					t.Errorf("got %d bytes of a file of 1000", n)
				}
				f.wantLog("EOF")
			})
		})
	}
}
