package differential

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	plainClient = "differential"
	plainLogin  = "\x00tester\x00secret"
)

// endpoint is a broker under test.
type endpoint struct {
	addr, secureAddr, clusterID, dataDir string
	port, controllerPort                 int64
	// retries says that passing errors are retried, as a client would.
	retries bool
}

// line is a connection's purpose.
type line int

const (
	mainLine  line = iota
	shareLine      // A share session ends with its connection.
	probeLine      // for the tester's own requests
	loginLine      // to the listener with SASL, for the generated logins
	userLine       // to that listener, logged in
	lineCount
)

// side is one broker's part in one play of a sequence.
type side struct {
	ids
	ctx     context.Context
	lines   [lineCount]*conn
	all     []*conn
	loaded  []string            // share partitions that have been fetched from
	unread  map[string][]string // those that each share session has, and has not fetched from
	meddled bool                // A generated request has written a marker.
	stuck   bool                // A transaction does not complete.
	fences  int
	err     error // the first failure of the tester's own requests
}

func (s *side) fail(err error) {
	if s.err == nil {
		s.err = fmt.Errorf("%s: %w", s.addr, err)
	}
}

func wantsSASL(req kmsg.Request) bool {
	name := kmsg.NameForKey(req.Key())
	return strings.HasPrefix(name, "SASL") || strings.HasSuffix(name, "DelegationToken")
}

func lineFor(st step) line {
	switch k := kmsg.Key(st.req.Key()); {
	case k == kmsg.ShareFetch || k == kmsg.ShareAcknowledge:
		return shareLine
	case !st.secure:
		return mainLine
	case k == kmsg.SASLHandshake || k == kmsg.SASLAuthenticate:
		return loginLine
	}
	return userLine
}

func (s *side) dial(l line) *conn {
	addr := s.addr
	if l >= loginLine {
		addr = s.secureAddr
	}
	c, err := dial(s.ctx, addr)
	if err != nil {
		s.fail(err)
		return nil
	}
	s.all = append(s.all, c)
	if l == userLine {
		c.call(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, plainClient)
		if o := c.call(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte(plainLogin)}, plainClient); !succeeded(o) {
			s.fail(fmt.Errorf("logging in got %s", o))
		}
	}
	return c
}

func (s *side) close() {
	for _, c := range s.all {
		_ = c.Close()
	}
}

// call sends a request in the broker's own terms.
func (s *side) call(l line, req kmsg.Request) outcome {
	if s.lines[l] == nil {
		if s.lines[l] = s.dial(l); s.lines[l] == nil {
			return outcome{fate: closed}
		}
	}
	o := s.lines[l].call(req, plainClient)
	if o.fate == closed || o.fate == malformed {
		s.lines[l] = nil
	}
	return o
}

// probe sends a canonical request of the tester's own. A failure gives an empty answer.
func probe[R kmsg.Response](s *side, req kmsg.Request) R {
	o := s.call(probeLine, s.outward(req))
	if o.fate != answered {
		s.fail(fmt.Errorf("the tester's %s got %s", title(req), o))
		return req.ResponseKind().(R)
	}
	return o.resp.(R)
}

// until polls for an effect.
func (s *side) until(effect string, happened func() bool) {
	for began := time.Now(); s.err == nil && !happened(); time.Sleep(time.Millisecond + time.Since(began)/10) {
		if time.Since(began) > patience {
			s.fail(fmt.Errorf("waited in vain for %s", effect))
		}
	}
}

// perform sends a step, and returns once the broker has done all that follows from it.
func (s *side) perform(st step) outcome {
	l, req := lineFor(st), s.outward(st.req)
	loads := s.prepare(req)
	o := s.call(l, req)
	if o.loading = len(loads) > 0; succeeded(o) {
		s.noteLoads(req, loads)
	}
	s.settle(st.req, o)
	first := o
	for try := 0; s.retries && !s.stuck && try < maxRetries && isPassing(st.req, o) && (try == 0 || req.Key() != kmsg.Metadata.Int16()); try++ {
		time.Sleep(time.Duration(try*try) * time.Millisecond)
		o = s.call(l, req)
		s.settle(st.req, o)
	}
	if req.Key() == kmsg.InitProducerID.Int16() && !succeeded(o) {
		o = first // If the retry was refused, the first try should have been.
	}
	o = s.canonical(o, st.number)
	if o.stuck = s.stuck; s.stuck && !s.meddled {
		o.fate = hanging
	}
	return o
}

func (s *side) canonical(o outcome, number int) outcome {
	if o.fate == answered {
		dropOthers(o.resp, s.prefix)
		s.inward(o.resp, number)
		normalize(o.resp)
	}
	return o
}

// park sends a step whose answer may wait for later steps, on a connection of its own.
// Its client id is its own too, since a new member's id is made from that.
func (s *side) park(st step) <-chan outcome {
	done := make(chan outcome, 1)
	c := s.dial(mainLine)
	if c == nil {
		done <- outcome{fate: closed}
		return done
	}
	c.write(s.outward(st.req), fmt.Sprint("client", st.number))
	_ = c.SetDeadline(time.Time{})
	go func() { done <- c.read(st.req) }()
	return done
}

// errorCodes lists the codes in an answer, 0 included.
func errorCodes(o outcome) []int16 {
	var codes []int16
	if o.fate == answered {
		walk(o.resp, func(f field) {
			if f.Kind() == reflect.Int16 && (f.name == "ErrorCode" || f.name == "AcknowledgeErrorCode") {
				codes = append(codes, int16(f.Int()))
			}
		})
	}
	return codes
}

func succeeded(o outcome) bool {
	return o.fate == answered && !slices.ContainsFunc(errorCodes(o), func(code int16) bool { return code != 0 })
}
