package config

import (
	"strings"
	"testing"
)

const bitnamiSASL = `KAFKA_CFG_LISTENERS=IN://:1,OUT://:2,CONTROLLER://:3 KAFKA_CFG_INTER_BROKER_LISTENER_NAME=IN
	KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP=IN:SASL_PLAINTEXT,OUT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
	KAFKA_CFG_CONTROLLER_LISTENER_NAMES=CONTROLLER KAFKA_CONTROLLER_USER=c KAFKA_CONTROLLER_PASSWORD=1,2
	KAFKA_INTER_BROKER_USER=b KAFKA_INTER_BROKER_PASSWORD=3\] KAFKA_CLIENT_USERS=x,y KAFKA_CLIENT_PASSWORDS=4;5 `

func TestBitnamisUsersLogInOnTheirOwnListeners(t *testing.T) {
	for extra, onInterBroker := range map[string]string{"": `b=3\]`, "KAFKA_CLIENT_LISTENER_NAME=in": `b=3\] x=4 y=5`} {
		n, warnings, err := NewNode(mustGather(t, "", bitnamiSASL+extra, ""))
		if err != nil || len(warnings) > 0 {
			t.Fatal(err, warnings)
		}
		for listener, want := range map[string]string{"IN": onInterBroker, "OUT": "x=4 y=5", "CONTROLLER": "c=1,2"} {
			settings, err := n.SASL(listener)
			if err != nil {
				t.Fatal(err)
			}
			same(t, settings.Mechanisms[0].Passwords, pairs(want))
		}
		own, err := n.SASLCredentials("IN", false)
		if err != nil {
			t.Fatal(err)
		}
		same(t, *own, SASLCredentials{Mechanism: Plain, User: "b", Password: `3\]`})
		scram := map[string]string{}
		for _, u := range n.InitialUsers {
			scram[u.Name] += u.Password + "/"
		}
		same(t, scram, pairs(`c=1,2/1,2/ b=3\]/3\]/ x=4/4/ y=5/5/`))
	}
}

func TestBitnamisUsersEachNeedAPassword(t *testing.T) {
	for environ, want := range map[string]string{
		"KAFKA_CLIENT_USERS=x,y KAFKA_CLIENT_PASSWORDS=4":       "KAFKA_CLIENT_PASSWORDS must hold one password for each",
		"KAFKA_INTER_BROKER_USER=b":                             "KAFKA_INTER_BROKER_PASSWORD must hold one",
		`KAFKA_CONTROLLER_USER=c KAFKA_CONTROLLER_PASSWORD="1"`: "double quote",
	} {
		_, err := Gather("", strings.Fields(environ), nil)
		failsWith(t, err, want)
	}
}
