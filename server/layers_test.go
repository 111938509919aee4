package server_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

const module = "github.com/klamm-broker/klamm/"

// A package imports only from earlier layers and from its own folder.
var layers = [][]string{
	{"internal/order"},
	{"wire", "internal/config", "internal/disk", "internal/recordjson", "internal/incident", "internal/must", "internal/promises"},
	{"log", "internal/metadata", "internal/peer", "internal/datadir", "internal/keystore"},
	{"replication", "internal/controller", "internal/quorum", "internal/shard", "internal/client", "acl"},
	{"coordinator", "txn", "internal/doctor"},
	{"server"},
	{"cmd"},
}

// These libraries stay behind one package each.
var confined = map[string]string{
	"go.etcd.io/raft/":           "internal/quorum",
	"github.com/panjf2000/gnet/": "server/internal/transport",
}

// Only tests import these.
var forTests = []string{"internal/must", "internal/promises", "internal/disk/disktest"}

func within(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

func layerOf(t *testing.T, path string) (layer int, folder string) {
	for layer, folders := range layers {
		if i := slices.IndexFunc(folders, func(folder string) bool { return within(path, folder) }); i >= 0 {
			return layer, folders[i]
		}
	}
	t.Fatalf("package %s has no layer", path)
	return 0, ""
}

func TestPackagesImportOnlyEarlierLayers(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")
	list.Stderr = t.Output()
	for line := range strings.Lines(string(must.Get(list.Output())(t))) {
		paths := strings.Fields(line)
		importer := strings.TrimPrefix(paths[0], module)
		layer, folder := layerOf(t, importer)
		for _, imported := range paths[1:] {
			for library, home := range confined {
				if strings.HasPrefix(imported, library) && !within(importer, home) {
					t.Errorf("%s imports %s, which only %s may", importer, imported, home)
				}
			}
			ours, ok := strings.CutPrefix(imported, module)
			if ok && slices.Contains(forTests, ours) {
				t.Errorf("%s imports %s, which only tests may", importer, ours)
			}
			if ok && !within(ours, folder) {
				if importedLayer, _ := layerOf(t, ours); importedLayer >= layer {
					t.Errorf("%s (layer %d) imports %s (layer %d)", importer, layer, ours, importedLayer)
				}
			}
		}
	}
}
