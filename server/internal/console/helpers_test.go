package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

// site is a broker with its console, as one user sees it. Each password is the user's name.
type site struct {
	t      *testing.T
	broker *server.Server
	user   string
}

func start(t *testing.T, brokers int, more map[string]string) site {
	t.Helper()
	t.Parallel()
	settings := map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0", "http.listener": "127.0.0.1:0", "log.dirs": t.TempDir()}
	maps.Copy(settings, more)
	broker, err := server.Start(t.Context(), server.Options{Settings: settings, Brokers: brokers, Logger: slog.New(slog.DiscardHandler)})
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, broker.Close()) })
	return site{t: t, broker: broker}
}

func (s site) context() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	return ctx
}

// client writes to the partition that a record names.
func (s site) client(options ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.broker.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must.OK(s.t, err)
	s.t.Cleanup(cl.Close)
	return cl
}

func (s site) createTopic(name string, partitions int32) {
	_, err := kadm.NewClient(s.client()).CreateTopic(s.context(), partitions, 1, nil, name)
	must.OK(s.t, err)
}

// call takes a route such as "GET topics".
func (s site) call(route, body string) (status int, answer string) {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.context(), method, s.broker.URL()+"/api/console/"+path, strings.NewReader(body))
	must.OK(s.t, err)
	if s.user != "" {
		request.SetBasicAuth(s.user, s.user)
	}
	response, err := http.DefaultClient.Do(request)
	must.OK(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must.OK(s.t, err)
	return response.StatusCode, string(text)
}

// want checks the status of an answer, and that it has each of the parts.
func (s site) want(route, body string, status int, parts ...string) string {
	s.t.Helper()
	got, answer := s.call(route, body)
	if got != status {
		s.t.Fatalf("%s %.200s: status %d, want %d: %.2000s", route, body, got, status, answer)
	}
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			s.t.Errorf("%s %.200s: the answer lacks %s: %.2000s", route, body, part, answer)
		}
	}
	return answer
}

type reading struct {
	Messages []struct {
		Partition, Offset int64
		Value             string
	}
	Rest, Bounds []json.RawMessage
	TopicID      string `json:"topic_id"`
	Anew         bool
	Scanned      int
	ScannedBytes int    `json:"scanned_bytes"`
	StoppedBy    string `json:"stopped_by"`
	Notes        []string
}

// read asks for a page of the topic "t". Its fields are JSON with no braces.
func (s site) read(fields string) (r reading) {
	s.t.Helper()
	must.OK(s.t, json.Unmarshal([]byte(s.want("POST messages", `{"topic":"t",`+fields+`}`, http.StatusOK)), &r))
	return r
}

// readAll follows the pages to their end.
func (s site) readAll(fields string) (values []string, pages []reading) {
	s.t.Helper()
	for cursor := ""; ; {
		page := s.read(fields + cursor)
		values, pages = append(values, page.values()...), append(pages, page)
		if len(page.Rest) == 0 {
			return values, pages
		}
		if page.Scanned == 0 {
			s.t.Fatalf("%s: a page made no progress: %+v", fields, page)
		}
		cursor = s.field("rest", page.Rest)
	}
}

func (s site) field(name string, spans []json.RawMessage) string {
	text, err := json.Marshal(spans)
	must.OK(s.t, err)
	return fmt.Sprintf(",%q:%s", name, text)
}

// values has the first word of each.
func (r reading) values() (values []string) {
	for _, m := range r.Messages {
		first, _, _ := strings.Cut(m.Value, " ")
		values = append(values, first)
	}
	return values
}
