package kerberos

import (
	"strings"
	"testing"
)

func mapName(rules, principal string) (string, error) {
	parsed, err := parseRules(strings.Split(rules, ","))
	if err != nil {
		return "", err
	}
	name, realm, _ := strings.Cut(principal, "@")
	return localName(parsed, "HOME", strings.Split(name, "/"), realm)
}

func TestTheFirstRuleThatFitsNamesTheUser(t *testing.T) {
	for _, c := range [][3]string{
		{"DEFAULT", "alice@HOME", "alice"},
		{"DEFAULT", "kafka/host@HOME", "kafka"},
		{"RULE:[1:$1@$0](.*@AWAY)s/@.*//,DEFAULT", "bob@AWAY", "bob"},
		{"RULE:[1:$1](bo)s/o/0/,DEFAULT", "bob@HOME", "bob"},
		{"RULE:[2:$1-$2]/U,RULE:[1:$1]/L", "Bob@AWAY", "bob"},
		{"RULE:[2:$1-$2]/U,RULE:[1:$1]/L", "a/b@AWAY", "A-B"},
		{"RULE:[1:$1]s/a/o/", "banana@HOME", "bonana"},
		{"RULE:[1:$1]s/a/o/g/U", "banana@HOME", "BONONO"},
		{`RULE:[1:$1]s/(.)\.(.*)/$2_$1x\$/L`, "A.b@HOME", "b_ax$"},
	} {
		if got, err := mapName(c[0], c[1]); got != c[2] {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
	for _, c := range [][3]string{
		{"DEFAULT", "alice@AWAY", "no rule"},
		{"DEFAULT", "a/b/c@HOME", "neither one part nor two"},
		{"RULE:[1:$1@$0],DEFAULT", "alice@HOME", "not a simple name"},
		{"RULE:[1:$1]s/.*//", "alice@HOME", "not a simple name"},
		{"RULE:[1:$2]", "", "from 0 to 1"},
		{"RULE:[1:$1]s/a/$1/", "", "from 0 to 0"},
		{"RULE:[1:$1]s/(?=a)//", "", "regexp"},
		{"RULE:[1:$1] x", "", "neither DEFAULT nor"},
	} {
		if got, err := mapName(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add(`RULE:[2:$1@$0](.*@AWAY)s/(.)@.*/$1\$/g/L,DEFAULT`, "a/b@AWAY")
	f.Fuzz(func(t *testing.T, rules, principal string) {
		if name, err := mapName(rules, principal); err == nil && (name == "" || strings.ContainsAny(name, "/@")) {
			t.Fatalf("got %q", name)
		}
	})
}
