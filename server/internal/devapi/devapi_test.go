package devapi_test

import (
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server"
)

type api struct {
	*testing.T
	url    string
	header http.Header
}

func start(t *testing.T, seed string, more map[string]string) api {
	t.Parallel()
	dir := t.TempDir()
	settings := map[string]string{
		"listeners": "PLAINTEXT://127.0.0.1:0", "http.listener": "127.0.0.1:0", "dev.mode": "true",
		"log.dirs": filepath.Join(dir, "data"), "seed.file": filepath.Join(dir, "seed.yaml"),
	}
	maps.Copy(settings, more)
	must.OK(t, os.WriteFile(settings["seed.file"], []byte(seed), 0o600))
	s, err := server.Start(t.Context(), server.Options{Settings: settings, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return api{t, s.URL() + "/api/dev/", http.Header{}}
}

// expect sends a request such as `POST compact {"topic":"t"}`, and looks for text in the answer or its error.
func (a api) expect(request string, status int, text string) []byte {
	a.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	req, err := http.NewRequestWithContext(a.Context(), parts[0], a.url+parts[1], strings.NewReader(parts[2]))
	must.OK(a.T, err)
	req.Header, req.Close = a.header, true
	resp, err := http.DefaultClient.Do(req)
	must.OK(a.T, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must.OK(a.T, err)
	var refusal struct{ Error string }
	if resp.StatusCode != http.StatusOK {
		_ = json.Unmarshal(body, &refusal) // the body is shown if it is no JSON
	}
	if got := cmp.Or(refusal.Error, string(body)); resp.StatusCode != status || !strings.Contains(got, text) {
		a.Errorf("%s:\n got %d %s\nwant %d %s", request, resp.StatusCode, got, status, text)
	}
	return body
}

func (a api) as(user, password string) api {
	login := http.Request{Header: http.Header{}}
	login.SetBasicAuth(user, password)
	return api{a.T, a.url, login.Header}
}

func TestControlsAnswerInJSON(t *testing.T) {
	a := start(t, "topics: [{name: t, configs: {cleanup.policy: 'compact,delete'}}]", nil)
	const rule = `{"id":1,"api":"Produce","topic":"t","client_id":"c","error":"NOT_LEADER_OR_FOLLOWER","delay":"1.5s","count":2,"for":"1h0m0s","hits":0,"active":true}`
	a.expect("GET faults", 200, "[]")
	a.expect(`POST add-fault {"api":0,"topic":"t","client_id":"c","error":6,"delay":"1500 ms","count":2,"for":"1h"}`, 200, rule)
	a.expect("GET faults", 200, "["+rule+"]")
	a.expect(`POST add-fault {"lose_ack":true,"api":null}`, 200, `{"id":2,"api":"Produce","lose_ack":true,`)
	a.expect(`POST add-fault {"drop":true,"api":"fetch"}`, 200, `{"id":3,"api":"Fetch","drop":true,`)
	a.expect(`POST remove-fault {"id":1}`, 200, "{}")
	a.expect("GET faults", 200, `[{"id":2,`)
	a.expect("POST clear-faults", 200, "{}")
	a.expect("GET faults", 200, "[]")
	a.expect(`POST compact {"topic":"t"}`, 200, "{}")
	a.expect("POST apply-retention", 200, "{}")
	a.expect(`POST snapshot {"name":"s"}`, 200, "{}")
	a.expect("GET snapshots", 200, `[{"name":"s","created":"20`)
	a.expect(`POST crash-broker {"broker":1}`, 200, "{}")
	a.expect("GET brokers", 200, `"state":"crashed"}]`)
	a.expect(`POST restore {"name":"s"}`, 200, "{}")
	a.expect(`POST stop-broker {"broker":1}`, 200, "{}")
	a.expect("GET brokers", 200, `"state":"stopped"}]`)
	a.expect("POST reset", 200, "{}")
	a.expect("GET brokers", 200, `"state":"running"}]`)
	a.expect(`POST delete-snapshot {"name":"s"}`, 200, "{}")
	a.expect("GET snapshots", 200, "[]")
}

func TestRefusalsNameTheirCause(t *testing.T) {
	a := start(t, "topics: [name: t]", nil)
	a.expect(`POST add-fault {"api":"Publish","drop":true}`, 400, "api: there is no API")
	a.expect(`POST add-fault {"api":true,"drop":true}`, 400, `field "api"`)
	a.expect(`POST add-fault {"delay":250}`, 400, `field "delay" must be a string`)
	a.expect(`POST add-fault {"drop":true,"for":"250"}`, 400, `field "for" must be a duration such as "250ms"`)
	a.expect(`POST add-fault {"drop":true,"for":"0s"}`, 400, `field "for" must be above 0`)
	a.expect(`POST add-fault {"drop":true,"count":0}`, 400, `field "count" must be above 0`)
	a.expect(`POST add-fault {"loseAck":true}`, 400, `"loseAck"`)
	for _, field := range []string{"api", "topic", "client_id", "error", "delay", "for"} {
		a.expect(`POST add-fault {"drop":true,"`+field+`":""}`, 400, `field "`+field+`" is empty`)
	}
	a.expect(`POST compact {"topic":""}`, 400, `field "topic" is empty`)
	a.expect(`POST apply-retention {"topic":""}`, 400, `field "topic" is empty`)
	a.expect("GET faults", 200, "[]")
	a.expect(`POST crash-broker {"broker":null}`, 400, `field "broker" is missing`)
	a.expect(`POST crash-broker {"broker":0}`, 404, "broker 0")
	a.expect(`POST move-leader {"topic":"t"}`, 400, `field "partition" is missing`)
	a.expect(`POST move-leader {"topic":"t","partition":0,"to":-1}`, 400, `field "to"`)
	a.expect(`POST move-leader {"topic":"t","partition":0}`, 409, "no other broker")
	a.expect(`POST restore {"name":"none"}`, 404, "none")
	a.expect(`POST remove-fault {"id":9}`, 404, "fault 9")
	a.expect(`POST rebalance {"group":"g"}`, 404, `"g"`)
	a.expect(`POST expire-member {"member":"m"}`, 400, `field "group" is missing`)
	a.expect(`POST expire-member {"group":5}`, 400, `field "group" must be a string`)
	a.expect(`POST expire-transaction {"transactional_id":"x"}`, 404, `"x"`)
	a.expect(`POST wait-no-lag {"group":"g","timeout":"6m"}`, 400, `field "timeout" must be above 0 and at most 5m`)
	a.expect(`POST wait-no-lag {"group":"g","topics":["t"],"timeout":"10ms"}`, 504, "gave up after 10ms")
	a.expect(`POST wait-stable {"group":"g","timeout":"10ms"}`, 504, "gave up after 10ms")
	a.expect(`POST add-fault {"drop":true}`, 200, `"id":1`)
	a.expect(`POST wait-fault {"id":1,"hits":2,"timeout":"10ms"}`, 504, "0 of 2 hits")
	a.expect("GET reset", 405, "reset takes POST")
	a.expect("POST crash", 404, "crash-broker")
}

// eachRoute takes the routes from the document that is served.
func (a api) eachRoute(visit func(request string)) {
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	must.OK(a.T, json.Unmarshal(a.expect("GET openapi.json", 200, `"/api/dev/reset"`), &document))
	for route, methods := range document.Paths {
		for method := range methods {
			visit(strings.ToUpper(method) + " " + strings.TrimPrefix(route, "/api/dev/"))
		}
	}
}

func TestEveryRouteNeedsALoginAlterOnTheClusterAndTheSameSite(t *testing.T) {
	a := start(t, `
users: [{name: admin, password: a}, {name: reader, password: r}]
acls:
  - {principal: User:admin, resource: cluster, operations: alter}
  - {principal: User:reader, resource: cluster, operations: [describe, alter_configs]}`, map[string]string{
		"listeners": "SASL_PLAINTEXT://127.0.0.1:0", "security.inter.broker.protocol": "SASL_PLAINTEXT",
		"sasl.enabled.mechanisms": "SCRAM-SHA-256", "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-256",
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	})
	admin, reader, lured := a.as("admin", "a"), a.as("reader", "r"), a.as("admin", "a")
	lured.header.Set("Sec-Fetch-Site", "cross-site")
	a.eachRoute(func(request string) {
		a.expect(request, 401, "log in")
		reader.expect(request, 403, "need Alter on the cluster, which User:reader lacks")
		lured.expect(request, 403, "other sites")
	})
	a.as("admin", "wrong").expect("POST reset", 401, "credentials")
	admin.expect("POST reset", 200, "{}")
	// With no broker left to ask, the login and the ACLs still hold.
	admin.expect(`POST crash-broker {"broker":1}`, 200, "{}")
	reader.expect(`POST restart-broker {"broker":1}`, 403, "Alter")
	admin.expect(`POST restart-broker {"broker":1}`, 200, "{}")
}

func TestWithoutDevModeThereAreNoRoutes(t *testing.T) {
	a := start(t, "", map[string]string{"dev.mode": "false"})
	for _, request := range []string{"GET openapi.json", "GET brokers", "POST reset"} {
		a.expect(request, 404, "")
	}
}
