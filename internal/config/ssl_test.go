package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	twoSecure = " listeners=SSL://:1,SASL_SSL://:11 security.inter.broker.protocol=ssl "
	logins    = " sasl.enabled.mechanisms=SCRAM-SHA-256 "
)

func TestListenersOfAllProtocolsStandSideBySide(t *testing.T) {
	n := mustNode(t, pairs("listeners=PLAINTEXT://:1,SSL://:2,SASL_PLAINTEXT://:3,SASL_SSL://:4 security.inter.broker.protocol=SSL"+logins))
	var got []string
	for _, l := range n.Listeners {
		got = append(got, fmt.Sprint(l.Protocol.ID(), l.Protocol.UsesTLS(), l.Protocol.UsesSASL()))
	}
	same(t, got, []string{"0 false false", "1 true false", "2 false true", "3 true true"})
	same(t, n.InterBrokerListener, "SSL")
}

func TestTheStrongestOverrideOfAListenerWins(t *testing.T) {
	n := mustNode(t, pairs(twoSecure+logins+"ssl.keystore.location=all listener.name.sasl.ssl.ssl.keystore.location=own"))
	location := func(listener, dynamic string) Given {
		return n.Broker(nil, pairs(dynamic)).TLS(listener, n.Protocol(listener)).Keys.Location
	}
	same(t, location("SSL", ""), Given{"ssl.keystore.location", "all"})
	same(t, location("SASL_SSL", ""), Given{"listener.name.sasl_ssl.ssl.keystore.location", "own"})
	same(t, location("SSL", "listener.name.ssl.ssl.keystore.location=new").Value, "new")
	same(t, location("SASL_SSL", "listener.name.ssl.ssl.keystore.location=new").Value, "own")
}

func TestBesideSASLOnlyTheListenersOwnSettingAsksForCertificates(t *testing.T) {
	demands := func(settings, listener string) bool {
		n := mustNode(t, pairs(twoSecure+logins+settings))
		return n.Broker(nil, nil).TLS(listener, n.Protocol(listener)).DemandCertificate
	}
	same(t, demands("ssl.client.auth=REQUIRED", "SSL"), true)
	same(t, demands("ssl.client.auth=required", "SASL_SSL"), false)
	same(t, demands("listener.name.sasl_ssl.ssl.client.auth=required", "SASL_SSL"), true)
}

func TestEachTLSSettingHasAnEffect(t *testing.T) {
	read := func(name, raw string) TLS {
		return (&Node{static: map[string]string{"ssl.enabled.protocols": "", name: raw}}).Broker(nil, nil).TLS("SSL", ssl)
	}
	for _, s := range sslSettings {
		changed := false
		for _, raw := range []string{"", "PEM", "required", "TLSv1.2", "true"} {
			changed = changed || read(s.name, raw) != read("", "")
		}
		if changed == (s.is(inert) || strings.HasSuffix(s.name, ".class")) {
			t.Errorf("%s: has an effect: %v", s.name, changed)
		}
	}
}

func TestStoresChangeOnlyForOneListenerOfOneBroker(t *testing.T) {
	const key = "listener.name.ssl.ssl.keystore.location=a"
	if err := Validate(ScopeBroker, pairs(key)); err != nil {
		t.Error(err)
	}
	failsWith(t, Validate(ScopeCluster, pairs(key)), "only for one broker and one listener")
	failsWith(t, Validate(ScopeBroker, pairs("ssl.keystore.location=a")), "only for one broker and one listener")
	failsWith(t, Validate(ScopeBroker, pairs("listener.name.ssl.ssl.client.auth=none")), "read only at start")
	failsWith(t, Validate(ScopeBroker, pairs("listener.name.ssl.ssl.keystore.type=BKS")), `listener.name.ssl.ssl.keystore.type="BKS"`)
}

func TestNoSecretIsShown(t *testing.T) {
	const secret = "hunter2"
	keys := []string{"plugin.token", "listener.name.ssl.plugin.token"}
	for _, s := range brokerSettings {
		if s.kind == password {
			keys = append(keys, s.name, overrideKey("ssl", s.name), overrideKey("ssl.plain", s.name), overrideKey("absent", s.name))
		}
	}
	for _, key := range keys {
		values := map[string]string{key: secret}
		n, warnings, err := NewNode(map[string]string{"listeners": "SSL://:1", key: secret})
		shown := fmt.Sprint(warnings, err, Validate(ScopeBroker, values), Validate(ScopeCluster, values))
		if err == nil {
			b := n.Broker(values, values)
			for _, e := range append(b.DescribeBroker(), b.DescribeCluster()...) {
				shown += summary(e)
			}
		}
		if strings.Contains(shown, secret) {
			t.Errorf("the value of %s is shown", key)
		}
	}
}

func TestAKeySpreadOverUnjoinedLinesIsRefusedUnseen(t *testing.T) {
	values, err := parseProperties("ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n")
	if err != nil {
		t.Fatal(err)
	}
	_, warnings, err := NewNode(values)
	failsWith(t, err, "backslash")
	same(t, strings.Contains(fmt.Sprint(warnings, err), "hunter2"), false)
}

func TestAnOverrideThatIsNotReadGetsAWarning(t *testing.T) {
	for override, want := range map[string]string{
		"sls.ssl.client.auth=required":       "no such listener",
		"ssl.plain.ssl.client.auth=required": "cannot be set for one mechanism",
		"ssl.sasl.jaas.config=x":             needsMechanism,
	} {
		_, warnings, err := NewNode(pairs("listeners=SSL://:1 " + overridePrefix + override))
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%s: got %q, %v", override, warnings, err)
		}
	}
}

func TestTheImagesVariablesNameStoresAndPasswordFiles(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "creds"), []byte("hunter2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	values := pairs("ssl.keystore.filename=a.jks ssl.keystore.credentials=creds ssl.key.credentials=absent ssl.key.password=own")
	if err := resolveImageSecrets(values, dir); err != nil {
		t.Fatal(err)
	}
	same(t, values, map[string]string{"ssl.keystore.location": filepath.Join(dir, "a.jks"), "ssl.keystore.password": "hunter2", "ssl.key.password": "own"})
	failsWith(t, resolveImageSecrets(pairs("ssl.key.credentials=absent"), dir), "KAFKA_SSL_KEY_CREDENTIALS must name")

	values, err := Gather("", []string{"KAFKA_SSL_TRUSTSTORE_FILENAME=t.jks", "KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM="}, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := mustNode(t, values).Broker(nil, nil).TLS("SSL", ssl)
	same(t, got.Trust.Location.Value, filepath.Join(imageSecrets, "t.jks"))
	same(t, got.CheckHostName, false)
}

func TestTheControllersOfASpreadClusterAreSecuredLikeItsBrokers(t *testing.T) {
	for settings, want := range map[string]Protocol{
		"listeners=SSL://:1":                 ssl,
		"listeners=SSL://:1,PLAINTEXT://:11": plaintext,
		"listeners=SSL://:1,CTL://:11 controller.listener.names=CTL " + protocolMapKey + "=SSL:SSL,CTL:PLAINTEXT": plaintext,
	} {
		nodes, err := Spread(pairs(settings+" listener.name.ssl.ssl.keystore.location=own"), 3)
		if err != nil {
			t.Fatal(err)
		}
		n := mustNode(t, nodes[0])
		same(t, n.Protocol(spreadController), want)
		if got := n.Broker(nil, nil).TLS(spreadController, want); want == ssl && (got.Keys.Location.Value != "own" || got.CheckHostName) {
			t.Errorf("%s: got %+v", settings, got)
		}
	}
}
