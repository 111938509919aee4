package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestInitialUsersAreReadAsPeopleTypeThem(t *testing.T) {
	want := []InitialUser{
		{Name: "alice", Mechanism: 1, Iterations: 4096, Password: "a=b,c]"},
		{Name: "bob", Mechanism: 2, Iterations: 8192, Salt: []byte("salt"), SaltedPassword: []byte("x")},
	}
	for _, text := range []string{
		`SCRAM-SHA-256=[name=alice,password="a=b,c]"],SCRAM-SHA-512=[name="bob",iterations=8192,salt=c2FsdA==,saltedpassword="eA=="]`,
		` scram-sha-256 = [ Name = alice , password = "a=b,c]" ] ;` + "\r\n" + `SCRAM-SHA-512=[name=bob,iterations=8192,salt=c2FsdA==,saltedpassword=eA==] `,
	} {
		n, _, err := NewNode(map[string]string{"create.users": text})
		if err != nil || !reflect.DeepEqual(n.InitialUsers, want) {
			t.Errorf("%q gave %+v, %v", text, n, err)
		}
	}
}

func TestABadInitialUserIsRefusedWithoutItsPassword(t *testing.T) {
	const good = "SCRAM-SHA-256=[name=a,password=hunter2]"
	for text, want := range map[string]string{
		"a:hunter2":                                     "must start with",
		"SCRAM-SHA-1=[name=a,password=hunter2]":         "must start with",
		"SCRAM-SHA-256=[name=a,password=hunter2":        "end in ]",
		"SCRAM-SHA-256=[name=a,password=,hunter2":       "end in ]",
		"SCRAM-SHA-256=[name=a,password=x,hunter2=y]":   "a key other than",
		"SCRAM-SHA-256=[password=hunter2]":              "no name",
		"SCRAM-SHA-256=[name=a,saltedpassword=eA==]":    "needs a password",
		"SCRAM-SHA-256=[name=a,salt=hunter2]":           "base64",
		"SCRAM-SHA-256=[name=a,iterations=1,password=]": "from 4096",
		good + "hunter2]":                               "user 2: must start with",
		good + good:                                     "user 2 repeats",
	} {
		_, _, err := NewNode(map[string]string{"create.users": text})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzInitialUsers(f *testing.F) {
	f.Add(`SCRAM-SHA-256=[name=a,password="b"],SCRAM-SHA-512=[name=a,salt=eA==,saltedpassword=eA==,iterations=4096]`)
	f.Fuzz(func(t *testing.T, text string) {
		users, _ := parseUsers(text)
		for _, u := range users {
			if u.Name == "" || u.Password == "" && len(u.SaltedPassword) == 0 {
				t.Errorf("%q gave %+v", text, u)
			}
		}
	})
}
