package security

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/internal/must"
)

// The nodes get their login modules from a file in KAFKA_OPTS, as in many compose files.
func TestNodesLogInToEachOtherAndOutliveTheirSessions(t *testing.T) {
	// A node logs in again with a third of its session left, which must outlast a stall of the machine.
	const session = 18 * time.Second
	realm, provider := kerberosStart(t), oauthStart(t)
	for _, c := range []struct{ controller, peer string }{{"SCRAM-SHA-512", "OAUTHBEARER"}, {"GSSAPI", "PLAIN"}} {
		t.Run(c.controller+" and "+c.peer, func(t *testing.T) {
			t.Parallel()
			jaas := writeFile(t, "jaas.conf", "KafkaServer {\n"+strings.Join([]string{
				saslPlainModule + `username="node" password="plain-secret" user_node="plain-secret";`,
				saslScramModule + `username="node" password="scram-secret";`,
				saslBearerModule + `clientId="node" clientSecret="` + oauthClientSecret + `";`,
				realm.module("kafka/localhost"),
			}, "\n")+"\n};\n")
			settings := provider.settings(broker.Peer)
			delete(settings, "listener.name.peer.oauthbearer.sasl.jaas.config")
			maps.Copy(settings, map[string]string{
				"create.users":              "SCRAM-SHA-512=[name=node,password=scram-secret]",
				"connections.max.reauth.ms": fmt.Sprint(session.Milliseconds()),
				"listener.name.controller.sasl.enabled.mechanisms": c.controller,
				"sasl.mechanism.controller.protocol":               c.controller,
				"listener.name.peer.sasl.enabled.mechanisms":       c.peer,
				"sasl.mechanism.inter.broker.protocol":             c.peer,
				"sasl.oauthbearer.token.endpoint.url":              provider.URL + "/token",
			})
			cluster := broker.StartForTest(t, broker.Config{
				Kind: broker.Klamm, Nodes: []broker.NodeConfig{{}, {}, {Roles: broker.BrokerOnly}}, Settings: settings, Advertise: saslByName,
				Protocols: map[broker.Listener]string{broker.Controller: "SASL_PLAINTEXT", broker.Peer: "SASL_PLAINTEXT"},
				Launcher:  []string{"env", "KAFKA_OPTS=-Djava.security.auth.login.config=" + jaas + " -Djava.security.krb5.conf=" + realm.config},
			})
			saslReplicateFor(t, cluster, session)
			for _, node := range cluster.Nodes() {
				if log := readFile(t, node.LogFile); strings.Contains(log, "SASL session") || strings.Contains(log, "-secret") {
					t.Errorf("%v: a session expired, or a secret is logged", node)
				}
			}
		})
	}
}

// saslReplicateFor writes to all three nodes for that long, and once more after it.
func saslReplicateFor(t *testing.T, cluster *broker.Cluster, length time.Duration) {
	ctx := expect.Within(t, length+patience)
	client := newClient(t, cluster.ClientOptions()...)
	if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, 3, map[string]*string{"min.insync.replicas": new("3")}, saslTopic); err != nil {
		t.Fatal(err)
	}
	write := func() { must.OK(t, client.ProduceSync(ctx, &kgo.Record{Topic: saslTopic}).FirstErr()) }
	write()
	for end, tick := time.Now().Add(length), time.Tick(50*time.Millisecond); time.Now().Before(end); <-tick {
		write()
	}
	write()
}
