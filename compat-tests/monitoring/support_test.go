// Package monitoring has Prometheus scrape a cluster, and runs the shipped
// dashboard and alert rules on what it got. It needs prometheus and promtool.
package monitoring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// patience bounds each wait.
const patience = time.Minute

func shipped(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("..", "..", "docs", "deploy", name))
	must.OK(t, err)
	return path
}

// withHTTP returns nodes of these roles, and the HTTP address of each.
func withHTTP(t *testing.T, roles ...broker.Roles) (nodes []broker.NodeConfig, addrs []string) {
	for i := range roles {
		addrs = append(addrs, broker.FreeAddr(t))
		nodes = append(nodes, broker.NodeConfig{Roles: roles[i], Settings: map[string]string{"http.listener": addrs[i]}})
	}
	return nodes, addrs
}

func get(t *testing.T, addr, path string) (status int, body string, err error) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+path, nil)
	must.OK(t, err)
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

func awaitPage(t *testing.T, addr, path string, wantStatus int, wantText string) {
	t.Helper()
	expect.Eventually(t, patience, func(context.Context) error {
		status, body, err := get(t, addr, path)
		if err == nil && (status != wantStatus || !strings.Contains(body, wantText)) {
			err = fmt.Errorf("%s%s gave %d, want %d with %q:\n%s", addr, path, status, wantStatus, wantText, body)
		}
		return err
	})
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

// writeYAML relies on JSON being YAML.
func writeYAML(t *testing.T, content map[string]any) string {
	text, err := json.Marshal(content)
	must.OK(t, err)
	path := filepath.Join(t.TempDir(), "file.yml")
	must.OK(t, os.WriteFile(path, text, 0o600))
	return path
}

type prometheus struct {
	t    *testing.T
	addr string
}

func startPrometheus(t *testing.T, targets []string) prometheus {
	p := prometheus{t, broker.FreeAddr(t)}
	config := writeYAML(t, map[string]any{
		"global":         map[string]string{"scrape_interval": "1s", "evaluation_interval": "500ms"},
		"rule_files":     []string{shipped(t, "alerts.yml")},
		"scrape_configs": []map[string]any{{"job_name": "klamm", "static_configs": []map[string][]string{{"targets": targets}}}},
	})
	var output strings.Builder
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file="+config, "--web.listen-address="+p.addr, "--storage.tsdb.path="+t.TempDir())
	cmd.Stdout, cmd.Stderr = &output, &output
	exited, err := broker.StartChild(cmd)
	must.OK(t, err)
	t.Cleanup(func() {
		if end := <-exited; t.Failed() {
			t.Log(end, output.String())
		}
	})
	return p
}

// query returns the values of an instant query, other than NaN, or an error if there are none.
func (p prometheus) query(expr string) (values []float64, err error) {
	_, body, err := get(p.t, p.addr, "/api/v1/query?query="+url.QueryEscape(expr))
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	if err == nil {
		err = json.Unmarshal([]byte(body), &answer)
	}
	for _, series := range answer.Data.Result {
		if value, err := strconv.ParseFloat(strings.Trim(string(series.Value[1]), `"`), 64); err == nil && !math.IsNaN(value) {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return nil, errors.Join(fmt.Errorf("%s returns no data: %s", expr, body), err)
	}
	return values, nil
}

func (p prometheus) awaitData(expr string) {
	p.t.Helper()
	expect.Eventually(p.t, patience, func(context.Context) error {
		_, err := p.query(expr)
		return err
	})
}

func (p prometheus) awaitValue(want float64, expr string) {
	p.t.Helper()
	expect.Eventually(p.t, patience, func(context.Context) error {
		values, err := p.query(expr)
		if err == nil && (len(values) != 1 || values[0] != want) {
			err = fmt.Errorf("%s is %v, want %v", expr, values, want)
		}
		return err
	})
}
