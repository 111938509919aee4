package security

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/internal/must"
)

func (s *saslSite) testJava(t *testing.T) {
	const (
		ok, refused = "ok renewed=false", "SaslAuthenticationException"
		good, wrong = `username="alice" password="` + saslPassword + `";`, `username="alice" password="guessed-secret";`
	)
	token := s.createToken(t)
	fromProvider := "sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n" +
		"sasl.oauthbearer.token.endpoint.url=" + s.provider.URL + "/token\n" +
		"sasl.oauthbearer.client.credentials.client.secret=" + oauthClientSecret + "\nsasl.oauthbearer.client.credentials.client.id="
	cases := []struct {
		listener                    broker.Listener
		mechanism, jaas, more, want string
	}{
		{saslEvery, "PLAIN", saslPlainModule + good, "", ok},
		{saslEvery, "PLAIN", saslPlainModule + wrong, "", refused},
		{saslEvery, "SCRAM-SHA-256", saslScramModule + good, "", ok},
		{saslEvery, "SCRAM-SHA-512", saslScramModule + good, "", ok},
		{saslEvery, "SCRAM-SHA-512", saslScramModule + wrong, "", refused},
		{saslEvery, "SCRAM-SHA-256", fmt.Sprintf(`%susername=%q password=%q tokenauth="true";`, saslScramModule,
			token.TokenID, base64.StdEncoding.EncodeToString(token.HMAC)), "", ok},
		{saslEvery, "OAUTHBEARER", saslBearerModule + ";", fromProvider + "alice", ok},
		{saslEvery, "OAUTHBEARER", saslBearerModule + ";", fromProvider + oauthForgedClient, refused},
		{saslEvery, "OAUTHBEARER", saslBearerModule + `unsecuredLoginStringClaim_sub="alice";`, "", refused},
		{saslOpen, "OAUTHBEARER", saslBearerModule + `unsecuredLoginStringClaim_sub="alice";`, "", ok},
		{saslOpen, "PLAIN", saslPlainModule + good, "", "UnsupportedSaslMechanismException"},
		{saslEvery, "GSSAPI", s.realm.module("alice"), "sasl.kerberos.service.name=kafka", ok},
		{saslEvery, "GSSAPI", s.realm.module("alice"), "sasl.kerberos.service.name=other", refused},
		{saslBrief, "PLAIN", saslPlainModule + good, "test.renew=true", "ok renewed=true"},
	}
	classpath, err := broker.Classpath(t.Context())
	must.OK(t, err)
	args := append(broker.QuickJVM(), "-Djava.security.krb5.conf="+s.realm.config, saslAllowURLs+s.provider.urls(),
		"-cp", classpath, "testdata/SaslLogin.java")
	var want, got []string
	for _, c := range cases {
		want = append(want, c.want)
		args = append(args, writeFile(t, "client.properties", fmt.Sprintf(
			"bootstrap.servers=%s\nsecurity.protocol=SASL_PLAINTEXT\nenable.idempotence=false\nsasl.mechanism=%s\nsasl.jaas.config=%s\n%s\n",
			s.addr(c.listener), c.mechanism, c.jaas, c.more)))
	}
	output, log, err := runProgram(t, nil, "", "java", args...)
	for line := range strings.Lines(output) {
		if outcome, ok := strings.CutPrefix(line, "outcome: "); ok {
			got = append(got, strings.TrimSpace(outcome))
		}
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v\nwant %q\n%s", got, err, want, log)
	}
}

func (s *saslSite) testKcat(t *testing.T) {
	const good, wrong = "sasl.username=alice sasl.password=" + saslPassword, "sasl.username=alice sasl.password=guessed-secret"
	const unsecured = "enable.sasl.oauthbearer.unsecure.jwt=true sasl.oauthbearer.config=principal=alice"
	env := s.realm.kinit(t, "alice")
	// Kafka refuses the nonce that librdkafka sent before 2.6.1.
	scramWorks := s.Kind == broker.Klamm || slices.Compare(saslLibrdkafkaVersion(t), []int{2, 6, 1}) >= 0
	for _, c := range []struct {
		listener            broker.Listener
		mechanism, settings string
		works               bool
	}{
		{saslEvery, "PLAIN", good, true},
		{saslEvery, "PLAIN", wrong, false},
		{saslEvery, "SCRAM-SHA-256", good, scramWorks},
		{saslEvery, "SCRAM-SHA-512", good, scramWorks},
		{saslEvery, "SCRAM-SHA-256", wrong, false},
		{saslOpen, "OAUTHBEARER", unsecured, true},
		{saslEvery, "OAUTHBEARER", unsecured, false},
		{saslEvery, "GSSAPI", "sasl.kerberos.min.time.before.relogin=0", true},
	} {
		args := []string{"-P", "-t", saslTopic, "-b", s.addr(c.listener)}
		for setting := range strings.FieldsSeq("broker.address.family=v4 security.protocol=sasl_plaintext sasl.mechanism=" + c.mechanism + " " + c.settings) {
			args = append(args, "-X", setting)
		}
		_, log, err := runProgram(t, env, "kcat\n", "kcat", args...)
		if c.works && err != nil || !c.works && (err == nil || !strings.Contains(log, "SASL authentication error")) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func saslLibrdkafkaVersion(t *testing.T) []int {
	output, _, err := runProgram(t, nil, "", "kcat", "-V")
	_, rest, _ := strings.Cut(output, ", librdkafka ")
	version := make([]int, 3)
	if _, scanErr := fmt.Sscanf(rest, "%d.%d.%d", &version[0], &version[1], &version[2]); err != nil || scanErr != nil {
		t.Fatalf("kcat -V: %v, %v\n%s", err, scanErr, output)
	}
	return version
}
