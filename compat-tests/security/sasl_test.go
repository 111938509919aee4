package security

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

const (
	saslEvery  broker.Listener = "EVERY"  // all mechanisms, with signed tokens
	saslStrict broker.Listener = "STRICT" // small frames, and sessions that are renewable but outlast the test
	saslBrief  broker.Listener = "BRIEF"  // short sessions
	saslOpen   broker.Listener = "OPEN"   // unsecured tokens

	saslSession  = 3 * time.Second
	saslDelay    = 300 * time.Millisecond
	saslTopic    = "logins"
	saslPassword = "alice-secret"

	saslPlainModule  = "org.apache.kafka.common.security.plain.PlainLoginModule required "
	saslScramModule  = "org.apache.kafka.common.security.scram.ScramLoginModule required "
	saslBearerModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
	saslAllowURLs    = "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="
)

// saslSite is a broker on which alice has the same password for PLAIN and SCRAM.
type saslSite struct {
	*broker.Cluster
	realm    *kerberosRealm
	provider *oauthProvider
}

func TestSASL(t *testing.T) {
	realm, provider := kerberosStart(t), oauthStart(t)
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		site := saslStart(t, kind, realm, provider)
		t.Run("logins", func(t *testing.T) {
			for name, test := range map[string]func(*testing.T){
				"passwords":         site.testPasswords,
				"signed tokens":     site.testSignedTokens,
				"unsecured tokens":  site.testUnsecuredTokens,
				"Kerberos":          site.testKerberos,
				"delegation tokens": site.testDelegationTokens,
				"Java":              site.testJava,
				"kcat":              site.testKcat,
				"wire":              site.testWire,
				"sessions":          site.testSessions,
			} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(t)
				})
			}
		})
		if kind == broker.Klamm {
			site.checkLog(t)
		}
	})
}

// saslByName advertises the host for which the Kerberos service has its key.
func saslByName(_ int32, _ broker.Listener, bound string) (string, error) {
	return strings.Replace(bound, "127.0.0.1", "localhost", 1), nil
}

func saslStart(t *testing.T, kind broker.Kind, realm *kerberosRealm, provider *oauthProvider) *saslSite {
	const users = saslPlainModule + `user_alice="` + saslPassword + `" user_bob="bob-secret";`
	settings := map[string]string{
		"delegation.token.secret.key":               "key-of-the-tokens",
		"connection.failed.authentication.delay.ms": fmt.Sprint(saslDelay.Milliseconds()),

		"sasl.enabled.mechanisms":                            "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER,GSSAPI",
		"listener.name.every.plain.sasl.jaas.config":         users,
		"listener.name.every.scram-sha-256.sasl.jaas.config": saslScramModule + ";",
		"listener.name.every.scram-sha-512.sasl.jaas.config": saslScramModule + ";",

		"listener.name.strict.sasl.enabled.mechanisms":         "PLAIN,SCRAM-SHA-256",
		"listener.name.strict.plain.sasl.jaas.config":          users,
		"listener.name.strict.scram-sha-256.sasl.jaas.config":  saslScramModule + ";",
		"listener.name.strict.plain.connections.max.reauth.ms": fmt.Sprint(time.Hour.Milliseconds()),
		"listener.name.strict.sasl.server.max.receive.size":    "1000",

		"listener.name.brief.sasl.enabled.mechanisms":         "PLAIN",
		"listener.name.brief.plain.sasl.jaas.config":          users,
		"listener.name.brief.plain.connections.max.reauth.ms": fmt.Sprint(saslSession.Milliseconds()),

		"listener.name.open.sasl.enabled.mechanisms":      "OAUTHBEARER",
		"listener.name.open.oauthbearer.sasl.jaas.config": saslBearerModule + `unsecuredLoginStringClaim_sub="node";`,
	}
	maps.Copy(settings, realm.settings(saslEvery))
	maps.Copy(settings, provider.settings(saslEvery))
	cluster := broker.StartForTest(t, broker.Config{
		Kind: kind, Settings: settings, Advertise: saslByName,
		Protocols: map[broker.Listener]string{
			saslEvery: "SASL_PLAINTEXT", saslStrict: "SASL_PLAINTEXT", saslBrief: "SASL_PLAINTEXT", saslOpen: "SASL_PLAINTEXT",
		},
		JVMFlags: append(broker.QuickJVM(), "-Djava.security.krb5.conf="+realm.config, saslAllowURLs+provider.urls()),
	})
	site := &saslSite{cluster, realm, provider}

	admin := kadm.NewClient(newClient(t, cluster.ClientOptions()...))
	if _, err := admin.CreateTopic(t.Context(), 1, 1, nil, saslTopic); err != nil {
		t.Fatal(err)
	}
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: mechanism, Iterations: 4096, Password: saslPassword}})
		must.OK(t, errors.Join(err, altered.Error()))
	}
	site.awaitLogin(t, scram.Auth{User: "alice", Pass: saslPassword}.AsSha512Mechanism(), nil)
	return site
}

func (s *saslSite) addr(l broker.Listener) string { return s.AddrsOf(l)[0] }

func (s *saslSite) client(t *testing.T, l broker.Listener, mechanism sasl.Mechanism) *kgo.Client {
	return newClient(t, kgo.SeedBrokers(s.addr(l)), kgo.SASL(mechanism), kgo.DefaultProduceTopic(saslTopic))
}

// awaitLogin waits for the broker to hear from the controller of a changed credential.
func (s *saslSite) awaitLogin(t *testing.T, mechanism sasl.Mechanism, want error) {
	t.Helper()
	expect.Eventually(t, patience, func(ctx context.Context) error {
		if err := s.client(t, saslEvery, mechanism).Ping(ctx); !errors.Is(err, want) {
			return cmp.Or(err, errors.New("the login succeeds"))
		}
		return nil
	})
}

// wantUser produces, and learns whom the broker takes the client for from the owner of a new token.
func (s *saslSite) wantUser(t *testing.T, l broker.Listener, mechanism sasl.Mechanism, user string) {
	t.Helper()
	ctx := expect.Within(t, patience)
	client := s.client(t, l, mechanism)
	token, err := kadm.NewClient(client).CreateDelegationToken(ctx, kadm.CreateDelegationToken{})
	if want := (kadm.Principal{Type: "User", Name: user}); err != nil || token.Owner != want {
		t.Fatalf("%s: logged in as %v, %v; want %v", mechanism.Name(), token.Owner, err, want)
	}
	if err := client.ProduceSync(ctx, kgo.StringRecord("franz")).FirstErr(); err != nil {
		t.Errorf("%s: %v", mechanism.Name(), err)
	}
}

func (s *saslSite) wantRefusal(t *testing.T, l broker.Listener, what string, mechanism sasl.Mechanism) error {
	t.Helper()
	err := s.client(t, l, mechanism).Ping(t.Context())
	if !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Fatalf("%s, %s: got %v, want SASL_AUTHENTICATION_FAILED", mechanism.Name(), what, err)
	}
	return err
}

func (s *saslSite) testPasswords(t *testing.T) {
	for _, login := range []func(actor, user, password string) sasl.Mechanism{
		func(a, u, p string) sasl.Mechanism { return plain.Auth{Zid: a, User: u, Pass: p}.AsMechanism() },
		func(a, u, p string) sasl.Mechanism { return scram.Auth{Zid: a, User: u, Pass: p}.AsSha256Mechanism() },
		func(a, u, p string) sasl.Mechanism { return scram.Auth{Zid: a, User: u, Pass: p}.AsSha512Mechanism() },
	} {
		s.wantUser(t, saslEvery, login("", "alice", saslPassword), "alice")
		s.wantUser(t, saslEvery, login("alice", "alice", saslPassword), "alice")
		_ = s.wantRefusal(t, saslEvery, "acting for another", login("bob", "alice", saslPassword))
		wrong := s.wantRefusal(t, saslEvery, "a wrong password", login("", "alice", "guessed-secret"))
		unknown := s.wantRefusal(t, saslEvery, "an unknown user", login("", "nobody", saslPassword))
		if wrong.Error() != unknown.Error() {
			t.Errorf("a wrong password gives %q, but an unknown user %q", wrong, unknown)
		}
	}
}

func (s *saslSite) checkLog(t *testing.T) {
	log := readFile(t, s.Node(1).LogFile)
	if !strings.Contains(log, "SASL login failed") {
		t.Error("no failed login is logged")
	}
	const startOfAnyJWT = "eyJ"
	for _, secret := range []string{"-secret", "key-of-the-tokens", startOfAnyJWT} {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
}
