package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// saslNode has the SASL listener IN. In a setting, PLAIN> stands for the key of PLAIN's
// login module there, with the start of the value.
func saslNode(t *testing.T, settings ...string) *Node {
	t.Helper()
	values := pairs("listeners=IN://:1 listener.security.protocol.map=IN:SASL_PLAINTEXT")
	for _, setting := range settings {
		key, raw, _ := strings.Cut(setting, "=")
		if mechanism, options, ok := strings.Cut(setting, ">"); ok {
			key, raw = overrideKey("in."+mechanism, jaasKey), moduleClasses[mechanism]+" required "+options+";"
		}
		values[key] = raw
	}
	return mustNode(t, values)
}

func mustSASL(t *testing.T, settings ...string) *SASL {
	t.Helper()
	sasl, err := saslNode(t, settings...).SASL("IN")
	if err != nil {
		t.Fatal(err)
	}
	return sasl
}

func TestTheNarrowestSASLSettingWins(t *testing.T) {
	got := mustSASL(t, "sasl.enabled.mechanisms=GSSAPI", "listener.name.in.sasl.enabled.mechanisms=PLAIN, SCRAM-SHA-256",
		`PLAIN>user_alice="pw" username="x"`, "connections.max.reauth.ms=1", "listener.name.in.connections.max.reauth.ms=2",
		"listener.name.in.scram.sha.256.connections.max.reauth.ms=3")
	same(t, got, &SASL{MaxReceiveBytes: 512 << 10, FailureDelay: 100 * time.Millisecond, Mechanisms: []SASLMechanism{
		{Name: Plain, MaxSession: 2 * time.Millisecond, Passwords: map[string]string{"alice": "pw"}},
		{Name: ScramSHA256, MaxSession: 3 * time.Millisecond},
	}})
}

func jaasFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "jaas.conf")
	text = strings.NewReplacer("PLAIN", moduleClasses[Plain], "SCRAM", moduleClasses[ScramSHA256]).Replace(text)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return jaasFileKey + "=" + path
}

func TestAJAASFileServesWhereNoModuleIsInline(t *testing.T) {
	const general = `KafkaServer { PLAIN required username="p" password="1" user_all="2"; SCRAM required username="s" password="3" user_not="4"; };
		Client { org.apache.zookeeper.server.auth.DigestLoginModule required; };`
	const enabled = "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256"
	passwords := func(settings ...string) map[string]string {
		return mustSASL(t, append(settings, enabled)...).Mechanisms[0].Passwords
	}
	same(t, passwords(jaasFile(t, general)), pairs("all=2"))
	same(t, passwords(jaasFile(t, general+`in.KafkaServer { PLAIN required user_own="5"; };`)), pairs("own=5"))
	same(t, passwords(jaasFile(t, general), `PLAIN>user_inline="6"`), pairs("inline=6"))

	n := saslNode(t, enabled, jaasFile(t, general), "sasl.mechanism.controller.protocol=SCRAM-SHA-256")
	for controller, want := range map[bool]*SASLCredentials{
		false: {Mechanism: Plain, User: "p", Password: "1"},
		true:  {Mechanism: ScramSHA256, User: "s", Password: "3"},
	} {
		got, err := n.SASLCredentials("IN", controller)
		if same(t, got, want); err != nil {
			t.Error(err)
		}
	}
}

func TestKafkaOptsNamesTheJAASAndKerberosFiles(t *testing.T) {
	got, err := Gather("", []string{`KAFKA_OPTS=-Xmx1g -Djava.security.auth.login.config==file:/a/jaas.conf -Djava.security.krb5.conf="/b.conf" -Dnode.id=4`}, nil)
	if same(t, got, pairs(jaasFileKey+"=/a/jaas.conf "+krb5FileKey+"=/b.conf")); err != nil {
		t.Error(err)
	}
}

func TestUnsecuredTokensNeedToBeAskedFor(t *testing.T) {
	const enabled, asks = "sasl.enabled.mechanisms=OAUTHBEARER", `OAUTHBEARER>unsecuredLoginStringClaim_sub="a"`
	unsecured := func(settings ...string) bool {
		return mustSASL(t, append(settings, enabled)...).Mechanisms[0].Tokens.Keys == nil
	}
	same(t, unsecured(asks), true)
	same(t, unsecured(serverHandlerKey+"="+unsecuredValidator), true)
	same(t, unsecured(asks, jwksKey+"=https://idp.test/keys", "sasl.oauthbearer.expected.issuer=i", "sasl.oauthbearer.allow.unverified.audience=true"), false)
	for _, settings := range [][]string{{enabled}, {enabled, "OAUTHBEARER>"}, {enabled, asks, serverHandlerKey + "=" + signedValidator}} {
		_, err := saslNode(t, settings...).SASL("IN")
		failsWith(t, err, "needs "+jwksKey)
	}
}

func TestSASLSettingsThatCannotWorkAreNamed(t *testing.T) {
	const plain, bearer, keys = "sasl.enabled.mechanisms=PLAIN", "sasl.enabled.mechanisms=OAUTHBEARER", jwksKey + "=file:/keys"
	for want, settings := range map[string][]string{
		"GSSAPI, which sasl.enabled.mechanisms enables, needs a Krb5LoginModule": {},
		"must name a mechanism":                                 {"sasl.enabled.mechanisms="},
		"in listener.name.in.plain.sasl.jaas.config or":         {plain, jaasKey + "=" + moduleClasses[Plain] + ` required user_a="hunter2";`},
		`listener.name.in.plain.sasl.jaas.config: expected "="`: {plain, "PLAIN>hunter2"},
		`such as the login module "com.acme.Ldap"`:              {plain, `listener.name.in.plain.sasl.jaas.config=com.acme.Ldap required x="hunter2";`},
		"Java system property":                                  {plain, jaasFile(t, `KafkaServer { PLAIN required user_a="${hunter2}"; };`)},
		`java.security.auth.login.config="missing": open`:       {plain, jaasFileKey + "=missing"},
		"needs sasl.oauthbearer.expected.issuer":                {bearer, keys},
		"needs sasl.oauthbearer.expected.audience":              {bearer, keys, "sasl.oauthbearer.expected.issuer=i"},
		"SSL_CERT_FILE": {bearer, keys, `OAUTHBEARER>ssl.truststore.password="hunter2"`},
	} {
		_, err := saslNode(t, settings...).SASL("IN")
		if failsWith(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
	for want, settings := range map[string][]string{
		"the options username and password": {plain, `PLAIN>user_a="b"`},
		"enables only PLAIN":                {plain, "sasl.mechanism.inter.broker.protocol=GSSAPI"},
		"clientId and clientSecret":         {bearer, tokenEndpointKey + "=https://idp.test/token"},
	} {
		_, err := saslNode(t, settings...).SASLCredentials("IN", false)
		failsWith(t, err, want)
	}
	for _, key := range []string{serverHandlerKey, "listener.name.plaintext.plain." + serverHandlerKey, "sasl.login.class"} {
		_, _, err := NewNode(pairs(key + "=com.acme.Handler"))
		failsWith(t, err, noPlugins)
	}
}
