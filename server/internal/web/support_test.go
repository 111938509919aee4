package web_test

import (
	"io"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/cluster"
	"github.com/klamm-broker/klamm/server/internal/node"
	"github.com/klamm-broker/klamm/server/internal/web"
)

// Importing gnet starts two goroutines that no broker owns.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type site struct {
	*web.Server
	t       *testing.T
	client  *http.Client
	cluster *cluster.Cluster
}

func withDefaults(t *testing.T, settings map[string]string) map[string]string {
	all := map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0", "http.listener": "127.0.0.1:0", "log.dirs": t.TempDir()}
	maps.Copy(all, settings)
	return all
}

// withoutBrokers serves for a node that does not run.
func withoutBrokers(t *testing.T, settings map[string]string) *site {
	cfg, _, err := config.NewNode(withDefaults(t, settings))
	must.OK(t, err)
	return serve(t, cfg, func() []*node.Node { return nil })
}

func withBrokers(t *testing.T, brokers int, settings map[string]string) *site {
	c, err := cluster.Start(t.Context(), cluster.Options{
		Settings: withDefaults(t, settings), Brokers: brokers, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, c.Close()) })
	s := serve(t, c.Config(), c.Nodes)
	s.cluster = c
	return s
}

func serve(t *testing.T, cfg *config.Node, nodes func() []*node.Node) *site {
	s, err := web.Listen(web.Options{Config: cfg, Nodes: nodes, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must.OK(t, err)
	t.Cleanup(s.Close)
	s.HandleOpen("GET /open", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "open") }))
	s.Handle("/who", func(w http.ResponseWriter, r *http.Request, c *web.Caller) error {
		var body struct {
			Count int16 `json:"count"`
		}
		if err := web.ReadJSON(r, &body); err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, c.Principal)
	})
	s.Handle("PUT /topics/{name}", func(w http.ResponseWriter, r *http.Request, c *web.Caller) error {
		if _, err := c.Admin().CreateTopic(r.Context(), 1, 1, nil, r.PathValue("name")); err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, "created")
	})
	s.Handle("GET /brokers", func(w http.ResponseWriter, r *http.Request, c *web.Caller) error {
		versions, err := c.Admin().ApiVersions(r.Context())
		for _, v := range versions {
			if v.Err != nil {
				err = v.Err
			}
		}
		if err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, len(versions))
	})
	s.Serve()
	client := &http.Client{Transport: new(http.Transport)}
	t.Cleanup(client.CloseIdleConnections)
	return &site{Server: s, t: t, client: client}
}

// expect sends "METHOD /path body" with headers given as "Name: value", and checks the answer.
func (s *site) expect(status int, text, request string, headers ...string) http.Header {
	s.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	must.OK(s.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Set(name, value); name == "Host" {
			req.Host = value
		}
	}
	resp, err := s.client.Do(req)
	must.OK(s.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	must.OK(s.t, err)
	if resp.StatusCode != status || !strings.Contains(string(answer), text) {
		s.t.Errorf("%.100s %.100q: got %d %s, want %d with %q", request, headers, resp.StatusCode, answer, status, text)
	}
	return resp.Header
}
