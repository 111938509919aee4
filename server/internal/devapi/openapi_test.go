package devapi

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/klamm-broker/klamm/server/internal/dev"
	"github.com/klamm-broker/klamm/server/internal/fault"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

func TestTheDocumentInDocsIsCurrent(t *testing.T) {
	const path = "../../../docs/openapi.json"
	want, err := json.MarshalIndent(describe(routes(nil)), "", "  ")
	if want = append(want, '\n'); err == nil && *update {
		err = os.WriteFile(path, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("routes and fields are promises; if this change is meant, run with -update:\n%s", diff)
	}
}

func fold(name string) string { return strings.ToLower(strings.ReplaceAll(name, "-", "")) }

func TestEveryControlHasARouteOfItsName(t *testing.T) {
	var controls, served []string
	for method := range reflect.TypeFor[*dev.Controls]().Methods() {
		if method.Name != "Start" && method.Name != "Close" {
			controls = append(controls, fold(method.Name))
		}
	}
	for _, r := range routes(nil) {
		served = append(served, fold(r.name))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(controls)), slices.Sorted(slices.Values(served))); diff != "" {
		t.Error(diff)
	}
}

func TestARuleHasAFieldForAllThatAFaultCanDo(t *testing.T) {
	for f := range reflect.TypeFor[fault.Rule]().Fields() {
		if _, found := reflect.TypeFor[faultRule]().FieldByName(f.Name); !found {
			t.Errorf("%s cannot be set over HTTP", f.Name)
		}
	}
}
