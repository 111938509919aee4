package console

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/internal/must"
)

func serveSecured(tb testing.TB, brokers string, settings ...string) *site {
	s := serve(tb, brokers, append(settings,
		"listeners=SASL_PLAINTEXT://127.0.0.1:0", "inter.broker.listener.name=SASL_PLAINTEXT",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256", "sasl.mechanism.inter.broker.protocol=PLAIN", "sasl.mechanism.controller.protocol=PLAIN",
		`listener.name.sasl_plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required `+
			`username="admin" password="secret" user_admin="secret" user_billing="secret";`,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:admin")...)
	return s.as("admin")
}

// as returns the site with clients that log in as a user.
func (s *site) as(user string) *site {
	other := *s
	other.login = []kgo.Opt{kgo.SASL(plain.Auth{User: user, Pass: "secret"}.AsMechanism())}
	return &other
}

func (b *tab) logIn(user, password string) {
	b.tb.Helper()
	b.fill("username", user, "password", password)
	b.click("Log in")
}

func TestUserSeesOnlyWhatACLsAllow(t *testing.T) {
	s := serveSecured(t, "1")
	s.createTopics(1, "public", "payroll")
	s.produce(s.client(), &kgo.Record{Topic: "public", Value: []byte("hello")}, &kgo.Record{Topic: "payroll", Value: []byte("salary")})
	s.commit("accounts", "payroll", 0)
	users, err := s.admin().AlterUserSCRAMs(s.context(), nil, []kadm.UpsertSCRAM{{User: hostile, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "other"}})
	must.OK(t, err)
	must.OK(t, users.Error())

	b := openTab(t, s.URL)
	b.load("acls")
	b.logIn("admin", "wrong")
	b.see("[role=alert]", "does not accept")
	b.logIn("admin", "secret")
	b.see("main", "No ACLs yet")
	b.click("Create ACL")
	b.fill("principal", "User:"+hostile, "resource_name", "pub", "pattern", "PREFIXED")
	b.submit("Create ACL")
	b.see("tr", "User:"+hostile, "Allow", "Read", "Topic", "pub", "Prefix")
	b.click("Topics")
	b.seeColumn(1, "payroll", "public")
	b.click("Log out")

	b.logIn(hostile, "other")
	b.see("aside", "User:"+hostile)
	b.seeColumn(1, "public")
	for _, c := range [][2]string{{"overview", "Brokers up"}, {"groups", "No groups yet"}, {"transactions", "No transactions"}, {"topic?name=public", "hello"}} {
		b.visit(c[0])
		b.see("main", c[1])
		b.lacks("payroll", "salary", "accounts")
	}
	b.click("Produce")
	b.click("Produce")
	b.see("[role=alert]", "Not allowed", "User:"+hostile+" needs an ACL that allows Write on this topic")
	for _, c := range [][2]string{
		{"topic?name=public&tab=configs", "DescribeConfigs on this topic"}, {"group?name=accounts", "Describe on this group"},
		{"acls", "Describe on the cluster"}, {"topic?name=payroll", "Describe on this topic"}, {"quotas", "DescribeConfigs on the cluster"},
	} {
		b.visit(c[0])
		b.see("[role=alert]", "needs an ACL that allows "+c[1])
		b.lacks("salary")
	}
	b.click("Log out")

	b.logIn("admin", "secret")
	b.click("Why is my client stuck?")
	b.diagnosed("article", "Missing ACL", "payroll", "<img src=x onerror=alert(1)>", "klamm acl add")
	b.click("ACLs")
	b.click("Delete")
	b.see("p", "Allow User:"+hostile+" to read on topic pub")
	b.submit("Delete ACL")
	b.see("main", "No ACLs yet")

	// A session that ends elsewhere leads back to the login.
	b.click("Overview")
	_, err = call[bool](b, `() => (fetch("api/logout", { method: "POST" }), true)`)
	must.OK(t, err)
	b.see("h1", "Log in")
}
