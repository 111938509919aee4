package api

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
)

var update = flag.Bool("update", false, "rewrite the table of APIs in the docs")

func brokerTable() *Dispatcher { return (&Broker{Node: &config.Node{}}).Dispatcher() }

func TestDocsListTheServedAPIs(t *testing.T) {
	const page = "../../../docs/compatibility.md"
	d := brokerTable()
	table := "| Key | API | Versions | Largest request | Permission |\n|---|---|---|---|---|\n"
	for _, api := range d.listed {
		r := d.routes[api.ApiKey]
		size := map[int]string{fewFields: "256 KiB", longLists: "8 MiB", bulkData: "`socket.request.max.bytes`"}[r.maxBytes]
		table += fmt.Sprintf("| %d | %s | %d–%d | %s | %s |\n", r.key, kmsg.NameForKey(r.key), r.min, r.max, size, r.rule.Needs)
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	current := regexp.MustCompile(`(?m)^\| Key \| API .*\n(\|.*\n)*`).FindIndex(text)
	switch {
	case current == nil:
		t.Fatalf("%s has no table of APIs", page)
	case *update:
		if err := os.WriteFile(page, fmt.Appendf(nil, "%s%s%s", text[:current[0]], table, text[current[1]:]), 0o644); err != nil {
			t.Fatal(err)
		}
	case string(text[current[0]:current[1]]) != table:
		t.Fatalf("%s is stale; run this test with -update", page)
	}
}

func TestOnlyVersionsInTheTableAreAdmitted(t *testing.T) {
	d := brokerTable()
	for key, r := range d.routes {
		if known := r.newRequest().MaxVersion(); r.max > known {
			t.Errorf("API %d is served up to v%d, but only v%d can be decoded", key, r.max, known)
		}
		for version := int16(-1); version <= r.max+1; version++ {
			want := version >= r.min && version <= r.max || key == kmsg.ApiVersions.Int16()
			if _, err := d.Admit(key, version); (err == nil) != want {
				t.Errorf("API %d v%d: admitted is %v, want %v", key, version, err == nil, want)
			}
		}
	}
	if _, err := d.Admit(kmsg.BrokerRegistration.Int16(), 0); err == nil {
		t.Error("a controller's API is admitted on a broker's listener")
	}
}
