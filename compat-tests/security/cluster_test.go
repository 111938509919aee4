package security

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/expect"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

// mutualTLS has every listener demand a certificate, and only the nodes' and the admin's do anything.
func mutualTLS(authority *pki.Identity, config broker.Config) broker.Config {
	settings := authority.Issue("node").Settings()
	settings["ssl.client.auth"], settings["super.users"] = "required", "User:CN=node;User:CN=admin"
	settings["authorizer.class.name"] = standardAuthorizer
	maps.Copy(settings, config.Settings)
	config.Settings, config.Login = settings, []kgo.Opt{kgo.DialTLSConfig(authority.Issue("admin").Client())}
	config.Protocols = map[broker.Listener]string{broker.Client: "SSL", broker.Peer: "SSL", broker.Controller: "SSL"}
	return config
}

// The session outlasts the test, so only the death itself can have been noticed.
func TestASecureClusterReplicatesAndNoticesAKilledNode(t *testing.T) {
	authority := pki.NewAuthority(t, "authority")
	shape := func(nodes ...broker.NodeConfig) broker.Config {
		return broker.Config{Kind: broker.Klamm, Nodes: nodes, Settings: map[string]string{"broker.session.timeout.ms": "600000", "replica.lag.time.max.ms": "600000"}}
	}
	both, onlyBroker := broker.NodeConfig{}, broker.NodeConfig{Roles: broker.BrokerOnly}
	combined, apart := shape(both, both, both), shape(broker.NodeConfig{Roles: broker.ControllerOnly}, onlyBroker, onlyBroker, onlyBroker)
	plainPeers := mutualTLS(authority, apart)
	plainPeers.Protocols[broker.Peer] = "PLAINTEXT"
	plainPeers.Settings["super.users"] += ";User:ANONYMOUS"
	for name, config := range map[string]broker.Config{
		"SSL":                        mutualTLS(authority, combined),
		"SSL, controller apart":      mutualTLS(authority, apart),
		"SSL but between brokers":    plainPeers,
		"SASL_SSL":                   combined.Secured(authority),
		"SASL_SSL, controller apart": apart.Secured(authority),
	} {
		t.Run(name, func(t *testing.T) {
			c := broker.StartForTest(t, config)
			admin := kadm.NewClient(newClient(t, c.ClientOptions()...))
			if _, err := admin.CreateTopic(t.Context(), 1, 3, map[string]*string{"min.insync.replicas": new("2")}, tlsTopic); err != nil {
				t.Fatal(err)
			}
			must.OK(t, tlsRoundTrip(t, c.ClientOptions()...))
			var leader int32
			expect.Eventually(t, patience, func(ctx context.Context) error {
				topics, err := admin.ListTopics(ctx, tlsTopic)
				leader = topics[tlsTopic].Partitions[0].Leader
				return cmp.Or(err, topics.Error(), topics[tlsTopic].Partitions[0].Err)
			})
			must.OK(t, c.Node(leader).Kill())
			must.OK(t, tlsRoundTrip(t, c.ClientOptions()...))
		})
	}
}

func TestANodeWithAForeignCertificateStaysOutAndSaysWhy(t *testing.T) {
	authority := pki.NewAuthority(t, "authority")
	c := broker.StartForTest(t, mutualTLS(authority, broker.Config{Kind: broker.Klamm}))
	foreign := pki.NewAuthority(t, "authority").Issue("node").KeyStoreFile()
	node, err := c.AddNode(t.Context(), broker.NodeConfig{
		Roles: broker.BrokerOnly, Settings: map[string]string{"listener.name.controller.ssl.keystore.location": foreign},
	})
	must.OK(t, err)
	must.OK(t, node.Launch())
	awaitLog(t, node, "cannot secure a connection to another node")
	awaitLog(t, c.Node(1), "unknown authority")
	// The other node has bound its port, but answers no one.
	brokers, err := kadm.NewClient(newClient(t, append(c.ClientOptions(), kgo.SeedBrokers(c.Node(1).Addr()))...)).ListBrokers(t.Context())
	if err != nil || !slices.Equal(brokers.NodeIDs(), []int32{1}) {
		t.Errorf("got %v, %v", brokers, err)
	}
}

func TestABadKeyStoreStopsTheStartBeforeDataIsTouched(t *testing.T) {
	authority := pki.NewAuthority(t, "authority")
	c, err := broker.New(t.Context(), mutualTLS(authority, broker.Config{Kind: broker.Klamm, Dir: t.TempDir(), Settings: map[string]string{
		"ssl.keystore.type": "PKCS12", "ssl.keystore.location": authority.Issue("node").PKCS12File(), "ssl.keystore.password": "hunter2",
	}}))
	must.OK(t, err)
	defer c.Close()
	ctx := expect.Within(t, patience)
	err = c.Node(1).Start(ctx)
	if err == nil || !strings.Contains(err.Error(), "ssl.keystore.password is wrong") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(c.Node(1).DataDir); !os.IsNotExist(err) {
		t.Errorf("the data folder: %v", err)
	}
}
