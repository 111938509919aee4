package presence

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhenAMemberIsGone(t *testing.T) {
	const never = -1
	m := Member{"g", "m"}
	beat := Sign{Member: m, Heartbeat: true}
	cases := map[string]struct {
		play func(*Tracker[int])
		gone time.Duration // from the start
	}{
		"after the interval that it was told": {func(t *Tracker[int]) {
			t.Heard(1, Sign{Member: m, Interval: 5 * time.Second})
			t.Closed(1, true)
		}, 5*time.Second + grace},
		"after the interval that it keeps": {func(t *Tracker[int]) {
			t.Heard(1, beat)
			time.Sleep(200 * time.Millisecond)
			t.Heard(1, beat)
			t.Heard(1, beat) // early
			t.Closed(1, true)
		}, 400*time.Millisecond + grace},
		"a grace after a late hang-up": {func(t *Tracker[int]) {
			t.Heard(1, Sign{Member: m})
			time.Sleep(time.Minute)
			t.Closed(1, true)
		}, time.Minute + grace},
		"not with another connection": {func(t *Tracker[int]) {
			t.Heard(1, Sign{Member: m})
			t.Heard(2, beat)
			t.Closed(1, true)
		}, never},
		"not if it is back for its heartbeat": {func(t *Tracker[int]) {
			t.Heard(1, beat)
			t.Closed(1, true)
			time.Sleep(usualInterval + grace/2)
			t.Heard(2, beat)
		}, never},
		"not if the broker closed one of its connections": {func(t *Tracker[int]) {
			t.Heard(1, beat)
			t.Heard(2, beat)
			t.Closed(1, false)
			t.Closed(2, true)
		}, never},
		"not after a fault on a new connection": {func(t *Tracker[int]) {
			t.Heard(1, beat)
			t.Closed(1, true)
			t.Spare(2, m)
		}, never},
		"again once the fault is past": {func(t *Tracker[int]) {
			t.Heard(1, beat)
			t.Spare(1, Member{})
			t.Heard(1, beat)
			t.Closed(1, true)
		}, usualInterval + grace},
		"not once the broker has stopped": {func(t *Tracker[int]) {
			t.Heard(1, beat)
			t.Closed(1, true)
			t.Close()
		}, never},
		"not if its connection has too many": {func(t *Tracker[int]) {
			t.Heard(1, beat)
			for i := range maxPerConn {
				t.Heard(1, Sign{Member: Member{"g", strconv.Itoa(i)}})
			}
			t.Closed(1, true)
		}, never},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, gone := time.Now(), time.Duration(never)
				tracker := New[int](func(_ context.Context, who Member) {
					if who == m {
						gone = time.Since(start)
					}
				})
				c.play(tracker)
				time.Sleep(time.Hour)
				if tracker.Close(); gone != c.gone {
					t.Errorf("gone after %v, want %v", gone, c.gone)
				}
			})
		})
	}
}
