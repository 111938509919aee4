package cli_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/compat-tests/internal/broker"
	"github.com/klamm-broker/klamm/compat-tests/internal/pki"
	"github.com/klamm-broker/klamm/internal/must"
)

// site is a secured broker, and an administrator's shell.
type site struct {
	shell
	cluster   *broker.Cluster
	authority *pki.Identity
}

func TestCommands(t *testing.T) {
	broker.ForEachKind(t, func(t *testing.T, kind broker.Kind) {
		authority := pki.NewAuthority(t, "authority")
		cluster := broker.StartForTest(t, broker.Config{Kind: kind, Settings: map[string]string{
			"sasl.enabled.mechanisms":                                "PLAIN,SCRAM-SHA-512",
			"share.coordinator.state.topic.num.partitions":           "1",
			"share.coordinator.state.topic.replication.factor":       "1",
			"share.coordinator.state.topic.min.isr":                  "1",
			"listener.name.plaintext.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
			"listener.name.peer.sasl.enabled.mechanisms":             "PLAIN",
			"listener.name.controller.sasl.enabled.mechanisms":       "PLAIN",
		}}.Secured(authority))
		admin := with(t, cluster.Addrs()[0], authority.Settings(), login("PLAIN", "admin", "admin-secret"))
		admin.run("ping --wait")
		for _, part := range []struct {
			name string
			test func(site)
		}{
			{"topics", site.topics}, {"records", site.records}, {"signals", site.signals}, {"groups", site.groups},
			{"security", site.security}, {"transactions", site.transactions}, {"files", site.files},
		} {
			t.Run(part.name, func(t *testing.T) { part.test(site{shell{t, admin.flags}, cluster, authority}) })
		}
	})
}

func (s site) client(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(s.cluster.ClientOptions(), opts...)...)
	must.OK(s, err)
	s.Cleanup(cl.Close)
	return cl
}

func (s site) topics() {
	s.run("topic create orders --partitions 3")
	s.feed("one\r\ntwo\r\nthree\r\nfour", "produce orders")
	s.equal(s.run("consume orders --from-beginning --max 3"), "one\ntwo\nthree\n")
	s.refuse("--if-not-exists", "topic create orders")
	s.run("topic add-partitions orders --total 4 --yes")
	s.equal(s.run("topic list --json"), `[{"name":"orders","partitions":4,"replicas":1}]`+"\n")
	s.run("config set --topic orders retention.ms=7200000")
	s.await(`"configs":{"retention.ms":"7200000"}`, "topic describe orders --json")
	s.run("config unset --topic orders retention.ms")
	s.await(`"source":"default"`, "config get --topic orders retention.ms --json")
	s.run("topic trim orders --before -1 --yes")
	s.equal(s.run("consume orders --to-end"), "four\n")
	s.await(`"healthy":true,"cluster_id":"`+s.cluster.ID+`","controller":1`, "cluster health --json")
	s.equal(s.run("cluster rebalance"), "Nothing needs to move.\n")
	s.refuse("--yes", "topic delete orders")
	s.run("topic delete orders --yes")
	s.await("no such topic", "topic describe orders")
}

func (s site) records() {
	now := time.Now().UnixMilli()
	lines := func(topic string) string {
		return fmt.Sprintf(`{"topic":%q,"partition":0,"offset":0,"timestamp":%d,"key":"","value":null,"headers":[{"key":"h","value":null},{"key":"h","value":""}]}
{"topic":%[1]q,"partition":0,"offset":1,"timestamp":%[3]d,"key":null,"value":{"base64":"AP8="},"headers":[]}
`, topic, now-3_600_000, now)
	}
	s.run("topic create source copy")
	s.feed(lines("source"), "produce source --json -z lz4")
	s.feed(s.run("consume source --to-end --json"), "produce copy --json")
	s.equal(s.run("consume copy --to-end --json"), lines("copy"))
	s.equal(s.run("consume copy --to-end --from 30m"), "\x00\xff\n")
}

func (s site) signals() {
	s.run("topic create bulk")
	s.feed(strings.Repeat(strings.Repeat("x", 999)+"\n", 3000), "produce bulk")
	for _, group := range []string{"interrupted", "piped"} {
		var stderr strings.Builder
		cmd := s.command("consume bulk --from-beginning --group " + group)
		cmd.Stderr = &stderr
		stdout, err := cmd.StdoutPipe()
		must.OK(s, err)
		must.OK(s, cmd.Start())
		lines := bufio.NewScanner(stdout)
		if lines.Scan(); group == "piped" {
			stdout.Close()
		} else {
			must.OK(s, cmd.Process.Signal(os.Interrupt))
		}
		for lines.Scan() {
		}
		if err := cmd.Wait(); err != nil {
			s.Errorf("%s: %v\n%s", group, err, &stderr)
		}
		s.await(`"members":[]`, "group describe --json "+group)
	}
}

func (s site) groups() {
	s.run("topic create jobs")
	s.feed("a\nb\nc\nd\n", "produce jobs")
	s.equal(s.run("consume jobs --group old --from-beginning --max 1"), "a\n")
	s.run("group reset old --shift 2 --dry-run")
	s.await(`"offset":1,"end":4,"lag":3`, "group describe old --json")
	s.run("group reset old --shift 2 --yes")
	s.equal(s.run("consume jobs --group old --to-end"), "d\n")
	s.run("group delete old --yes")
	s.refuse("no such group", "group describe old")

	s.run("group reset new --topic jobs --to 1 --yes")
	s.client(kgo.ConsumerGroup("new"), kgo.ConsumeTopics("jobs"), kgo.ServerSideBalancer(), kgo.DisableAutoCommit())
	s.await(`"offset":1,"end":4,"lag":3,"members":["`, "group describe new --json")
	s.await(`"name":"new","type":"consumer"`, "group list --json")
	s.refuse("Stop them first", "group reset new --to end --yes")

	sharer := s.client(kgo.ShareGroup("queue"), kgo.ConsumeTopics("jobs"), kgo.FetchMaxWait(100*time.Millisecond))
	s.await(`"members":["`, "group describe queue --json")
	sharer.Close()
	s.await(`"type":"share","state":"Empty"`, "group describe queue --json")
	s.run("group reset queue --topic jobs --to 2 --yes")
	s.await(`"offset":2,"end":4,"lag":2`, "group describe queue --json")
}

func (s site) security() {
	addr, trust := s.cluster.Addrs()[0], s.authority.Settings()
	shell{s.T, []string{"-b", addr}}.refuse("expects TLS", "topic list")
	with(s.T, addr, trust, map[string]string{"security.protocol": "SSL"}).refuse("expects a login", "topic list")
	with(s.T, addr, login("PLAIN", "admin", "admin-secret")).refuse("ssl.truststore.location", "topic list")
	with(s.T, addr, trust, login("PLAIN", "admin", "wrong")).refuse("Check sasl.mechanism", "topic list")
	with(s.T, addr, trust, login("SCRAM-SHA-256", "admin", "wrong")).refuse("sasl.enabled.mechanisms", "topic list")

	s.run("topic create private")
	s.feed("wonderland\n", "user create alice")
	s.await("SCRAM-SHA-256,SCRAM-SHA-512", "user list")
	alice := with(s.T, addr, trust, login("SCRAM-SHA-512", "alice", "wonderland"))
	alice.await("klamm acl add", "topic describe private")
	s.run("acl add --principal alice --operation read,write --topic priv --prefix")
	s.await("WRITE", "acl list --topic private")
	alice.await("IN-SYNC", "topic describe private")
	alice.feed("mine\n", "produce private")
	alice.equal(alice.run("consume private --to-end"), "mine\n")
	s.run("acl delete --principal alice --yes")
	alice.await("TOPIC_AUTHORIZATION_FAILED", "consume private --to-end")

	s.run("quota set --user alice producer_byte_rate=1e6")
	s.await(`[{"entity":{"user":"alice"},"values":{"producer_byte_rate":1000000}}]`, "quota list --json")
	s.run("quota delete --user alice --yes")
	s.await("No quota", "quota list")
	s.run("user delete alice --yes")
	alice.await("SASL_AUTHENTICATION_FAILED", "topic list")
}

func (s site) transactions() {
	s.run("topic create ledger")
	producer := s.client(kgo.TransactionalID("stuck"), kgo.TransactionTimeout(10*time.Minute))
	must.OK(s, producer.BeginTransaction())
	must.OK(s, producer.ProduceSync(s.Context(), &kgo.Record{Topic: "ledger", Value: []byte("aborted")}).FirstErr())
	s.feed("plain\n", "produce ledger")
	s.await(`"id":"stuck","state":"Ongoing"`, "txn list --json")
	s.await(`"id":"stuck","hanging":false`, "txn list --by-partition --json")
	s.equal(s.run("consume ledger --to-end --read-committed"), "")
	s.await(`transaction "stuck"`, "doctor --transaction-age 1ms --timeout 1m")
	if s.cluster.Kind == broker.Kafka {
		s.await("only Klamm brokers keep them", "doctor --timeout 1m --json")
	}
	s.run("txn abort stuck --yes")
	s.await("No partition has", "txn list --by-partition")
	s.equal(s.run("consume ledger --to-end --read-committed"), "plain\n")
}

func (s site) files() {
	s.run("topic create stored")
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd", "none", "none"} {
		s.feed(strings.Repeat("key:"+strings.Repeat(codec, 50)+"\n", 100), "produce stored -K : -H a=b -z "+codec)
	}
	consumed, node, offline := s.run("consume stored --to-end --json"), s.cluster.Node(1), shell{T: s.T}
	folder := filepath.Join(node.DataDir, "stored-0")
	offline.run("log verify " + folder) // with the indexes of a running broker
	must.OK(s, node.Stop(s.Context()))
	offline.run("log verify " + node.DataDir)
	s.equal(offline.run("log dump --json "+folder), consumed)

	segment := filepath.Join(folder, "00000000000000000000.log")
	data, err := os.ReadFile(segment)
	must.OK(s, err)
	data[100] ^= 0xff
	must.OK(s, os.WriteFile(segment, data, 0o600))
	offline.refuse(segment+", byte 0: the batch of offsets 0 to ", "log verify "+node.DataDir)
	s.refuse("Is a broker running there?", "topic list")
}

func TestEachKindOfStoreShowsAClientCertificate(t *testing.T) {
	authority := pki.NewAuthority(t, "authority")
	settings := authority.Issue("node").Settings()
	settings["ssl.client.auth"] = "required"
	id := authority.Issue("client")
	addr := broker.StartForTest(t, broker.Config{
		Kind: broker.Klamm, Settings: settings, Protocols: map[broker.Listener]string{broker.Client: "SSL"},
		Login: []kgo.Opt{kgo.DialTLSConfig(id.Client())},
	}).Addrs()[0]
	tls := map[string]string{"security.protocol": "SSL"}
	java := func(kind, keys, trust string) map[string]string {
		return map[string]string{
			"ssl.keystore.type": kind, "ssl.keystore.location": keys, "ssl.keystore.password": pki.StorePassword, "ssl.key.password": pki.KeyPassword,
			"ssl.truststore.type": kind, "ssl.truststore.location": trust, "ssl.truststore.password": pki.StorePassword,
		}
	}
	for _, stores := range []map[string]string{
		id.Settings(),
		{"ssl.keystore.type": "PEM", "ssl.keystore.key": id.KeyPEM(), "ssl.keystore.certificate.chain": id.CertificatePEM(), "ssl.ca.location": authority.CertificateFile()},
		java("JKS", id.JavaKeyStoreFile("JKS"), authority.JavaTrustStoreFile("JKS")),
		java("PKCS12", id.PKCS12File(), authority.JavaTrustStoreFile("PKCS12")),
	} {
		with(t, addr, tls, stores).run("topic list")
	}
	with(t, addr, tls, authority.Settings()).refuse("ssl.keystore.location", "topic list")
}
