package security

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

// serveFromVariables runs klamm with only the variables of Kafka's images, and returns a client address.
func serveFromVariables(t *testing.T, brokers int, settings map[string]string) string {
	binary, err := broker.KlammBinary(t.Context())
	must.OK(t, err)
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must.OK(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--http", "off", "--brokers", fmt.Sprint(brokers))
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), log, log
	for key, value := range settings {
		cmd.Env = append(cmd.Env, "KAFKA_"+strings.ToUpper(strings.ReplaceAll(key, ".", "_"))+"="+value)
	}
	exited, err := broker.StartChild(cmd)
	must.OK(t, err)
	t.Cleanup(func() {
		if end := <-exited; t.Failed() {
			t.Logf("%v\n%s", end, readFile(t, log.Name()))
		}
	})
	listening := regexp.MustCompile(`listens on \w+://127.0.0.1:(\d+)`)
	await(t, "klamm listens", func() bool { return listening.MatchString(readFile(t, log.Name())) })
	return net.JoinHostPort("localhost", listening.FindStringSubmatch(readFile(t, log.Name()))[1])
}

func TestOneProcessServesSecurelyFromVariables(t *testing.T) {
	authority := pki.NewAuthority(t, "authority")
	for _, brokers := range []int{1, 3} {
		t.Run(fmt.Sprint(brokers), func(t *testing.T) {
			settings := map[string]string{
				"listeners":                            "SASL_SSL://127.0.0.1:0",
				"sasl.enabled.mechanisms":              "PLAIN",
				"sasl.mechanism.inter.broker.protocol": "PLAIN",
				"authorizer.class.name":                standardAuthorizer,
				"super.users":                          "User:admin",
				"listener.name.sasl_ssl.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required ` +
					`username="admin" password="secret" user_admin="secret";`,
			}
			maps.Copy(settings, authority.Issue("node").Settings())
			if brokers == 1 {
				delete(settings, "ssl.truststore.location") // A single node never connects to itself.
			}
			options := []kgo.Opt{
				kgo.SeedBrokers(serveFromVariables(t, brokers, settings)), kgo.DialTLSConfig(authority.Client()),
				kgo.SASL(plain.Auth{User: "admin", Pass: "secret"}.AsMechanism()),
			}
			ctx := expect.Within(t, patience)
			client := newClient(t, append(options, kgo.TransactionalID("tls"))...)
			if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, int16(brokers), nil, tlsTopic); err != nil {
				t.Fatal(err)
			}
			for range 2 { // The second waits for the markers of the first.
				must.OK(t, client.BeginTransaction())
				must.OK(t, client.ProduceSync(ctx, &kgo.Record{Topic: tlsTopic}).FirstErr())
				must.OK(t, client.EndTransaction(ctx, kgo.TryCommit))
			}
			if err := tlsRoundTrip(t, append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))...); err != nil {
				t.Error(err)
			}
		})
	}
}
