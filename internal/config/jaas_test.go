package config

import (
	"strings"
	"testing"
)

func TestAJAASModuleIsReadAsJavaReadsIt(t *testing.T) {
	for text, want := range map[string]map[string]string{
		`a.B required;`: {},
		"\ufeff a.B  Optional\r\n  x=true\r\n y = 'it\"s' ;\r\n":      {"x": "true", "y": `it"s`},
		`a.B required "user_a@b.c"="p;w=/*{" user_ü-$="" ;`:           {"user_a@b.c": "p;w=/*{", "user_ü-$": ""},
		`a.B required x="\"\\\t\101\q\400";`:                          {"x": "\"\\\tAq 0"},
		"a.B /* x=\"1\"\n */ required y=z// v=\"2\"\nx=1 x=3; // end": {"y": "z", "x": "3"},
	} {
		module, err := parseJAASModule(text)
		if err != nil || module.class != "a.B" {
			t.Errorf("%q: got %q, %v", text, module.class, err)
		}
		same(t, module.options, want)
	}
}

func TestAJAASErrorGivesTheLineAndQuotesNothing(t *testing.T) {
	for text, want := range map[string]string{
		``:                                    "the class of a login module in line 1",
		`a.B hunter2;`:                        "required, requisite",
		`a.B required password="hunter2"`:     `";"`,
		"a.B required\npassword=\"hunter2;\n": "a closing quote in line 2",
		`a.B required password="hunter2\`:     "a closing quote",
		`a.B required password hunter2;`:      `"="`,
		`a.B required keyTab=/hunter2;`:       "best in quotes",
		`a.B required /* hunter2;`:            "the end of a comment",
		`a.B required; hunter2 required;`:     "after one login module",
	} {
		_, err := parseJAASModule(text)
		if failsWith(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
	for text, want := range map[string]string{
		"A { a.B required; }":                     `";"`,
		"A { a.B required;":                       `"}"`,
		"A { a.B required; };\nA { };":            "a new name in line 2",
		"KafkaServer {\r\n a.B required x;\r\n};": `"=" in line 2`,
	} {
		_, err := parseJAASFile(text)
		failsWith(t, err, want)
	}
}

func FuzzJAAS(f *testing.F) {
	f.Add(`a.B required x="\101\n" y='z' /* c */; // d`)
	f.Add("KafkaServer {\r\n a.B optional x=y;\n c.D required;\n};")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseJAASFile(text)
		if module, err := parseJAASModule(text); err == nil {
			sections, err := parseJAASFile("S {" + text + "\n};")
			if err != nil || len(sections["S"]) != 1 {
				t.Fatalf("as a section: %v, %v", sections, err)
			}
			same(t, sections["S"][0].options, module.options)
		}
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(text)
		if module, err := parseJAASModule(`a required x="` + quoted + `";`); err != nil || module.options["x"] != text {
			t.Fatalf("as a value: %q, %v", module.options["x"], err)
		}
	})
}
