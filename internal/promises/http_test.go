package promises

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

func TestPromisedRoutes(t *testing.T) {
	b := start(t, 1, devSettings(t.TempDir()))
	names := []string{"GET /api/dev/openapi.json"}

	// A ServeMux cannot list its patterns, so those outside the dev API are taken from the source.
	pattern := regexp.MustCompile(`"(GET|POST|PUT|DELETE) (/[^" ]*)"`)
	for _, path := range sources(t, root+"/server") {
		for _, found := range pattern.FindAllStringSubmatch(string(must.Get(os.ReadFile(path))(t)), -1) {
			method, route := found[1], strings.TrimSuffix(found[2], "{$}")
			if !strings.HasPrefix(route, "/api/") && route != "/static/" { // Those are the console's own.
				b.call(method, route, "")
				names = append(names, method+" "+route)
			}
		}
	}

	var document struct {
		Paths map[string]map[string]struct {
			RequestBody body
			Responses   map[string]body
		}
	}
	must.OK(t, json.Unmarshal([]byte(b.call(http.MethodGet, "/api/dev/openapi.json", "")), &document))
	for path, methods := range document.Paths {
		for method, operation := range methods {
			route, request := strings.ToUpper(method)+" "+path, operation.RequestBody.Content.JSON.Schema
			// A further required field would break callers, so it must change this line.
			names = append(names, fmt.Sprintf("%s requires %v", route, slices.Sorted(slices.Values(request.Required))))
			names = slices.Concat(names, request.fields(route+" request"), operation.Responses["200"].Content.JSON.Schema.fields(route+" answer"))
		}
	}
	Check(t, "testdata/routes.txt", names, *update)
}

type body struct {
	Content struct {
		JSON struct{ Schema schema } `json:"application/json"`
	}
}

type schema struct {
	Type       string
	Required   []string
	Properties map[string]schema
	Items      *schema
	OneOf      []schema
}

func (s schema) fields(path string) (lines []string) {
	if s.Items != nil {
		return s.Items.fields(path + "[]")
	}
	for _, choice := range s.OneOf {
		lines = append(lines, choice.fields(path)...)
	}
	for name, property := range s.Properties {
		lines = append(lines, property.fields(path+"."+name)...)
	}
	if s.Type != "" && s.Type != "object" {
		lines = append(lines, path+" "+s.Type)
	}
	return lines
}

// The stored node has groups with a lag, so it shows the metrics that an empty one leaves out.
func TestPromisedMetrics(t *testing.T) {
	b := start(t, 1, nodeSettings(copyOf(t, "testdata/format-1/stopped")))
	b.contents()
	b.checkOpenTransaction() // Sizes show once every log is open.
	b.produce(b.client, "orders", 1)
	must.Get(b.admin.DescribeTopicConfigs(b.ctx, "missing"))(t) // for an error to count
	var scrape string
	b.await("a whole scrape", func() bool {
		scrape = b.call(http.MethodGet, "/metrics", "")
		return !regexp.MustCompile(`(?m)^klamm_scrape_incomplete.* 1$`).MatchString(scrape)
	})

	var names []string
	for _, family := range regexp.MustCompile(`(?m)^# TYPE (klamm_\w+) (\w+)\n\w+\{(.*)\}`).FindAllStringSubmatch(scrape, -1) {
		labels := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(family[3], "")
		names = append(names, fmt.Sprintf("%s{%s} %s", family[1], labels, family[2]))
	}
	Check(t, "testdata/metrics.txt", names, *update)
}
