//go:build linux

package limits

import (
	"debug/elf"
	"slices"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

// A template can call any method by its name, so the linker then keeps them all. That
// makes the binary, and with it an idle broker's memory, much larger.
func TestTheBinaryRunsNoTemplate(t *testing.T) {
	path, err := broker.KlammBinary(t.Context())
	must.OK(t, err)
	binary, err := elf.Open(path)
	must.OK(t, err)
	defer binary.Close()
	symbols, err := binary.Symbols()
	must.OK(t, err)
	if slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "text/template.(*Template).execute" }) {
		t.Error("text/template is linked in; go build -ldflags=-dumpdep shows by what")
	}
}
