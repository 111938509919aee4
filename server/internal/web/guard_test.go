package web_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/web"
)

func TestOnlyTheNodesOwnNamesAreServed(t *testing.T) {
	t.Parallel()
	s := withoutBrokers(t, map[string]string{"advertised.listeners": "PLAINTEXT://kafka-1:9092", "http.allowed.hosts": "Console.Example, other"})
	machine, err := os.Hostname()
	must.OK(t, err)
	for _, host := range []string{"localhost:1", "LOCALHOST.", "10.1.2.3:80", "[::1]:9644", "kafka-1:9644", "console.example", "other", machine} {
		s.expect(200, "open", "GET /open", "Host: "+host)
	}
	for _, host := range []string{"rebound.example", "localhost.example:9644", "127.0.0.1.example", "x.console.example"} {
		s.expect(421, "http.allowed.hosts", "GET /open", "Host: "+host)
		s.expect(421, "http.allowed.hosts", "POST /who", "Host: "+host, "Origin: http://"+host, "Sec-Fetch-Site: same-origin")
	}
}

func TestOtherSitesMayOnlyLinkToOpenPages(t *testing.T) {
	t.Parallel()
	s := withoutBrokers(t, nil)
	for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:1", "Origin: null"} {
		for _, request := range []string{"POST /who", "DELETE /who", "GET /who", "GET /open", "POST /api/login", "POST /api/logout"} {
			s.expect(403, "other sites", request, header)
		}
		s.expect(403, "other sites", "GET /who", header, "Sec-Fetch-Mode: navigate")
		s.expect(403, "other sites", "POST /who", header, "Sec-Fetch-Mode: navigate")
		s.expect(200, "open", "GET /open", header, "Sec-Fetch-Mode: navigate")
	}
	for _, header := range []string{"Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none", "Origin: " + s.URL(), "User-Agent: curl"} {
		s.expect(200, "User:ANONYMOUS", "POST /who", header)
	}
}

func TestEveryAnswerForbidsFramesAndInlineScript(t *testing.T) {
	t.Parallel()
	s := withoutBrokers(t, nil)
	for _, header := range []http.Header{s.expect(200, "", "GET /open"), s.expect(404, "", "GET /none"), s.expect(421, "", "GET /open", "Host: x.example")} {
		policy := header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "script-src 'self';") || !strings.Contains(policy, "frame-ancestors 'none'") || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("the headers are %v", header)
		}
	}
}

func TestABadBodyIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	s := withoutBrokers(t, nil)
	for body, cause := range map[string]string{
		`{"cuont":1}`:     `cuont`,
		`{"count":"1"}`:   `\"count\" must be a number`,
		`{"count":70000}`: `fits int16`,
		`[]`:              `must be an object`,
		`{"count":1`:      `unexpected EOF`,
		`{"count":1} {}`:  `goes on`,
		"{\"\xe9\":1}":    `not UTF-8`,
	} {
		s.expect(400, cause, "POST /who "+body)
	}
	s.expect(200, "", "POST /who \uFEFF{\"count\": 1}\r\n")
}

func TestLargeRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := withoutBrokers(t, nil)
	s.expect(431, "", "GET /open", "X-Padding: "+strings.Repeat("x", 40<<10))
	for _, length := range []int64{5 << 20, -1} {
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, s.URL()+"/who", strings.NewReader(strings.Repeat(" ", 5<<20)))
		req.ContentLength = length
		answer := httptest.NewRecorder()
		if s.ServeHTTP(answer, req); answer.Code != 413 || !strings.Contains(answer.Body.String(), "4194304 bytes") {
			t.Errorf("length %d: %d %s", length, answer.Code, answer.Body)
		}
	}
}

func TestCloseEndsRequestsAndWaitsForThem(t *testing.T) {
	t.Parallel()
	s := withoutBrokers(t, nil)
	var ended bool
	s.Handle("GET /wait", func(w http.ResponseWriter, r *http.Request, _ *web.Caller) error {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		ended = true
		return nil
	})
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL()+"/wait", nil)
	must.OK(t, err)
	resp, err := s.client.Do(req)
	must.OK(t, err)
	defer resp.Body.Close()
	if s.Close(); !ended {
		t.Error("Close returned before the handler")
	}
	_, _ = io.Copy(io.Discard, resp.Body)
}
