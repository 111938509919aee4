package web_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/internal/must"
	"github.com/klamm-broker/klamm/server/internal/node"
)

const (
	authorizer  = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	plainModule = `org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="secret" `
)

// secured has admin, who may do everything, and pat on PLAIN; sam on SCRAM; and unsecured tokens.
func secured(protocol string, more map[string]string) map[string]string {
	settings := map[string]string{
		"listeners":                      "CLIENT://127.0.0.1:0",
		"listener.security.protocol.map": "CLIENT:" + protocol,
		"sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"create.users":                   "SCRAM-SHA-512=[name=sam,password=scram]",
		"authorizer.class.name":          authorizer,
		"super.users":                    "User:admin",

		"connection.failed.authentication.delay.ms":         "0",
		"listener.name.client.plain.sasl.jaas.config":       plainModule + `user_admin="secret" user_pat="plain";`,
		"listener.name.client.oauthbearer.sasl.jaas.config": `org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="admin";`,
	}
	maps.Copy(settings, more)
	return settings
}

func basic(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func token(user string, life time.Duration) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, user, time.Now().Add(life).Unix())) + "."
}

func (s *site) admin() *kadm.Client {
	client, err := kadm.NewOptClient(kgo.SeedBrokers(s.cluster.Addrs()...), kgo.SASL(plain.Auth{User: "admin", Pass: "secret"}.AsMechanism()))
	must.OK(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) create(acls *kadm.ACLBuilder) {
	created, err := s.admin().CreateACLs(s.t.Context(), acls.ResourcePatternType(kadm.ACLPatternLiteral))
	must.OK(s.t, err)
	must.OK(s.t, created[0].Err)
}

func TestAnOpenClusterIsReachedWhateverItAdvertises(t *testing.T) {
	t.Parallel()
	s := withBrokers(t, 1, map[string]string{"listeners": "PLAINTEXT://127.0.0.1:0", "advertised.listeners": "PLAINTEXT://127.0.0.1:1"})
	s.expect(200, `"login_required":false,"methods":[],"principal":"User:ANONYMOUS"`, "GET /api/session")
	s.expect(200, "1", "GET /brokers")
	s.expect(200, "created", "PUT /topics/orders")
	s.expect(409, "TOPIC_ALREADY_EXISTS", "PUT /topics/orders")
}

func TestAUserActsWithTheirOwnPermissions(t *testing.T) {
	t.Parallel()
	s := withBrokers(t, 1, secured("SASL_PLAINTEXT", nil))
	s.expect(200, `{"login_required":true,"methods":["password","token"]}`, "GET /api/session")
	s.expect(200, "open", "GET /open")
	s.expect(401, "log in", "GET /who")
	s.expect(401, "log in", "GET /who", "Cookie: klamm=made-up")
	for _, wrong := range []string{basic("pat", "scram"), basic("sam", "plain"), basic("nobody", "x"), "Authorization: Bearer " + token("tom", -time.Hour)} {
		s.expect(401, "does not accept", "GET /who", wrong)
	}
	s.expect(401, "give a name", "GET /who", basic("admin", ""))
	for user, header := range map[string]string{
		"pat": basic("pat", "plain"), "sam": basic("sam", "scram"), "tom": "Authorization: Bearer " + token("tom", time.Hour),
	} {
		s.expect(200, `"User:`+user+`"`, "GET /who", header)
		s.expect(403, "AUTHORIZATION_FAILED", "PUT /topics/"+user, header)
		s.create(kadm.NewACLs().Allow("User:" + user).Topics(user).Operations(kadm.OpCreate))
		s.expect(200, "created", "PUT /topics/"+user, header)
	}
}

func TestAWrongPasswordFailsAsOftenWhoeverTheUserIs(t *testing.T) {
	t.Parallel()
	s := withBrokers(t, 1, secured("SASL_PLAINTEXT", nil))
	for user, want := range map[string]string{
		"sam":    "SCRAM-SHA-512 PLAIN SCRAM-SHA-256",
		"pat":    "PLAIN SCRAM-SHA-256 SCRAM-SHA-512",
		"nobody": "PLAIN SCRAM-SHA-256 SCRAM-SHA-512",
	} {
		if tried, err := s.MechanismsTried(user); strings.Join(tried, " ") != want {
			t.Errorf("%s is tried with %v, want %s: %v", user, tried, want, err)
		}
	}
}

func TestACookieLastsUntilLogoutOrAChangeOfPassword(t *testing.T) {
	t.Parallel()
	s := withBrokers(t, 1, secured("SASL_PLAINTEXT", nil))
	logIn := func(body, user string) string {
		set := s.expect(200, `"principal":"User:`+user, "POST /api/login "+body).Get("Set-Cookie")
		if !strings.HasSuffix(set, "; HttpOnly; SameSite=Strict") {
			t.Errorf("the cookie is %q", set)
		}
		cookie, _, _ := strings.Cut(set, ";")
		return "Cookie: " + cookie
	}
	if header := s.expect(401, "does not accept", `POST /api/login {"username":"sam","password":"wrong"}`); header.Get("Set-Cookie") != "" {
		t.Error("a failed login got a cookie")
	}
	cookie := logIn(`{"token":" `+token("tom", time.Hour)+`\r\n"}`, "tom")
	s.expect(200, "User:tom", "GET /api/session", cookie)
	s.expect(200, "", "POST /api/logout", cookie)
	s.expect(401, "log in", "GET /who", cookie)

	cookie = logIn(`{"username":"sam","password":"scram"}`, "sam")
	s.MakeRechecksDue()
	s.expect(200, "User:sam", "GET /who", cookie)
	altered, err := s.admin().AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "sam", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: "new"}})
	must.OK(t, err)
	must.OK(t, altered.Error())
	s.MakeRechecksDue()
	s.expect(401, "no longer", "GET /who", cookie)
	s.expect(401, "log in", "GET /who", cookie)
}

func TestOnlyEarlierLoginsHoldWhileNoBrokerRuns(t *testing.T) {
	t.Parallel()
	s := withBrokers(t, 1, secured("SASL_PLAINTEXT", map[string]string{"dev.mode": "true"}))
	s.expect(200, "User:admin", "GET /who", basic("admin", "secret"))
	must.OK(t, s.cluster.Controls().StopBroker(t.Context(), 1))
	s.MakeRechecksDue()
	s.expect(200, "User:admin", "GET /who", basic("admin", "secret"))
	s.expect(401, "log in", "GET /who")
	for _, other := range []string{basic("admin", "wrong"), basic("pat", "plain")} {
		s.expect(503, "a new login cannot be checked", "GET /who", other)
	}
	must.OK(t, s.cluster.Controls().RestartBroker(t.Context(), 1))
	s.expect(200, "created", "PUT /topics/orders", basic("admin", "secret"))
	s.expect(200, "User:pat", "GET /who", basic("pat", "plain"))
}

func TestTheBrokersAddressGainsARemoteUserNothing(t *testing.T) {
	t.Parallel()
	s := withBrokers(t, 1, secured("SASL_PLAINTEXT", nil))
	expect := func(status int, user, password, from string) {
		t.Helper()
		req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, s.URL()+"/who", nil)
		req.SetBasicAuth(user, password)
		req.RemoteAddr = from + ":1234"
		answer := httptest.NewRecorder()
		if s.ServeHTTP(answer, req); answer.Code != status {
			t.Errorf("%s from %s: got %d %s, want %d", user, from, answer.Code, answer.Body, status)
		}
	}
	const office, cafe = "203.0.113.1", "203.0.113.2"
	s.create(kadm.NewACLs().Allow("User:pat").AllowHosts("127.0.0.1", office).Topics("orders").Operations(kadm.OpRead))
	expect(200, "pat", "plain", "127.0.0.1")
	expect(200, "pat", "plain", office)
	expect(403, "pat", "plain", cafe)

	s.create(kadm.NewACLs().Allow("User:sam").Topics("orders").Operations(kadm.OpRead))
	expect(200, "sam", "scram", cafe)
	s.create(kadm.NewACLs().Deny("User:*").DenyHosts(cafe).Topics("*").Operations(kadm.OpAll))
	expect(403, "sam", "scram", cafe)
	expect(200, "sam", "scram", office)
	expect(200, "admin", "secret", cafe)
}

// selfSigned returns the settings of a key for 127.0.0.1 that only the pool trusts.
func selfSigned(t *testing.T) (map[string]string, *x509.CertPool) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.OK(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "broker"}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must.OK(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must.OK(t, err)
	chain, pool := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), x509.NewCertPool()
	pool.AppendCertsFromPEM(chain)
	return map[string]string{
		"ssl.keystore.type": "PEM", "ssl.keystore.certificate.chain": string(chain),
		"ssl.keystore.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}, pool
}

func TestLoginOverTLSTrustsTheNodesOwnCertificate(t *testing.T) {
	t.Parallel()
	keys, pool := selfSigned(t)
	keys["http.listener"] = "https://127.0.0.1:0"
	s := withBrokers(t, 1, secured("SASL_SSL", keys))
	s.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: pool}
	s.expect(200, "created", "PUT /topics/orders", basic("admin", "secret"))
	if set := s.expect(200, "", `POST /api/login {"username":"pat","password":"plain"}`).Get("Set-Cookie"); !strings.Contains(set, "; Secure") {
		t.Errorf("the cookie is %q", set)
	}
}

func TestBrokersOfOtherProcessesAreReachedAsTheSameUser(t *testing.T) {
	t.Parallel()
	keys, _ := selfSigned(t)
	maps.Copy(keys, map[string]string{
		"ssl.truststore.type": "PEM", "ssl.truststore.certificates": keys["ssl.keystore.certificate.chain"],
		"listeners": "SASL_SSL://127.0.0.1:0", "sasl.enabled.mechanisms": "SCRAM-SHA-256",
		"create.users": "SCRAM-SHA-256=[name=admin,password=secret],SCRAM-SHA-256=[name=sam,password=scram]",

		"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": `org.apache.kafka.common.security.scram.ScramLoginModule required username="admin" password="secret";`,
	})
	both := withBrokers(t, 2, keys)
	both.expect(200, "2", "GET /brokers", basic("sam", "scram"))
	first := serve(t, both.cluster.Config(), func() []*node.Node { return both.cluster.Nodes()[:1] })
	first.expect(200, "2", "GET /brokers", basic("sam", "scram"))
}

func TestTheConsoleShowsNoCertificateOfTheNode(t *testing.T) {
	t.Parallel()
	keys, _ := selfSigned(t)
	maps.Copy(keys, map[string]string{"listeners": "SSL://127.0.0.1:0", "ssl.client.auth": "requested"})
	s := withBrokers(t, 1, keys)
	s.expect(200, "created", "PUT /topics/orders") // The broker does not trust its own, and would hang up on it.
}

func TestWhereNoLoginIsPossibleTheReasonIsGiven(t *testing.T) {
	t.Parallel()
	twoListeners := func(protocols string, more ...string) map[string]string {
		settings := map[string]string{
			"listeners": "INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0", "inter.broker.listener.name": "INSIDE",
			"listener.security.protocol.map": protocols, "ssl.client.auth": "required", "sasl.enabled.mechanisms": "PLAIN",
		}
		for i := 0; i < len(more); i += 2 {
			settings[more[i]] = more[i+1]
		}
		return settings
	}
	for _, c := range []struct {
		reason   string
		settings map[string]string
	}{
		{"PLAINTEXT has no SASL", map[string]string{"authorizer.class.name": authorizer}},
		{"OUTSIDE demands a client certificate", twoListeners("INSIDE:PLAINTEXT,OUTSIDE:SSL")},
		{"OUTSIDE demands a client certificate", twoListeners("INSIDE:SASL_PLAINTEXT,OUTSIDE:SSL")},
		{"OUTSIDE takes only Kerberos", twoListeners("INSIDE:PLAINTEXT,OUTSIDE:SASL_SSL", "sasl.enabled.mechanisms", "GSSAPI")},
		{"INSIDE has no SASL", twoListeners("INSIDE:PLAINTEXT,OUTSIDE:SASL_SSL", "http.client.listener.name", "inside")},
		{"only a controller", map[string]string{
			"process.roles": "controller", "listeners": "CONTROLLER://127.0.0.1:1", "controller.listener.names": "CONTROLLER", "controller.quorum.voters": "1@127.0.0.1:1",
		}},
	} {
		s := withoutBrokers(t, c.settings)
		s.expect(200, c.reason, "GET /api/session")
		s.expect(403, c.reason, "GET /who", basic("admin", "secret"))
		s.expect(403, c.reason, `POST /api/login {"username":"admin","password":"secret"}`)
	}
}
