package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/internal/must"
)

func asItIs(text string) string { return text }

func TestStockFileStartsTheSameHoweverItWasSaved(t *testing.T) {
	windows := strings.NewReplacer("\n", " \r\n", ",", ",\\\r\n  ", "=", ": ")
	for name, save := range map[string]func(string) string{
		"as it is":        asItIs,
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"BOM":             func(text string) string { return "\ufeff" + text },
		"BOM at a key":    func(text string) string { return "\ufeff" + text[strings.Index(text, "process.roles"):] },
		"trailing spaces": strings.NewReplacer("\n", " \t\n").Replace,
		"colons":          strings.NewReplacer("=", " : ").Replace,
		"continued lines": strings.NewReplacer(",", ",\\\n    ").Replace,
		"stored by Java":  strings.NewReplacer(":", `\:`, "é", `\u00E9`).Replace,
		"all at once":     func(text string) string { return "\ufeff" + windows.Replace(text) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			text := sample(t, "server.properties")
			n := s.startFile(text, save)
			given := s.givenSettings(s.serves(), 1)
			for line := range strings.Lines(s.fill(text, n.dir)) {
				key, want, isSetting := strings.Cut(strings.TrimSpace(line), "=")
				if isSetting && !strings.HasPrefix(key, "#") && given[key] != want {
					t.Errorf("%s is %q, want %q", key, given[key], want)
				}
			}
			_, err := os.Stat(filepath.Join(n.dir, "données", "greetings-0"))
			must.OK(t, err)
		})
	}
}

func TestStockBrokerFileJoinsStockControllerFile(t *testing.T) {
	s := newSite(t)
	s.startFile(sample(t, "broker.properties"), asItIs)
	s.startFile(sample(t, "controller.properties"), asItIs)
	if roles := s.givenSettings(s.serves(), 2)["process.roles"]; roles != "broker" {
		t.Errorf("node 2 has the roles %q, want broker", roles)
	}
}
